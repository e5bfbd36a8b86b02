"""A DNS server over UDP, with just enough of RFC 1035."""

import asyncio
import struct
from ipaddress import ip_address

A, CNAME, AAAA = 1, 5, 28
SERVFAIL, NXDOMAIN, REFUSED = 2, 3, 5


def _name(text):
    return b"".join(bytes([len(label)]) + label.encode() for label in text.split(".")) + b"\0"


def _record(name, kind, ttl, data):
    return _name(name) + struct.pack("!HHIH", kind, 1, ttl, len(data)) + data


class NameServer(asyncio.DatagramProtocol):
    def __init__(self):
        self.asked = []  # the name in each query for an A record
        self.faults = {}  # (name, type) to an error code, or to None for no answer
        self.delays = {}  # (name, type) to the seconds that each answer takes
        self._addresses = {}
        self._aliases = {}

    def add(self, name, *addresses, ttl=300):
        self._addresses[name] = (ttl, [ip_address(address) for address in addresses])

    def alias(self, name, target, ttl=300):
        self._aliases[name] = (ttl, target)

    def fail(self, name, code):
        self.faults |= {(name, A): code, (name, AAAA): code}

    def connection_made(self, transport):
        self._transport = transport
        self.address = "{}:{}".format(*transport.get_extra_info("sockname"))

    def datagram_received(self, query, sender):
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        if kind == A:
            self.asked.append(name)
        code, records = (self.faults[name, kind], []) if (name, kind) in self.faults else self._look_up(name, kind)
        if code is not None:
            header = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(records), 0, 0)
            answer = header + query[12 : at + 5] + b"".join(records)
            if (name, kind) in self.delays:
                asyncio.get_running_loop().call_later(self.delays[name, kind], self._send, answer, sender)
            else:
                self._send(answer, sender)

    def _send(self, answer, receiver):
        if not self._transport.is_closing():
            self._transport.sendto(answer, receiver)

    def _look_up(self, name, kind):
        records = []
        while name in self._aliases:
            ttl, target = self._aliases[name]
            records.append(_record(name, CNAME, ttl, _name(target)))
            name = target
        if name not in self._addresses:
            return NXDOMAIN, records
        ttl, addresses = self._addresses[name]
        version = 4 if kind == A else 6
        return 0, records + [_record(name, kind, ttl, each.packed) for each in addresses if each.version == version]
