"""Limits the number of open tabs, and starts and replaces the browser that they are opened in."""

import asyncio
import contextlib
import importlib
from collections import Counter
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from crawlstream.agents.fetch.browser.errors import BrowserError
from crawlstream.agents.fetch.browser.install import find_browser
from crawlstream.schemas.errors import InputError

if TYPE_CHECKING:
    from crawlstream.agents.fetch.browser.browser import Browser

PAGES_PER_BROWSER = 500
IDLE_SECONDS = 60.0
RESTART_SECONDS = 30.0  # after a start that failed


class BrowserPool:
    """Lends the Renderer a running Browser.

    A browser is replaced after a crash or PAGES_PER_BROWSER pages, and closed after IDLE_SECONDS with no page.
    """

    def __init__(self, tabs: int) -> None:
        self.tabs = asyncio.Semaphore(tabs)
        self._current: asyncio.Task[Browser] | None = None
        self._pages = 0
        self._failed_at = 0.0
        self._users: Counter[asyncio.Task[Browser]] = Counter()
        self._browsers: set[Browser] = set()
        self._idle: asyncio.TimerHandle | None = None
        self._closed = False

    @contextlib.asynccontextmanager
    async def browser(self) -> AsyncIterator["Browser"]:
        """Lends the browser for one page. The caller must hold one of `tabs`. Raises BrowserError."""
        if self._closed:
            raise BrowserError("the worker is stopping")
        if self._idle:
            self._idle.cancel()
        if self._current is None or self._needs_replacing(self._current):
            self._retire()
            self._current = asyncio.create_task(self._start())
            self._pages = 0
            # Retrieving the exception keeps asyncio from logging it.
            self._current.add_done_callback(lambda start: start.cancelled() or start.exception())
        start = self._current
        self._pages += 1
        self._users[start] += 1
        try:
            await asyncio.wait((start,))  # the start is shared, so it outlasts a page that is cancelled
            if error := start.exception():
                raise BrowserError(str(error))
            yield start.result()
        finally:
            self._users[start] -= 1
            if not self._users[start]:
                del self._users[start]
                if start is self._current:
                    self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire)
                else:
                    start.add_done_callback(_close)

    async def aclose(self) -> None:
        self._closed = True
        if self._idle:
            self._idle.cancel()
        if self._current:
            await asyncio.wait((self._current,))
        await asyncio.gather(*(browser.close() for browser in self._browsers))

    def _needs_replacing(self, start: "asyncio.Task[Browser]") -> bool:
        if not start.done():
            return False
        if start.exception():
            return asyncio.get_running_loop().time() - self._failed_at > RESTART_SECONDS
        return start.result().closed.done() or self._pages >= PAGES_PER_BROWSER

    def _retire(self) -> None:
        """Gives the current browser no more pages. It is closed when its last page ends."""
        start = self._current
        self._current = None
        if start and start not in self._users:
            start.add_done_callback(_close)

    async def _start(self) -> "Browser":
        try:
            program = find_browser()
            # Importing Playwright takes a good part of a second, which the event loop cannot spare.
            await asyncio.to_thread(importlib.import_module, "crawlstream.agents.fetch.browser.tab")
            from crawlstream.agents.fetch.browser.browser import Browser

            browser = Browser()
            self._browsers.add(browser)
            browser.closed.add_done_callback(
                lambda _: browser.close().add_done_callback(lambda _: self._browsers.discard(browser))
            )
            try:
                await browser.start(program)
            except BaseException:
                browser.close()
                raise
            return browser
        except (InputError, ImportError, BrowserError):
            self._failed_at = asyncio.get_running_loop().time()
            raise


def _close(start: "asyncio.Task[Browser]") -> None:
    if not start.cancelled() and not start.exception():
        start.result().close()
