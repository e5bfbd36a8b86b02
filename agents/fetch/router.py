"""Chooses each request's route (direct or through a proxy) and protocol, and hands it to that protocol's client."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import Gate
from crawlstream.agents.fetch.http1 import Http1Client
from crawlstream.agents.fetch.network.connection import Connection
from crawlstream.agents.fetch.network.dialer import Dialer, Route, split_origin
from crawlstream.agents.fetch.network.dns import Resolver, literal_addresses
from crawlstream.agents.fetch.network.guard import Network
from crawlstream.agents.fetch.network.pool import ConnectionPool, Key
from crawlstream.agents.fetch.network.sockets import ShortageError, raise_file_limit, require_spare_files
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.profile.names import curl_target
from crawlstream.agents.fetch.proxy.environment import ProxyHint
from crawlstream.agents.fetch.response.budget import MemoryBudget
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import FetchError, Request, Response
from crawlstream.schemas.urls import origin_of, target_of

# These are imported on first use, since their libraries are optional or slow to load.
if TYPE_CHECKING:
    from crawlstream.agents.fetch.http2.client import Http2Client
    from crawlstream.agents.fetch.issuers import IssuerFinder
    from crawlstream.agents.fetch.profile.client import ProfileClient
    from crawlstream.agents.fetch.proxy.rotation import ProxyRotation

log = logging.getLogger(__name__)

MAX_OPEN = 4096
MAX_IDLE = 4096


class ProtocolRouter:
    """Owns the connections and the DNS cache of one Fetcher. Every request goes through `send`."""

    def __init__(
        self,
        allow_networks: Sequence[Network],
        nameservers: Sequence[str],
        budget: MemoryBudget,
        allow_proxies: Sequence[Network] = (),
        trust_proxies: Sequence[str] = (),
    ) -> None:
        files = raise_file_limit()
        # Open and idle connections get a quarter of the file descriptors each. The rest are for RocksDB and Kafka.
        self.capacity = max(1, min(files // 4, MAX_OPEN))
        self._pool: ConnectionPool[Connection] = ConnectionPool(min(files // 4, MAX_IDLE))
        self._budget = budget
        self._resolver = Resolver(nameservers)
        self._dialer = Dialer(allow_networks, self._resolver, allow_proxies)
        self._http1 = Http1Client(self._pool, budget)
        self._http2: Http2Client | None = None
        self._profiles: ProfileClient | None = None
        self._proxies: ProxyRotation | None = None
        self._issuers: IssuerFinder | None = None
        self._proxy_hint = ProxyHint()
        self._trust_proxies = tuple(trust_proxies)
        self._next_warning = 0.0

    async def aclose(self) -> None:
        if self._issuers is not None:
            await self._issuers.aclose()
        self._pool.close()
        if self._http2 is not None:
            self._http2.close()
        if self._profiles is not None:
            profiles = self._profiles
            self._profiles = None
            await profiles.aclose()
        await self._resolver.aclose()
        await asyncio.sleep(0)  # the sockets close on the loop's next iteration

    async def address_of(self, origin: str, timeout: float) -> str:
        """Returns the address that a dial would try first, or else an empty string.

        A worker with trusted proxies may have no name server to ask, so it learns addresses only as it connects.
        """
        if self._trust_proxies:
            with contextlib.suppress(FetchError):
                _, hostname, _ = split_origin(origin)
                if not literal_addresses(hostname):
                    return ""
        return await self._dialer.address_of(origin, timeout)

    async def send(self, request: Request, options: FetchOptions, gate: Gate) -> Response:
        """Sends a request that has been prepared (see request.py). Raises FetchError, or what `gate` raises."""
        if options.proxies:
            return await self._proxy_rotation().send(request, options, gate)
        return await self._send_on_route(request, options, gate, None)

    async def _send_on_route(
        self, request: Request, options: FetchOptions, gate: Gate, route: Route | None
    ) -> Response:
        """With no `route`, the connection goes straight to the server."""
        deadline = Deadline(options.timeout)
        origin = origin_of(request.url)
        target = target_of(request.url)
        key: Key | None = (origin, options.verify_tls)
        if route is not None:
            key = None if route.key is None else (key, route.key)
            if route.forwards:
                target = request.url

        if options.tls_profile:
            profile = _curl_profile(options.tls_profile)
            dial = partial(self._dial, origin, options, deadline, route)
            return await self._profile_client().send(key, dial, request, target, options, gate, deadline, profile)

        connection = None
        if options.http2 and origin.startswith("https:"):
            dial = partial(self._dial, origin, options, deadline, route, http2=True)
            outcome = await self._http2_client().send(key, dial, request, options, gate, deadline)
            if isinstance(outcome, Response):
                return outcome
            connection = outcome

        dial = partial(self._dial, origin, options, deadline, route)
        return await self._http1.send(key, dial, request, target, options, gate, deadline, connection)

    async def _dial(
        self, origin: str, options: FetchOptions, deadline: Deadline, route: Route | None, http2: bool = False
    ) -> Connection:
        """Opens a connection, and waits while file descriptors are short. With a TLS profile, libcurl does the TLS."""
        extend_chain = partial(self._extend_chain, options) if options.completes_chains else None
        while True:
            try:
                if not options.tls_profile:
                    return await self._dialer.dial(origin, options.verify_tls, deadline, http2, route, extend_chain)
                require_spare_files(4)
                return await self._dialer.open(origin, deadline, route)
            except FetchError as error:
                if route is not None:
                    raise
                raise self._proxy_hint.added_to(error, origin) from None
            except ShortageError:
                if monotonic() >= self._next_warning:
                    self._next_warning = monotonic() + 60
                    log.warning("Out of file descriptors or local ports: fetches are waiting for some")
                self._pool.close_idle(16)
                if self._http2 is not None:
                    self._http2.close_idle(16)
                await deadline.excluding(asyncio.sleep(random.uniform(0.05, 0.25)))

    async def _extend_chain(self, options: FetchOptions, chain: Sequence[bytes]) -> tuple[bytes, ...]:
        if self._issuers is None:
            from crawlstream.agents.fetch.issuers import IssuerFinder

            self._issuers = IssuerFinder(self.send)
        return await self._issuers.extend(options, chain)

    def _proxy_rotation(self) -> "ProxyRotation":
        if self._proxies is None:
            from crawlstream.agents.fetch.proxy.rotation import ProxyRotation

            self._proxies = ProxyRotation(self._dialer, self._send_on_route, self._trust_proxies)
        return self._proxies

    def _http2_client(self) -> "Http2Client":
        if self._http2 is None:
            from crawlstream.agents.fetch.http2.client import Http2Client

            self._http2 = Http2Client(self._budget)
        return self._http2

    def _profile_client(self) -> "ProfileClient":
        if self._profiles is None:
            from crawlstream.agents.fetch.profile.client import ProfileClient

            self._profiles = ProfileClient(self._budget, raise_file_limit(), MAX_OPEN)
        return self._profiles


def _curl_profile(name: str) -> str:
    try:
        return curl_target(name)
    except InputError as error:
        raise FetchError("setup_error", str(error), False) from None
