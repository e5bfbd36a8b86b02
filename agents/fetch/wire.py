"""HTTP/1.1: one request written and its response read. Every fetch goes through `Wire.exchange`."""

import asyncio
import logging
import random
import re
import ssl
from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from crawlstream.agents.fetch.body import Body
from crawlstream.agents.fetch.budget import Budget, Claim
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.dialer import Dialer, Route
from crawlstream.agents.fetch.dns import Resolver
from crawlstream.agents.fetch.guard import Network
from crawlstream.agents.fetch.heads import Head, HeadParser
from crawlstream.agents.fetch.location import REDIRECTS, locate
from crawlstream.agents.fetch.pool import Key, Pool
from crawlstream.agents.fetch.profile.names import target_of
from crawlstream.agents.fetch.sockets import ShortageError, raise_file_limit, require_spare_files
from crawlstream.agents.fetch.tls import tls_failure
from crawlstream.agents.fetch.types import AddressedGate, Fetched, FetchError, FetchOptions, Gate
from crawlstream.schemas.errors import InputError

if TYPE_CHECKING:
    from crawlstream.agents.fetch.http2.client import Http2
    from crawlstream.agents.fetch.profile.client import Profiles
    from crawlstream.agents.fetch.proxy.rotation import Rotation

MAX_OPEN = 4096
MAX_IDLE = 4096
MAX_DIALS = 3
# Only these go on a kept connection, which may turn out stale after the server has acted on the request.
REPEATABLE = (b"GET ", b"HEAD ", b"OPTIONS ")

_log = logging.getLogger(__name__)
# A server's farewell to an idle connection, which crossed our request.
_GAVE_UP = (b"HTTP/1.1 408", b"HTTP/1.0 408")
_CONTROLS = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


def field_value(value: bytes) -> bytes:
    """Make a header's value safe to send: nothing in it can end the line."""
    return _CONTROLS.sub(b" ", value)


class Wire:
    """The connections, name cache and byte budget of one event loop."""

    def __init__(
        self,
        allow_networks: Sequence[Network],
        nameservers: Sequence[str],
        budget: Budget,
        allow_proxies: Sequence[Network] = (),
    ) -> None:
        files = raise_file_limit()
        # Half of the files are left to RocksDB and Kafka.
        self.capacity = max(1, min(files // 4, MAX_OPEN))
        self._pool: Pool[Connection] = Pool(min(files // 4, MAX_IDLE))
        self._budget = budget
        self._resolver = Resolver(nameservers)
        self._dialer = Dialer(allow_networks, self._resolver, allow_proxies)
        self._http2: Http2 | None = None
        self._profiles: Profiles | None = None
        self._rotation: Rotation | None = None
        self.address_of = self._dialer.address_of
        self._next_warning = 0.0

    async def aclose(self) -> None:
        self._pool.close()
        if self._http2 is not None:
            self._http2.close()
        if self._profiles is not None:
            profiles, self._profiles = self._profiles, None
            await profiles.aclose()
        await self._resolver.aclose()
        await asyncio.sleep(0)  # the sockets close on the loop's next turn

    async def exchange(self, url: str, origin: str, request: bytes, options: FetchOptions, gate: Gate) -> Fetched:
        """Send `request`, a whole HTTP/1.1 request for `url`, to `origin`."""
        if not options.proxies:
            return await self._send(url, origin, request, options, gate, None)
        if self._rotation is None:
            from crawlstream.agents.fetch.proxy.rotation import Rotation

            self._rotation = Rotation(self._dialer, self._send)
        return await self._rotation.exchange(url, origin, request, options, gate)

    async def _send(
        self, url: str, origin: str, request: bytes, options: FetchOptions, gate: Gate, route: Route | None
    ) -> Fetched:
        clock = Clock(options.timeout)
        key = (origin, options.verify_tls, route.key if route else None)
        connection, dials = None, 0
        if options.tls_profile:
            profiles, target = self._profile(options.tls_profile)
            dial = partial(self._dial, origin, None, clock, route)
            return await profiles.exchange(key, dial, target, url, origin, request, options, gate, clock)
        if options.http2 and origin.startswith("https:"):
            dial = partial(self._dial, origin, options.verify_tls, clock, route, http2=True)
            outcome = await self._multiplexer().exchange(key, dial, url, request, options, gate, clock)
            if isinstance(outcome, Fetched):
                return outcome
            if outcome is not None:
                connection, dials = outcome, 1
        if connection is None and request.startswith(REPEATABLE):
            connection = self._pool.take(key)
        while True:
            if connection is None:
                if dials == MAX_DIALS:
                    raise FetchError("connect_error", "the server closes connections before any request", True)
                dials += 1
                connection = await self._dial(origin, options.verify_tls, clock, route)
            try:
                data = await self._ask(connection, request, gate, clock, kept=not dials)
            except BaseException:
                connection.close()
                raise
            if data:
                bodiless = request.startswith(b"HEAD ")
                return await self._read(url, key, connection, data, options, clock, not dials, bodiless)
            connection.close()
            connection = None

    def _multiplexer(self) -> "Http2":
        if self._http2 is None:
            from crawlstream.agents.fetch.http2.client import Http2

            self._http2 = Http2(self._budget)
        return self._http2

    def _profile(self, name: str) -> tuple["Profiles", str]:
        try:
            target = target_of(name)
        except InputError as error:
            raise FetchError("setup_error", str(error), False) from None
        if self._profiles is None:
            from crawlstream.agents.fetch.profile.client import Profiles

            self._profiles = Profiles(self._budget, self.capacity // 4)
        return self._profiles, target

    async def _dial(
        self, origin: str, verify: bool | None, clock: Clock, route: Route | None, http2: bool = False
    ) -> Connection:
        """With `verify` None, TLS is left to libcurl."""
        while True:
            try:
                if verify is not None:
                    return await self._dialer.dial(origin, verify, clock, http2, route)
                require_spare_files(4)
                return await self._dialer.open(origin, clock, route)
            except ShortageError:
                if monotonic() >= self._next_warning:
                    self._next_warning = monotonic() + 60
                    _log.warning("Out of file descriptors or local ports: fetches are waiting for some")
                self._pool.shed(16)
                if self._http2 is not None:
                    self._http2.shed(16)
                await clock.excluding(asyncio.sleep(random.uniform(0.05, 0.25)))

    async def _ask(self, connection: Connection, request: bytes, gate: Gate, clock: Clock, kept: bool) -> bytes:
        """The first bytes of the response, or none if it must be asked for on a new connection."""
        if connection.closed:
            _raise_tls_error(connection)
            return b""
        addressed = gate if isinstance(gate, AddressedGate) else None
        if addressed:
            addressed.address = connection.address
        await clock.excluding(gate.wait())
        if connection.closed or (kept and connection.unread):
            return b""
        if addressed:
            addressed.sending()
        connection.write(request)
        try:
            data = await connection.read(READ, clock)
        except TimeoutError:
            raise FetchError("timeout", f"no response in {clock.timeout:g} s", True) from None
        if kept and (not data or data.startswith(_GAVE_UP)):
            if addressed:
                addressed.stale()
            return b""
        if not data:
            _raise_tls_error(connection)
            raise FetchError("connect_error", "the server closed the connection without answering", True)
        gate.answered()
        return data

    async def _read(
        self,
        url: str,
        key: Key,
        connection: Connection,
        data: bytes,
        options: FetchOptions,
        clock: Clock,
        kept: bool,
        bodiless: bool,
    ) -> Fetched:
        claim = Claim(self._budget)
        reusable = False
        body = None
        try:
            try:
                parser = HeadParser()
                head = _feed(parser, data, kept) or await _rest_of_head(parser, connection, clock, kept)
                if bodiless:
                    head.length, head.chunked = 0, False
                headers, data = head.headers, parser.rest
                fetched = Fetched(head.status, headers, head.set_cookies)
                fetched.note, fetched.address, fetched.claim = head.note, connection.address, claim
                if head.status in REDIRECTS:
                    locate(fetched, url)
                size = len(data)
                whole = size == head.length
                if options.content_types and not options.wants(headers.get("content-type")):
                    fetched.skipped, fetched.elapsed = True, clock.elapsed()
                    reusable = whole and head.keep_alive
                elif whole and size <= options.max_body and "content-encoding" not in headers and claim.take(size):
                    fetched.body, fetched.elapsed = data, clock.elapsed()
                    reusable = head.keep_alive
                else:
                    body = Body(head, options.max_body, claim, clock)
                    reading = body.receive(connection, data)
                    del parser, data  # a wait for the budget must not keep these
                    reusable = await reading and head.keep_alive
            finally:
                if reusable:
                    self._pool.put(key, connection)
                else:
                    connection.close()
            if body is not None:
                await body.finish(fetched)
        except BaseException:
            claim.release()
            raise
        return fetched


def _raise_tls_error(connection: Connection) -> None:
    # In TLS 1.3 a server's refusal comes after our side of the handshake is done.
    if isinstance(connection.error, ssl.SSLError):
        raise tls_failure(connection.error)


def _feed(parser: HeadParser, data: bytes, kept: bool) -> Head | None:
    try:
        head = parser.feed(data) if data else parser.finish()
    except FetchError as error:
        # On a kept connection it may be the overrun of the response before.
        raise FetchError(error.reason, error.detail, error.retryable or kept) from None
    if kept and head is not None and head.headless:
        raise FetchError("bad_response", "the response before this one ran past its end", True)
    return head


async def _rest_of_head(parser: HeadParser, connection: Connection, clock: Clock, kept: bool) -> Head:
    while True:
        try:
            data = await connection.read(READ, clock)
        except TimeoutError:
            raise FetchError("timeout", f"the headers did not end in {clock.timeout:g} s", True) from None
        if head := _feed(parser, data, kept):
            return head
