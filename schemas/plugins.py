"""The classes that a plugin's author uses. `crawlstream.plugins` exports them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import httpx

from crawlstream.schemas.records import Page

Send: TypeAlias = Callable[[httpx.Request], Awaitable[httpx.Response]]

HOOKS = ("filter_url", "score_url", "fetch", "process_page")


@dataclass(frozen=True)
class Candidate:
    """A URL that is in scope and new to its job, before it is queued."""

    url: str
    job: str
    seed: str
    meta: dict[str, Any] | None
    depth: int
    parent: str | None


class Drop(Exception):
    """Raise or return it to refuse a URL or a page. Its text becomes the `detail` in `unfetched`."""


class Plugin:
    """Every hook is optional. They run in this order, and all but `fetch` may be plain or `async`."""

    def filter_url(self, candidate: Candidate) -> bool | Drop | Awaitable[bool | Drop]:
        """Whether to fetch it."""
        return True

    def score_url(self, candidate: Candidate) -> float | Awaitable[float | None] | None:
        """A weight from -100 to 100. Among a host's URLs, a higher one goes first."""
        return None

    async def fetch(self, request: httpx.Request, send: Send) -> httpx.Response:
        """Wraps one request, robots.txt and sitemaps too."""
        return await send(request)

    def process_page(self, page: Page) -> Page | Drop | Awaitable[Page | Drop | None] | None:
        """The page to write. None means the one that was passed in, with any changes made to it."""
        return page
