"""Chooses a request's way, protocol and connection. Every fetch goes through `Wire.exchange`."""

import asyncio
import logging
import random
import re
from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from crawlstream.agents.fetch import http1
from crawlstream.agents.fetch.budget import Budget
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import Connection
from crawlstream.agents.fetch.dialer import Dialer, Route
from crawlstream.agents.fetch.dns import Resolver
from crawlstream.agents.fetch.gate import Gate
from crawlstream.agents.fetch.guard import Network
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.pool import Key, Pool
from crawlstream.agents.fetch.profile.names import target_of
from crawlstream.agents.fetch.sockets import ShortageError, raise_file_limit, require_spare_files
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import FetchError, Response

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

    async def exchange(self, url: str, origin: str, request: bytes, options: FetchOptions, gate: Gate) -> Response:
        """Send `request`, a whole HTTP/1.1 request for `url`, to `origin`."""
        if not options.proxies:
            return await self._send(url, origin, request, options, gate, None)
        if self._rotation is None:
            from crawlstream.agents.fetch.proxy.rotation import Rotation

            self._rotation = Rotation(self._dialer, self._send)
        return await self._rotation.exchange(url, origin, request, options, gate)

    async def _send(
        self, url: str, origin: str, request: bytes, options: FetchOptions, gate: Gate, route: Route | None
    ) -> Response:
        clock = Clock(options.timeout)
        key: Key | None = (origin, options.verify_tls)
        if route is not None:
            key = None if route.key is None else (key, route.key)
        connection, dials = None, 0
        if options.tls_profile:
            profiles, target = self._profile(options.tls_profile)
            dial = partial(self._dial, origin, None, clock, route)
            async with profiles.slot(clock):
                return await profiles.exchange(key, dial, target, url, origin, request, options, gate, clock)
        if options.http2 and origin.startswith("https:"):
            dial = partial(self._dial, origin, options.verify_tls, clock, route, http2=True)
            outcome = await self._multiplexer().exchange(key, dial, url, request, options, gate, clock)
            if isinstance(outcome, Response):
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
                data = await http1.ask(connection, request, gate, clock, kept=not dials)
            except BaseException:
                connection.close()
                raise
            if data:
                bodiless = request.startswith(b"HEAD ")
                return await http1.read(
                    self._pool, self._budget, url, key, connection, data, options, clock, not dials, bodiless
                )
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

            self._profiles = Profiles(self._budget, raise_file_limit())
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
