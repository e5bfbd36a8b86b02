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

from crawlstream.agents.fetch.browser.cleanup import CleanupProcess
from crawlstream.agents.fetch.browser.errors import BrowserError, CrashError
from crawlstream.agents.fetch.browser.flags import FLAGS, UNWANTED_DEFAULTS, environment

log = logging.getLogger(__name__)

START_SECONDS = 60.0
ANSWER_SECONDS = 15.0  # a browser that takes longer over a tab is frozen
TAB_BYTES = 1 << 30

_WATCH_SECONDS = 0.25

T = TypeVar("T")


class Browser:
    """One Chromium process. The BrowserPool starts and closes it, and each page opens a tab in it.

    `closed` is a future that is done once the browser has crashed, frozen or been closed.
    """

    _connection: Connection
    _session: CDPSession

    def __init__(self) -> None:
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.pid = 0
        self._cleanup: CleanupProcess | None = None
        self._driver: Playwright | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def start(self, program: str) -> None:
        """Starts Chromium. Raises BrowserError. Call `close` whether or not this succeeds."""
        try:
            async with asyncio.timeout(START_SECONDS):
                cleanup = CleanupProcess()
                self._cleanup = cleanup
                self._driver = await async_playwright().start()
                self._connection = await _launch(self._driver, program, cleanup.folder)
                self._connection.on("disconnected", lambda _: self.close())
                self._session = await self._connection.new_browser_cdp_session()
                [self.pid] = await self._processes("browser")
                cleanup.watch(self.pid)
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

        return await self._call(tab())

    async def dispose(self, context: BrowserContext) -> None:
        with contextlib.suppress(CrashError):
            await self._call(context.close())
            await self._call(self._processes("browser"))  # closing succeeds also in a browser that has just died

    def close(self) -> asyncio.Task[None]:
        """Kills the browser, since it holds nothing that is worth saving."""
        if self._closing is None:
            self.closed.set_result(None)
            self._closing = asyncio.create_task(self._close())
        return self._closing

    async def _close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if self._cleanup and self.pid:
            await asyncio.to_thread(self._cleanup.run)
        if self._driver:
            try:
                await asyncio.wait_for(self._driver.stop(), ANSWER_SECONDS)
            except Exception:  # usual after Ctrl-C, which kills the driver too
                log.debug("Playwright's driver did not stop", exc_info=True)
        if self._cleanup:
            await asyncio.to_thread(self._cleanup.run)

    async def _call(self, call: Awaitable[T]) -> T:
        """Awaits a call that no page can delay. If it fails or hangs, the browser is closed and CrashError raised."""
        task = asyncio.ensure_future(call)
        # Retrieving the exception keeps asyncio from logging it.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        try:
            await asyncio.wait((task, self.closed), timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not task.exception():
                return task.result()
        finally:
            task.cancel()
        self.close()
        raise CrashError("the browser crashed or froze")

    async def _processes(self, kind: str) -> list[int]:
        found = await self._session.send("SystemInfo.getProcessInfo")
        return [each["id"] for each in found["processInfo"] if each["type"] == kind]

    async def _watch(self) -> None:
        """Detects a frozen browser, and kills a tab that uses too much memory.

        V8's own limit omits buffers and the DOM.
        """
        with contextlib.suppress(CrashError):
            while True:
                for pid in await self._call(self._processes("renderer")):
                    with contextlib.suppress(OSError):  # it has ended, or there is no /proc
                        if _resident_bytes(pid) > TAB_BYTES and os.getpgid(pid) == self.pid:
                            os.kill(pid, signal.SIGKILL)
                await asyncio.sleep(_WATCH_SECONDS)


def _resident_bytes(pid: int) -> int:
    resident_pages = Path(f"/proc/{pid}/statm").read_text().split()[1]
    return int(resident_pages) * os.sysconf("SC_PAGE_SIZE")


async def _launch(driver: Playwright, program: str, folder: Path) -> Connection:
    async def launch(sandbox: bool) -> Connection:
        # Only with this call is the profile in a folder of our choice. Its own context is not used.
        context = await driver.chromium.launch_persistent_context(
            folder / ("profile-sandboxed" if sandbox else "profile"),
            executable_path=program,
            args=FLAGS,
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
