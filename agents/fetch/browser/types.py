"""What goes into rendering a page."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from crawlstream.schemas.http import Response


@dataclass(frozen=True, slots=True)
class RenderTerms:
    """One job's way of rendering one page."""

    mode: str  # "auto" or "always"
    wait: str | None  # a CSS selector that must match before the page is done
    timeout: float  # seconds, from when the page has a tab
    max_body: int
    user_agent: str
    job: bytes
    cookies: str | None = field(default=None, repr=False)  # as in a Cookie header; scripts may read them


@dataclass(frozen=True, slots=True)
class Subrequest:
    """A request that a page makes. `url` is canonical, and the names in `headers` are in lower case."""

    method: str
    url: str
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(default=b"", repr=False)


# One exchange, with no redirect followed. It refuses by raising FetchError. The caller releases the result.
Load = Callable[[Subrequest], Awaitable[Response]]


class BrowserError(Exception):
    """A page was not rendered. The text says why, for its record."""


class CrashError(BrowserError):
    """The tab or the browser was lost, maybe through no fault of the page."""


class LoadError(Exception):
    """Carries what `load` raised, so that it is not taken for a fault of the browser."""

    def __init__(self, error: Exception) -> None:
        self.error = error
