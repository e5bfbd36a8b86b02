"""Host names to addresses, asynchronously and cached."""

import asyncio
import socket
from collections import OrderedDict
from collections.abc import Callable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import zip_longest
from time import monotonic
from typing import NamedTuple

import aiodns
import pycares
from aiodns import error as ares

from crawlstream.agents.fetch.network.guard import Address, unmapped
from crawlstream.agents.fetch.network.sockets import ShortageError, require_spare_files
from crawlstream.schemas.http import FetchError

MIN_TTL = 30.0
MAX_TTL = 3600.0
MISSING_TTL = 30.0
FAILED_TTL = 1.0
MAX_NAMES = 50_000
MAX_ADDRESSES = 4  # of each family

_QUERY_SECONDS = 2.0
_TRIES = 3
# c-ares keeps a cache too, with no bound on its size and no switch in pycares. A new channel starts it afresh.
_CHANNEL_SECONDS = 60.0
_NO_SORT = 1 << 7  # ARES_AI_NOSORT: sorting opens a socket for every address
_LOOPBACK = (IPv4Address("127.0.0.1"), IPv6Address("::1"))
_NO_SUCH_HOST_MESSAGES = {
    ares.ARES_ENOTFOUND: "no such host",
    ares.ARES_ENONAME: "no such host",
    ares.ARES_ENODATA: "the host has no address",
    ares.ARES_EBADNAME: "not a valid host name",
}
_FAILURE_MESSAGES = {
    ares.ARES_ETIMEOUT: "the name server did not answer",
    ares.ARES_ECONNREFUSED: "the name server cannot be reached",
    ares.ARES_EREFUSED: "the name server refused the query",
}


class _CacheEntry(NamedTuple):
    """The result of one lookup: addresses, or else the problem to report."""

    expiry: float
    addresses: tuple[Address, ...] = ()
    problem: str = ""
    retryable: bool = False


class Resolver:
    """The Dialer's DNS client. It asks the hosts file, then `nameservers` or else the system's name servers.

    Concurrent requests for one name share a lookup. Failures are cached too, for a short time.
    """

    def __init__(self, nameservers: Sequence[str] = (), now: Callable[[], float] = monotonic) -> None:
        self._nameservers = list(nameservers)
        self._now = now
        self._cache: OrderedDict[str, _CacheEntry] = OrderedDict()
        self._lookups: dict[str, asyncio.Task[_CacheEntry | None]] = {}
        self._channels: list[aiodns.DNSResolver] = []
        self._channel_expiry = 0.0

    async def resolve(self, hostname: str) -> tuple[Address, ...]:
        """Returns the host's addresses, in the order to try them. Raises FetchError or ShortageError."""
        entry = self._cache.get(hostname)
        if entry is None or entry.expiry <= self._now():
            if known := _literal_addresses(hostname):
                return known
            lookup = self._lookups.get(hostname)
            if lookup is None:
                lookup = asyncio.create_task(self._look_up(hostname))
                self._lookups[hostname] = lookup
            entry = await asyncio.shield(lookup)
            if entry is None:
                raise ShortageError
        if not entry.addresses:
            raise FetchError("dns_error", entry.problem, entry.retryable)
        return entry.addresses

    async def aclose(self) -> None:
        lookups = list(self._lookups.values())
        for lookup in lookups:
            lookup.cancel()
        await asyncio.gather(*lookups, return_exceptions=True)
        while self._channels:
            await self._channels.pop().close()

    async def _look_up(self, hostname: str) -> _CacheEntry | None:
        try:
            entry = await self._query(hostname)
        except ShortageError:
            return None
        finally:
            del self._lookups[hostname]
        self._cache[hostname] = entry
        self._cache.move_to_end(hostname)
        if len(self._cache) > MAX_NAMES:
            self._cache.popitem(last=False)
        return entry

    async def _query(self, hostname: str) -> _CacheEntry:
        if not _is_valid_name(hostname):
            return _CacheEntry(self._now() + MISSING_TTL, problem=_NO_SUCH_HOST_MESSAGES[ares.ARES_EBADNAME])
        require_spare_files(1)
        channel = await self._channel()
        try:
            result = await channel.getaddrinfo(hostname, socket.AF_UNSPEC, type=socket.SOCK_STREAM, flags=_NO_SORT)
        except ares.DNSError as error:
            code = error.args[0]
            if code in _NO_SUCH_HOST_MESSAGES:
                return _CacheEntry(self._now() + MISSING_TTL, problem=_NO_SUCH_HOST_MESSAGES[code])
            require_spare_files(1)
            return _CacheEntry(
                self._now() + FAILED_TTL, (), _FAILURE_MESSAGES.get(code, "the name server failed"), True
            )
        ttl = min([node.ttl for node in result.nodes] + [alias.ttl for alias in result.cnames], default=0)
        addresses = _interleave_families([unmapped(ip_address(node.addr[0].decode())) for node in result.nodes])
        return _CacheEntry(
            self._now() + min(max(ttl, MIN_TTL), MAX_TTL), addresses, _NO_SUCH_HOST_MESSAGES[ares.ARES_ENODATA]
        )

    async def _channel(self) -> aiodns.DNSResolver:
        if not self._channels or self._channel_expiry <= self._now():
            require_spare_files(8)  # or c-ares could fail to read resolv.conf, and not say so
            # The system's search domains belong with the system's servers.
            flags = pycares.ARES_FLAG_EDNS | (pycares.ARES_FLAG_NOSEARCH if self._nameservers else 0)
            self._channels.append(
                aiodns.DNSResolver(self._nameservers, flags=flags, ndots=1, timeout=_QUERY_SECONDS, tries=_TRIES)
            )
            self._channel_expiry = self._now() + _CHANNEL_SECONDS
            if len(self._channels) > 2:  # the previous channel may still have lookups
                await self._channels.pop(0).close()
        return self._channels[-1]


def _literal_addresses(hostname: str) -> tuple[Address, ...]:
    if hostname.removesuffix(".").rpartition(".")[2] == "localhost":  # RFC 6761
        return _LOOPBACK
    try:
        return (unmapped(ip_address(hostname.strip("[]"))),)
    except ValueError:
        return ()


def _is_valid_name(hostname: str) -> bool:
    name = hostname.removesuffix(".")
    return len(name) <= 253 and name.isascii() and all(0 < len(label) <= 63 for label in name.split("."))


def _interleave_families(addresses: list[Address]) -> tuple[Address, ...]:
    """Alternates IPv4 and IPv6. IPv4 comes first, since more machines have a broken route for IPv6."""
    families = ([a for a in dict.fromkeys(addresses) if a.version == version][:MAX_ADDRESSES] for version in (4, 6))
    return tuple(address for pair in zip_longest(*families) for address in pair if address is not None)
