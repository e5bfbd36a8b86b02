"""What goes into rendering a page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from crawlstream.schemas.http import Request, Response


@dataclass(frozen=True, slots=True)
class RenderOptions:
    """One job's way of rendering one page."""

    mode: str  # "auto" or "always"
    wait: str | None  # a CSS selector that must match before the page is done
    timeout: float  # seconds, from when the page has a tab
    max_body: int
    user_agent: str
    job: bytes
    cookies: str | None = field(default=None, repr=False)  # as in a Cookie header; scripts may read them


# One exchange, with no redirect followed. It refuses by raising FetchError. The caller releases the result.
Load = Callable[[Request], Awaitable[Response]]


class BrowserError(Exception):
    """A page was not rendered. The text says why, for its record."""


class CrashError(BrowserError):
    """The tab or the browser was lost, maybe through no fault of the page."""


class LoadError(Exception):
    """Carries what `load` raised, so that it is not taken for a fault of the browser."""

    def __init__(self, error: Exception) -> None:
        self.error = error
