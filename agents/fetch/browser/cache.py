"""Scripts and styles, kept so that a site's bundle is not fetched for each of its pages."""

import asyncio
import contextlib
import re
from collections import OrderedDict
from collections.abc import AsyncIterator

from crawlstream.agents.fetch.browser.devtools import BrowserResponse
from crawlstream.schemas.http import Response

CACHE_BYTES = 64 << 20
CACHE_SECONDS = 600.0

_ENTRY_BYTES = 1024
_UNCACHED = re.compile(r"no-store|no-cache", re.IGNORECASE)
_PERSONAL = re.compile(r"\*|cookie|referer|authorization", re.IGNORECASE)

# The job, the page's origin, the request's Origin header, and the URL.
AssetKey = tuple[bytes, str, str, str]


def is_cacheable(response: Response) -> bool:
    headers = response.headers
    return response.status in (200, 301, 308) and not (
        _UNCACHED.search(headers.get("cache-control", "")) or _PERSONAL.search(headers.get("vary", ""))
    )


class AssetCache:
    """A least-recently-used cache of `size` bytes, shared by the SubrequestLoaders of all pages."""

    def __init__(self, size: int = CACHE_BYTES) -> None:
        self._bytes_left = size
        self._entries: OrderedDict[AssetKey, tuple[BrowserResponse, float]] = OrderedDict()
        self._loading: dict[AssetKey, asyncio.Event] = {}

    def get(self, key: AssetKey, now: float) -> BrowserResponse | None:
        if key not in self._entries:
            return None
        response, expiry = self._entries[key]
        if now >= expiry:
            self._drop(key)
            return None
        self._entries.move_to_end(key)
        return response

    def put(self, key: AssetKey, response: BrowserResponse, now: float) -> None:
        if key in self._entries:
            self._drop(key)
        self._entries[key] = response, now + CACHE_SECONDS
        self._bytes_left -= _size(key, response)
        while self._bytes_left < 0:
            self._drop(next(iter(self._entries)))

    @contextlib.asynccontextmanager
    async def single_flight(self, key: AssetKey) -> AsyncIterator[None]:
        """Makes tabs that want the same asset wait for the first. If that caches nothing, they go on together."""
        if first := self._loading.get(key):
            await first.wait()
            yield
            return
        self._loading[key] = asyncio.Event()
        try:
            yield
        finally:
            self._loading.pop(key).set()

    def _drop(self, key: AssetKey) -> None:
        self._bytes_left += _size(key, self._entries.pop(key)[0])


def _size(key: AssetKey, response: BrowserResponse) -> int:
    return _ENTRY_BYTES + len(key[-1]) + len(response.head) + len(response.body)
