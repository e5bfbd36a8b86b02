"""One Chromium, with the Playwright driver that runs it."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from playwright.async_api import Browser as Connection
from playwright.async_api import BrowserContext, CDPSession, Page, Playwright, async_playwright

from crawlstream.agents.fetch.browser.sweeper import Sweeper
from crawlstream.agents.fetch.browser.switches import SWITCHES, UNWANTED_DEFAULTS, environment
from crawlstream.agents.fetch.browser.types import BrowserError, CrashError

log = logging.getLogger(__name__)

START_SECONDS = 60.0
ANSWER_SECONDS = 15.0  # a browser that takes longer over a tab is frozen
TAB_BYTES = 1 << 30

_WATCH_SECONDS = 0.25

T = TypeVar("T")


class Browser:
    _connection: Connection
    _session: CDPSession

    def __init__(self) -> None:
        self.gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.pid = 0
        self._sweeper: Sweeper | None = None
        self._driver: Playwright | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def start(self, program: str) -> None:
        """Raises BrowserError. It must be closed in either case."""
        try:
            async with asyncio.timeout(START_SECONDS):
                self._sweeper = sweeper = Sweeper()
                self._driver = await async_playwright().start()
                self._connection = await _launch(self._driver, program, sweeper.folder)
                self._connection.on("disconnected", lambda _: self.close())
                self._session = await self._connection.new_browser_cdp_session()
                [self.pid] = await self._processes("browser")
                sweeper.watch(self.pid)
        except Exception as error:
            log.warning("%s did not start: %s", program, str(error)[:4000] or "it took too long")
            raise BrowserError("Chromium did not start; the worker's log says why") from None
        self._watcher = asyncio.create_task(self._watch())

    async def open(self, user_agent: str) -> tuple[Page, CDPSession]:
        """A tab in a context of its own, which shares no cookie, storage or process with another."""

        async def tab() -> tuple[Page, CDPSession]:
            context = await self._connection.new_context(
                user_agent=user_agent, accept_downloads=False, service_workers="block", no_viewport=True
            )
            page = await context.new_page()
            return page, await context.new_cdp_session(page)

        return await self._ask(tab())

    async def dispose(self, context: BrowserContext) -> None:
        with contextlib.suppress(CrashError):
            await self._ask(context.close())
            await self._ask(self._processes("browser"))  # closing succeeds also in a browser that has just died

    def close(self) -> asyncio.Task[None]:
        """Kills it, since it holds nothing that is worth saving."""
        if self._closing is None:
            self.gone.set_result(None)
            self._closing = asyncio.create_task(self._close())
        return self._closing

    async def _close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._sweeper and self.pid:
            await asyncio.to_thread(self._sweeper.sweep)
        if self._driver:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._driver.stop(), ANSWER_SECONDS)
        if self._sweeper:
            await asyncio.to_thread(self._sweeper.sweep)

    async def _ask(self, question: Awaitable[T]) -> T:
        """For what no page can hold up. A browser that fails at it is given up."""
        asking = asyncio.ensure_future(question)
        asking.add_done_callback(lambda _: asking.cancelled() or asking.exception())
        try:
            await asyncio.wait((asking, self.gone), timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if asking.done() and not asking.exception():
                return asking.result()
        finally:
            asking.cancel()
        self.close()
        raise CrashError("the browser crashed or froze")

    async def _processes(self, kind: str) -> list[int]:
        found = await self._session.send("SystemInfo.getProcessInfo")
        return [each["id"] for each in found["processInfo"] if each["type"] == kind]

    async def _watch(self) -> None:
        """Finds a frozen browser, and ends a tab that takes too much. V8's own limit leaves out buffers and the DOM."""
        with contextlib.suppress(CrashError):
            while True:
                for pid in await self._ask(self._processes("renderer")):
                    with contextlib.suppress(OSError):  # it has ended, or there is no /proc
                        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
                        if resident > TAB_BYTES and os.getpgid(pid) == self.pid:
                            os.kill(pid, signal.SIGKILL)
                await asyncio.sleep(_WATCH_SECONDS)


async def _launch(driver: Playwright, program: str, folder: Path) -> Connection:
    async def launch(sandbox: bool) -> Connection:
        # Only with this call is the profile in a folder of our choice. Its own context is not used.
        context = await driver.chromium.launch_persistent_context(
            folder / f"profile-{sandbox:d}",
            executable_path=program,
            args=SWITCHES,
            ignore_default_args=UNWANTED_DEFAULTS,
            env=environment(folder),
            chromium_sandbox=sandbox,
            artifacts_dir=folder,
            handle_sigint=False,
            handle_sigterm=False,
            handle_sighup=False,
        )
        assert context.browser
        return context.browser

    if os.geteuid():
        try:
            return await launch(True)
        except Exception as error:
            if "sandbox" not in str(error).lower():
                raise
    log.warning("Chromium runs without its sandbox, which needs user namespaces and a user other than root")
    return await launch(False)
