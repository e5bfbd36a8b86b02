"""Host names to addresses, asynchronously and cached."""

import asyncio
import contextlib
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
_TRIES = 2
# After a few quick answers c-ares cuts its timeout to as little as 250 ms, and it drops an answer that comes late. So a
# query that timed out goes to a second channel, which sees few quick answers, and has tries enough to back off to 5 s.
_SLOW_QUERY_SECONDS = 5.0
_SLOW_TRIES = 7
_SLOW_LOOKUP_SECONDS = 20.0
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


class _Channel:
    """A c-ares channel, which is opened on first use and replaced from time to time."""

    def __init__(self, nameservers: Sequence[str], timeout: float, tries: int, now: Callable[[], float]) -> None:
        self._nameservers = list(nameservers)
        self._timeout = timeout
        self._tries = tries
        self._now = now
        self._open: list[aiodns.DNSResolver] = []
        self._expiry = 0.0

    async def ask(self, hostname: str, family: socket.AddressFamily) -> pycares.AddrInfoResult | int:
        """Returns the answer, or else c-ares's error code. Raises ShortageError."""
        require_spare_files(1)
        channel = await self._current()
        try:
            return await channel.getaddrinfo(hostname, family, type=socket.SOCK_STREAM, flags=_NO_SORT)
        except ares.DNSError as error:
            code: int = error.args[0]
            return code

    async def aclose(self) -> None:
        while self._open:
            await self._open.pop().close()

    async def _current(self) -> aiodns.DNSResolver:
        if not self._open or self._expiry <= self._now():
            require_spare_files(8)  # or c-ares could fail to read resolv.conf, and not say so
            # The system's search domains belong with the system's servers.
            flags = pycares.ARES_FLAG_EDNS | (pycares.ARES_FLAG_NOSEARCH if self._nameservers else 0)
            self._open.append(
                aiodns.DNSResolver(self._nameservers, flags=flags, ndots=1, timeout=self._timeout, tries=self._tries)
            )
            self._expiry = self._now() + _CHANNEL_SECONDS
            if len(self._open) > 2:  # the previous channel may still have lookups
                await self._open.pop(0).close()
        return self._open[-1]


class Resolver:
    """The Dialer's DNS client. It asks the hosts file, then `nameservers` or else the system's name servers.

    Concurrent requests for one name share a lookup. Failures are cached too, for a short time.
    """

    def __init__(self, nameservers: Sequence[str] = (), now: Callable[[], float] = monotonic) -> None:
        self._now = now
        self._cache: OrderedDict[str, _CacheEntry] = OrderedDict()
        self._lookups: dict[str, asyncio.Task[_CacheEntry | None]] = {}
        self._channel = _Channel(nameservers, _QUERY_SECONDS, _TRIES, now)
        self._slow_channel = _Channel(nameservers, _SLOW_QUERY_SECONDS, _SLOW_TRIES, now)

    async def resolve(self, hostname: str) -> tuple[Address, ...]:
        """Returns the host's addresses, in the order to try them. Raises FetchError or ShortageError."""
        entry = self._cache.get(hostname)
        if entry is None or entry.expiry <= self._now():
            if known := literal_addresses(hostname):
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
        await self._channel.aclose()
        await self._slow_channel.aclose()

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
        answers = await self._ask_for_both_families(hostname)
        results = [answer for answer in answers if not isinstance(answer, int)]
        codes = [answer for answer in answers if isinstance(answer, int)]
        failures = [code for code in codes if code not in _NO_SUCH_HOST_MESSAGES]
        nodes = [node for result in results for node in result.nodes]
        addresses = _interleave_families([unmapped(ip_address(node.addr[0].decode())) for node in nodes])
        if failures:
            require_spare_files(1)
            problem = _FAILURE_MESSAGES.get(failures[0], "the name server failed")
            return _CacheEntry(self._now() + FAILED_TTL, addresses, problem, True)
        if not addresses:
            problem = _NO_SUCH_HOST_MESSAGES[codes[0] if codes else ares.ARES_ENODATA]
            return _CacheEntry(self._now() + MISSING_TTL, problem=problem)
        ttl = min([node.ttl for node in nodes] + [alias.ttl for result in results for alias in result.cnames])
        return _CacheEntry(self._now() + min(max(ttl, MIN_TTL), MAX_TTL), addresses)

    async def _ask_for_both_families(self, hostname: str) -> list[pycares.AddrInfoResult | int]:
        """Asks for both at once, and then for each alone if that answer may hide a failure.

        c-ares reports any address that came, or else only the outcome of the family that was answered last.
        """
        answer = await self._ask(hostname, socket.AF_UNSPEC)
        if isinstance(answer, int):
            if answer not in (ares.ARES_ENODATA, ares.ARES_ENOTFOUND):
                return [answer]
            return [await self._ask(hostname, socket.AF_INET), await self._ask(hostname, socket.AF_INET6)]
        has_ipv4 = any(node.family == socket.AF_INET for node in answer.nodes)
        # The hosts file gives no TTL, and a name server must not add to what it says.
        if has_ipv4 or not any(node.ttl for node in answer.nodes):
            return [answer]
        return [answer, await self._ask(hostname, socket.AF_INET)]

    async def _ask(self, hostname: str, family: socket.AddressFamily) -> pycares.AddrInfoResult | int:
        answer = await self._channel.ask(hostname, family)
        if answer == ares.ARES_ETIMEOUT:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SLOW_LOOKUP_SECONDS):
                    return await self._slow_channel.ask(hostname, family)
        return answer


def literal_addresses(hostname: str) -> tuple[Address, ...]:
    """The addresses of a host that needs no lookup. For any other there are none."""
    if hostname.lower().removesuffix(".").rpartition(".")[2] == "localhost":  # RFC 6761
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
