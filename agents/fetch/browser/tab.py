"""One page in one tab.

It speaks the DevTools protocol, because Playwright's own routing lets the hop after a redirect go by, and answers
preflights itself.
"""

import asyncio
import contextlib
import json
from dataclasses import dataclass, field
from importlib.resources import files
from time import monotonic
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from crawlstream.agents.fetch.browser.browser import Browser
from crawlstream.agents.fetch.browser.devtools import BrowserResponse
from crawlstream.agents.fetch.browser.errors import BrowserError, CrashError
from crawlstream.agents.fetch.browser.interaction import interact, limit_note
from crawlstream.agents.fetch.browser.options import RenderOptions
from crawlstream.agents.fetch.browser.readiness import PageState, ReadinessDetector
from crawlstream.agents.fetch.browser.subrequests import SubrequestLoader, is_wanted
from crawlstream.agents.parse.directives import refresh_target
from crawlstream.schemas.urls import canonical, route_of, without_route

SNAPSHOT_SECONDS = 5.0

_POLL_SECONDS = 0.05
_MAX_INTERCEPTED = 3000  # requests of any kind, including refused ones
_WORLD = "crawlstream"
_PAGE_JS = files(__package__).joinpath("page.js").read_text()
_OBSERVER_JS = files(__package__).joinpath("observer.js").read_text()
_INTERACTION_JS = "".join(files(__package__).joinpath(name).read_text() for name in ("rows.js", "actions.js"))


@dataclass(slots=True)
class RenderedPage:
    """The DOM of a page after its scripts have run, with notes for its record."""

    html: str
    redirect_url: str | None  # where a script wanted to go
    notes: list[str] = field(default_factory=list)
    wants_reload: bool = False
    cookies: list[dict[str, Any]] = field(default_factory=list, repr=False)  # all that the tab has


async def render_in(
    browser: Browser,
    url: str,
    served: BrowserResponse,
    cookies: list[dict[str, Any]],
    options: RenderOptions,
    loader: SubrequestLoader,
) -> RenderedPage:
    """Renders `served` in a new tab. Raises BrowserError, or what `loader` raises.

    By the time it returns or raises, the tab is closed and its requests have ended.
    """
    opening = asyncio.create_task(browser.open(options.user_agent))
    try:
        page, session = await asyncio.shield(opening)
        return await _Tab(page, session, url, served, options, loader).render(cookies, browser.closed)
    finally:
        await asyncio.shield(_dispose(browser, opening))


async def _dispose(browser: Browser, opening: asyncio.Task[tuple[Page, CDPSession]]) -> None:
    with contextlib.suppress(CrashError):
        page, _ = await opening
        await browser.dispose(page.context)


class _Tab:
    """Drives one tab: navigates, intercepts every request, waits until the page is ready, and takes a snapshot."""

    def __init__(
        self,
        page: Page,
        session: CDPSession,
        url: str,
        served: BrowserResponse,
        options: RenderOptions,
        loader: SubrequestLoader,
    ) -> None:
        self._session = session
        self._url = url
        self._served: BrowserResponse | None = served  # until the browser has asked for it
        self._options = options
        self._loader = loader
        self._frame = ""  # the id of the main frame
        self._world = 0  # the id of the isolated JavaScript context that runs observer.js
        self._matched = False
        self._redirect_url: str | None = None
        self._is_interacting = False
        self._requests = 0
        self.open_requests: set[str] = set()  # requests that the page has made and not yet had answered
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        page.on("crash", lambda _: self._fail(CrashError("the tab crashed or ran out of memory")))
        page.on("close", lambda _: self._fail(CrashError("the tab was closed")))
        session.on("Fetch.requestPaused", self._on_request_paused)
        session.on("Network.requestWillBeSent", lambda event: self.open_requests.add(event["requestId"]))
        session.on("Network.loadingFinished", lambda event: self.open_requests.discard(event["requestId"]))
        session.on("Network.loadingFailed", lambda event: self.open_requests.discard(event["requestId"]))

    async def render(self, cookies: list[dict[str, Any]], closed: asyncio.Future[None]) -> RenderedPage:
        work = asyncio.create_task(self._load_and_snapshot(cookies))
        self._tasks.add(work)
        try:
            await asyncio.wait((work, self._failure, closed), return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            if not work.done():
                raise CrashError("the browser crashed or froze")
            return work.result()
        except Error:
            raise CrashError("the tab was lost") from None
        finally:
            self._fail(BrowserError("ended"))
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

    async def _load_and_snapshot(self, cookies: list[dict[str, Any]]) -> RenderedPage:
        options = self._options
        note = None
        try:
            async with asyncio.timeout(options.timeout):
                await self._navigate(cookies)
                note = await self._wait_until_ready()
                if options.interacts and not self._is_leaving():
                    self._is_interacting = True
                    note = await interact(self, options, self._loader)
        except TimeoutError:
            note = self._timeout_note()
        try:
            if not self._world:
                raise TimeoutError
            async with asyncio.timeout(SNAPSHOT_SECONDS):
                snapshot = await self.call("observer.snapshot", options.max_body)
        except TimeoutError:
            raise BrowserError(f"the page did not answer within {options.timeout:g} s") from None
        if not snapshot:
            raise BrowserError("the browser had no document to give")
        # Where a click leads is no redirect of the page.
        wanted = self._redirect_url if self._is_interacting else snapshot["redirectUrl"] or self._redirect_url
        page = RenderedPage(snapshot["html"], None, [each for each in (note, self._loader.summary()) if each])
        page.cookies = (await self._session.send("Network.getAllCookies"))["cookies"]
        target = canonical(wanted) if wanted else None
        # The parser finds a meta refresh in the DOM as a link, so it is not reported as a redirect too.
        refresh = canonical(refresh_target(snapshot["refresh"] or "") or self._url, snapshot["base"])
        if target == without_route(self._url):
            page.wants_reload = True
        elif wanted and target and target != refresh:
            page.redirect_url = target + route_of(wanted)
        return page

    def _is_leaving(self) -> bool:
        return self._redirect_url is not None and canonical(self._redirect_url) != without_route(self._url)

    def _timeout_note(self) -> str:
        options = self._options
        if self._is_interacting:
            return limit_note(options, f"--render-timeout, after {options.timeout:g} s")
        note = f"rendering was ended after {options.timeout:g} s"
        if options.wait and not self._matched:
            note += f", with no match for {options.wait[:100]}"
        return note

    async def _navigate(self, cookies: list[dict[str, Any]]) -> None:
        send = self._session.send
        observer = _OBSERVER_JS + _INTERACTION_JS if self._options.interacts else _OBSERVER_JS
        await asyncio.gather(
            send("Fetch.enable"),
            send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
            send("Page.enable"),
            send("Page.addScriptToEvaluateOnNewDocument", {"source": _PAGE_JS}),
            send("Page.addScriptToEvaluateOnNewDocument", {"source": observer, "worldName": _WORLD}),
        )
        # One by one, so that a cookie which Chromium refuses does not take the others with it.
        await asyncio.gather(*(send("Network.setCookie", each) for each in cookies), return_exceptions=True)
        arrived = await send("Page.navigate", {"url": self._url})
        if arrived.get("errorText"):
            raise BrowserError(f"the browser refused it: {arrived['errorText']}")
        world = await send("Page.createIsolatedWorld", {"frameId": arrived["frameId"], "worldName": _WORLD})
        self._world = world["executionContextId"]

    async def _wait_until_ready(self) -> str | None:
        """Polls the page until it is ready. Returns a note if the wait was ended early."""
        readiness = ReadinessDetector()
        while self._requests < _MAX_INTERCEPTED:
            if readiness.done(await self.state(), monotonic()):
                return "rendering was ended while the page was still busy" if readiness.ended_while_busy else None
            await asyncio.sleep(_POLL_SECONDS)
        return f"rendering was ended after {_MAX_INTERCEPTED} requests"

    async def state(self) -> PageState:
        seen = await self.call("observer.pageState", self._options.wait)
        if seen["matched"] is None:
            raise BrowserError("Chromium does not know the selector in render_wait")
        self._matched = seen["matched"]
        self._note_redirect(seen.pop("redirectUrl"))
        busy = seen.pop("timers") or bool(self.open_requests) or len(self._tasks) > 1
        loader = self._loader
        return PageState(
            **seen, busy=busy, open_requests=loader.open_requests, finished_requests=loader.finished_requests
        )

    def spent_limit(self) -> str | None:
        if self._requests >= _MAX_INTERCEPTED:
            return f"the limit of {_MAX_INTERCEPTED} requests, with those that are not loaded"
        return self._loader.spent_limit()

    def _note_redirect(self, url: str | None) -> None:
        if url and not self._is_interacting:
            self._redirect_url = url

    async def call(self, function: str, argument: object = None) -> Any:
        """Calls a function of our own scripts."""
        call = {"expression": f"{function}({json.dumps(argument)})", "contextId": self._world}
        response = await self._session.send("Runtime.evaluate", call | {"returnByValue": True, "awaitPromise": True})
        if "exceptionDetails" in response:
            raise BrowserError("its DOM could not be read")
        return response["result"].get("value")

    def _on_request_paused(self, event: dict[str, Any]) -> None:
        self._requests += 1
        if self._requests <= _MAX_INTERCEPTED and not self._failure.done():
            task = asyncio.create_task(self._serve(event))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, event: dict[str, Any]) -> None:
        request = event["request"]
        kind = event["resourceType"]
        response = None
        if kind == "Document" and self._served:
            response = self._served
            self._served = None
            self._frame = event["frameId"]
        elif kind == "Document":
            if event["frameId"] == self._frame and request["method"] == "GET":
                self._note_redirect(request["url"])
        elif is_wanted(kind, request["headers"]):
            try:
                response = await self._loader.load(kind, request)
            except Exception as error:
                self._fail(error)
                return
        which = {"requestId": event["requestId"]}
        if response:
            with contextlib.suppress(Error):  # the page has given it up, or Chromium refuses the head
                await self._session.send("Fetch.fulfillRequest", which | response.to_devtools())
                return
        with contextlib.suppress(Error):
            # Only an aborted navigation leaves the page in place.
            reason = "Aborted" if kind == "Document" else "Failed"
            await self._session.send("Fetch.failRequest", which | {"errorReason": reason})
