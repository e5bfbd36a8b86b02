"""The entry point of every download."""

from collections.abc import Callable, Sequence

import httpx

from crawlstream.agents.fetch.cookies import CookieJar
from crawlstream.agents.fetch.gate import Gate
from crawlstream.agents.fetch.httpx_transport import Transport, fetch_through
from crawlstream.agents.fetch.network.guard import Network
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.request import prepare
from crawlstream.agents.fetch.response.budget import BUDGET, MemoryBudget
from crawlstream.agents.fetch.router import ProtocolRouter
from crawlstream.schemas.http import FetchError, Request, Response

__all__ = ["CookieJar", "FetchError", "FetchOptions", "Fetcher", "Gate", "Request", "Response"]


class Fetcher:
    """The HTTP client of one event loop, shared by all jobs. It follows no redirect, and keeps no cookie.

    It connects only to public addresses and to `allow_networks`, and to `allow_proxies` for a proxy. `budget` bounds
    the bytes of all bodies in memory. `wrap` is given the fetcher's httpx transport, and returns the transport to use
    instead. Without `wrap`, no httpx object is built. The proxies in `trust_proxies` resolve sites' names themselves.
    """

    def __init__(
        self,
        allow_networks: Sequence[Network],
        *,
        nameservers: Sequence[str] = (),
        budget: int = BUDGET,
        wrap: Callable[[httpx.AsyncBaseTransport], httpx.AsyncBaseTransport] | None = None,
        allow_proxies: Sequence[Network] = (),
        trust_proxies: Sequence[str] = (),
    ) -> None:
        self._budget = MemoryBudget(budget)
        self._router = ProtocolRouter(allow_networks, nameservers, self._budget, allow_proxies, trust_proxies)
        self.capacity = self._router.capacity  # how many requests the caller may have open at once
        self.address_of = self._router.address_of
        self.transport = Transport(self._router)
        self._wrapped = None if wrap is None else wrap(self.transport)

    @property
    def bytes_in_flight(self) -> int:
        """Body bytes that are held or reserved, and not yet released."""
        return self._budget.used

    async def fetch(self, request: Request, options: FetchOptions, gate: Gate) -> Response:
        """Sends one request when `gate` allows. Its headers follow the default ones, in the order given.

        The caller must release the response. Raises FetchError, or what `gate` raises.
        """
        request = prepare(request, options.user_agent)
        if self._wrapped is not None:
            return await fetch_through(self._wrapped, request, options, gate)
        return await self._router.send(request, options, gate)

    async def aclose(self) -> None:
        """Closes the idle connections and the resolver. Cancel open fetches first."""
        if self._wrapped is not None:
            await self._wrapped.aclose()
        await self._router.aclose()
