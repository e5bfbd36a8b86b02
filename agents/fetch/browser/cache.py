"""Scripts and styles, kept so that a site's bundle is not fetched for each of its pages."""

import asyncio
import contextlib
import re
from collections import OrderedDict
from collections.abc import AsyncIterator

from crawlstream.agents.fetch.browser.answers import Answer
from crawlstream.schemas.http import Response

CACHE_BYTES = 64 << 20
CACHE_SECONDS = 600.0

_ENTRY_BYTES = 1024
_UNCACHED = re.compile(r"no-store|no-cache", re.IGNORECASE)
_PERSONAL = re.compile(r"\*|cookie|referer|authorization", re.IGNORECASE)

# The job, the page's origin, the request's Origin header, and the URL.
AssetKey = tuple[bytes, str, str, str]


def may_keep(fetched: Response) -> bool:
    headers = fetched.headers
    return fetched.status in (200, 301, 308) and not (
        _UNCACHED.search(headers.get("cache-control", "")) or _PERSONAL.search(headers.get("vary", ""))
    )


class AssetCache:
    """The least recently used go first."""

    def __init__(self, size: int = CACHE_BYTES) -> None:
        self._room = size
        self._entries: OrderedDict[AssetKey, tuple[Answer, float]] = OrderedDict()
        self._loading: dict[AssetKey, asyncio.Event] = {}

    def get(self, key: AssetKey, now: float) -> Answer | None:
        if (entry := self._entries.get(key)) is None:
            return None
        if now >= entry[1]:
            self._drop(key)
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: AssetKey, answer: Answer, now: float) -> None:
        if key in self._entries:
            self._drop(key)
        self._entries[key] = answer, now + CACHE_SECONDS
        self._room -= _size(key, answer)
        while self._room < 0:
            self._drop(next(iter(self._entries)))

    @contextlib.asynccontextmanager
    async def turn(self, key: AssetKey) -> AsyncIterator[None]:
        """Tabs that want one asset at once wait for the first. If that keeps nothing, they go on together."""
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
        self._room += _size(key, self._entries.pop(key)[0])


def _size(key: AssetKey, answer: Answer) -> int:
    return _ENTRY_BYTES + len(key[-1]) + len(answer.head) + len(answer.body)
