"""The one way to fetch a URL."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import httpx

from crawlstream.agents.fetch.budget import BUDGET, Budget
from crawlstream.agents.fetch.codings import ACCEPT_ENCODING
from crawlstream.agents.fetch.cookies import CookieJar
from crawlstream.agents.fetch.gate import Gate
from crawlstream.agents.fetch.guard import Network
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.transport import Transport, fetch_through
from crawlstream.agents.fetch.wire import Wire, field_value
from crawlstream.schemas.headers import TOKEN
from crawlstream.schemas.http import FetchError, Request, Response

__all__ = ["CookieJar", "FetchError", "FetchOptions", "Fetcher", "Gate", "Request", "Response"]

_URL = re.compile(r"(https?://([!-.0-~]+))(/[!-~]*)")
_FRAMING = frozenset(("host", "content-length", "transfer-encoding", "upgrade"))
ACCEPT = b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


class Fetcher:
    """Fetches for one event loop. It connects only to public addresses and to `allow_networks`.

    `wrap` is handed `transport` and returns the transport to use instead. Without it no httpx object is built.
    """

    def __init__(
        self,
        allow_networks: Sequence[Network],
        *,
        nameservers: Sequence[str] = (),
        budget: int = BUDGET,
        wrap: Callable[[httpx.AsyncBaseTransport], httpx.AsyncBaseTransport] | None = None,
        allow_proxies: Sequence[Network] = (),
    ) -> None:
        self._budget = Budget(budget)
        self._wire = Wire(allow_networks, nameservers, self._budget, allow_proxies)
        self.capacity = self._wire.capacity
        self.address_of = self._wire.address_of
        self.transport = Transport(self._wire)
        self._wrapped = None if wrap is None else wrap(self.transport)

    @property
    def bytes_in_flight(self) -> int:
        """Body bytes that are held or reserved, and not yet released."""
        return self._budget.used

    async def fetch(self, request: Request, options: FetchOptions, gate: Gate) -> Response:
        """Sends one request. The caller releases the response. Raises FetchError, or what `gate` raises."""
        url, method, headers, body = request.url, request.method, request.headers, request.body
        parts = _URL.fullmatch(url)
        if parts is None:
            raise FetchError("connect_error", "not a valid http or https URL", False)
        origin, host, target = parts.groups()
        if headers and not all(map(TOKEN.fullmatch, (method, *dict(headers)))):
            raise FetchError("setup_error", "a header's name is not valid", False)
        accepts = bool(headers) and any(name.lower() == "accept" for name, _ in headers)
        data = f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n".encode() + _fields(options.user_agent, accepts)
        for name, value in headers:
            if name.lower() not in _FRAMING:  # a job's record need not have passed the commands' checks
                data += b"%b: %b\r\n" % (name.encode(), field_value(value.encode("latin-1", "replace")))
        data += b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if body or method == "POST" else b"\r\n"
        if self._wrapped is not None:
            return await fetch_through(self._wrapped, url, data, options, gate)
        return await self._wire.exchange(url, origin, data, options, gate)

    async def aclose(self) -> None:
        """Close the idle connections and the resolver. Cancel open fetches first."""
        if self._wrapped is not None:
            await self._wrapped.aclose()
        await self._wire.aclose()


@lru_cache(maxsize=256)
def _fields(user_agent: str, has_accept: bool) -> bytes:
    return b"Connection: keep-alive\r\n%b%bAccept-Encoding: %b\r\n" % (
        b"User-Agent: %b\r\n" % field_value(user_agent.encode(errors="replace")) if user_agent else b"",
        b"" if has_accept else b"Accept: %b\r\n" % ACCEPT,
        ACCEPT_ENCODING.encode(),
    )
