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

from crawlstream.agents.fetch.browser.answers import Answer
from crawlstream.agents.fetch.browser.browser import Browser
from crawlstream.agents.fetch.browser.settling import Look, Settling
from crawlstream.agents.fetch.browser.traffic import Traffic, is_wanted
from crawlstream.agents.fetch.browser.types import BrowserError, CrashError, RenderOptions
from crawlstream.agents.parse.directives import refresh_target
from crawlstream.schemas.urls import canonical

SNAPSHOT_SECONDS = 5.0

_LOOK_SECONDS = 0.05
_FLOOD = 3000  # requests of any kind, refused ones too
_WORLD = "crawlstream"
_PAGE_JS, _OBSERVER_JS = (files(__package__).joinpath(name).read_text() for name in ("page.js", "observer.js"))


@dataclass(slots=True)
class Rendered:
    html: str
    left_for: str | None  # where a script wanted to go
    remarks: list[str] = field(default_factory=list)


async def render_in(
    browser: Browser, url: str, served: Answer, cookies: list[dict[str, Any]], terms: RenderOptions, traffic: Traffic
) -> Rendered:
    """Raises BrowserError, or what `traffic` raises. The tab is closed by then, and its requests have ended."""
    opening = asyncio.create_task(browser.open(terms.user_agent))
    try:
        page, session = await asyncio.shield(opening)
        return await _Tab(page, session, url, served, terms, traffic).render(cookies, browser.gone)
    finally:
        await asyncio.shield(_dispose(browser, opening))


async def _dispose(browser: Browser, opening: asyncio.Task[tuple[Page, CDPSession]]) -> None:
    with contextlib.suppress(CrashError):
        await browser.dispose((await opening)[0].context)


class _Tab:
    def __init__(
        self, page: Page, session: CDPSession, url: str, served: Answer, terms: RenderOptions, traffic: Traffic
    ) -> None:
        self._session = session
        self._url = url
        self._served: Answer | None = served
        self._terms = terms
        self._traffic = traffic
        self._frame = ""
        self._world = 0
        self._matched = False
        self._left_for: str | None = None
        self._requests = 0
        self._open: set[str] = set()  # as the page sees it, so from before we hear of one until it has the answer
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        page.on("crash", lambda _: self._fail(CrashError("the tab crashed or ran out of memory")))
        page.on("close", lambda _: self._fail(CrashError("the tab was closed")))
        session.on("Fetch.requestPaused", self._paused)
        session.on("Network.requestWillBeSent", lambda event: self._open.add(event["requestId"]))
        session.on("Network.loadingFinished", lambda event: self._open.discard(event["requestId"]))
        session.on("Network.loadingFailed", lambda event: self._open.discard(event["requestId"]))

    async def render(self, cookies: list[dict[str, Any]], gone: asyncio.Future[None]) -> Rendered:
        work = asyncio.create_task(self._work(cookies))
        self._tasks.add(work)
        try:
            await asyncio.wait((work, self._failure, gone), return_when=asyncio.FIRST_COMPLETED)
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

    async def _work(self, cookies: list[dict[str, Any]]) -> Rendered:
        terms, remark = self._terms, None
        try:
            async with asyncio.timeout(terms.timeout):
                await self._navigate(cookies)
                remark = await self._settle()
        except TimeoutError:
            remark = f"rendering was ended after {terms.timeout:g} s"
            if terms.wait and not self._matched:
                remark += f", with no match for {terms.wait[:100]}"
        try:
            if not self._world:
                raise TimeoutError
            async with asyncio.timeout(SNAPSHOT_SECONDS):
                found = await self._call("snapshot", terms.max_body)
        except TimeoutError:
            raise BrowserError(f"the page did not answer within {terms.timeout:g} s") from None
        if not found:
            raise BrowserError("the browser had no document to give")
        target = canonical(found["leftFor"] or self._left_for or self._url)
        # A refresh is in the DOM, and so is a link already.
        refresh = canonical(refresh_target(found["refresh"] or "") or self._url, found["base"])
        left_for = None if target in (self._url, refresh) else target
        return Rendered(found["html"], left_for, [each for each in (remark, self._traffic.summary()) if each])

    async def _navigate(self, cookies: list[dict[str, Any]]) -> None:
        send = self._session.send
        await asyncio.gather(
            send("Fetch.enable"),
            send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
            send("Page.enable"),
            send("Page.addScriptToEvaluateOnNewDocument", {"source": _PAGE_JS}),
            send("Page.addScriptToEvaluateOnNewDocument", {"source": _OBSERVER_JS, "worldName": _WORLD}),
        )
        # One by one, so that a cookie which Chromium refuses does not take the others with it.
        await asyncio.gather(*(send("Network.setCookie", each) for each in cookies), return_exceptions=True)
        arrived = await send("Page.navigate", {"url": self._url})
        if arrived.get("errorText"):
            raise BrowserError(f"the browser refused it: {arrived['errorText']}")
        world = await send("Page.createIsolatedWorld", {"frameId": arrived["frameId"], "worldName": _WORLD})
        self._world = world["executionContextId"]

    async def _settle(self) -> str | None:
        """Returns a remark if the page was not done."""
        settling, traffic = Settling(), self._traffic
        while self._requests < _FLOOD:
            seen = await self._call("look", self._terms.wait)
            if seen["matched"] is None:
                raise BrowserError("Chromium does not know the selector in render_wait")
            self._matched = seen["matched"]
            busy = seen.pop("timers") or bool(self._open) or len(self._tasks) > 1
            if settling.done(Look(**seen, busy=busy, awaited=traffic.awaited, answered=traffic.answered), monotonic()):
                return "rendering was ended while the page was still busy" if settling.impatient else None
            await asyncio.sleep(_LOOK_SECONDS)
        return f"rendering was ended after {_FLOOD} requests"

    async def _call(self, name: str, argument: object) -> Any:
        call = {"expression": f"observer.{name}({json.dumps(argument)})", "contextId": self._world}
        answer = await self._session.send("Runtime.evaluate", call | {"returnByValue": True, "awaitPromise": True})
        if "exceptionDetails" in answer:
            raise BrowserError("its DOM could not be read")
        return answer["result"].get("value")

    def _paused(self, event: dict[str, Any]) -> None:
        self._requests += 1
        if self._requests <= _FLOOD and not self._failure.done():
            task = asyncio.create_task(self._serve(event))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, event: dict[str, Any]) -> None:
        request, kind, answer = event["request"], event["resourceType"], None
        if kind == "Document" and self._served:
            answer, self._served, self._frame = self._served, None, event["frameId"]
        elif kind == "Document":
            if event["frameId"] == self._frame and request["method"] == "GET":
                self._left_for = request["url"]
        elif is_wanted(kind, request["headers"]):
            try:
                answer = await self._traffic.answer(kind, request)
            except Exception as error:
                self._fail(error)
                return
        which = {"requestId": event["requestId"]}
        if answer:
            with contextlib.suppress(Error):  # the page has given it up, or Chromium refuses the head
                await self._session.send("Fetch.fulfillRequest", which | answer.for_browser())
                return
        with contextlib.suppress(Error):
            # Only an aborted navigation leaves the page in place.
            reason = "Aborted" if kind == "Document" else "Failed"
            await self._session.send("Fetch.failRequest", which | {"errorReason": reason})
