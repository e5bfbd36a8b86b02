"""The address guard: which IP addresses a worker may connect to. It keeps links away from private networks."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

# Spelled out, since `is_global` changes between Python releases and passes multicast and translated addresses.
_RESERVED_V4 = tuple(
    map(
        IPv4Network,
        (
            "0.0.0.0/8",  # 0.0.0.0 reaches this machine
            "10.0.0.0/8",
            "100.64.0.0/10",  # carrier-grade NAT
            "127.0.0.0/8",
            "168.63.129.16/32",  # Azure's platform services
            "169.254.0.0/16",
            "172.16.0.0/12",
            "192.0.0.0/24",
            "192.0.2.0/24",
            "192.88.99.0/24",
            "192.168.0.0/16",
            "198.18.0.0/15",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "224.0.0.0/3",  # multicast, reserved and broadcast
        ),
    )
)
_UNICAST_V6 = IPv6Network("2000::/3")
_RESERVED_V6 = tuple(map(IPv6Network, ("2001::/23", "2001:db8::/32", "3fff::/20")))  # the first holds Teredo
_NAT64 = IPv6Network("64:ff9b::/96")


def unmapped(address: Address) -> Address:
    """The address that a socket really reaches: ::ffff:a.b.c.d is a.b.c.d."""
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        return address.ipv4_mapped
    return address


def is_public(address: Address) -> bool:
    """Whether the address is on the public internet. An IPv6 address that embeds an IPv4 one is judged by that."""
    address = unmapped(address)
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _RESERVED_V4)
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[12:]))
    if address.sixtofour is not None:
        return is_public(address.sixtofour)
    return address in _UNICAST_V6 and not any(address in network for network in _RESERVED_V6)


def permits(address: Address, allowed: Sequence[Network]) -> bool:
    """Whether the address is public, or in a network that the operator allows."""
    address = unmapped(address)
    return any(address in network for network in allowed) or is_public(address)
