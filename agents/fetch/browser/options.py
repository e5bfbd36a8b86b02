"""What the caller gives the Renderer along with a page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from crawlstream.schemas.http import Request, Response


@dataclass(frozen=True, slots=True)
class RenderOptions:
    """A job's settings for rendering one page."""

    mode: str  # "auto" or "always"
    wait: str | None  # a CSS selector that must match before the page is done
    timeout: float  # seconds, from when the page has a tab
    max_body: int
    user_agent: str
    job: bytes
    cookies: str | None = field(default=None, repr=False)  # as in a Cookie header; scripts may read them
    scroll: bool = False
    click: str | None = None  # a CSS selector

    @property
    def interacts(self) -> bool:
        return self.scroll or self.click is not None


# Fetches one request that the page makes, and follows no redirect. It refuses a request by raising FetchError.
# The renderer releases the response.
Load = Callable[[Request], Awaitable[Response]]
