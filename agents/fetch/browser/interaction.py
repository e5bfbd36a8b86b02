"""Scrolls and clicks a page that is ready, until it gains nothing. actions.js takes each step."""

import asyncio
from time import monotonic
from typing import Any, Protocol

from crawlstream.agents.fetch.browser.options import RenderOptions
from crawlstream.agents.fetch.browser.readiness import MAX_BUSY_SECONDS, STALL_SECONDS, PageState, ReadinessDetector
from crawlstream.agents.fetch.browser.subrequests import SubrequestLoader

_POLL_SECONDS = 0.05


class OpenPage(Protocol):
    """What `interact` needs of a tab."""

    open_requests: set[str]

    async def call(self, function: str, argument: object = None) -> Any: ...

    async def state(self) -> PageState: ...

    def spent_limit(self) -> str | None: ...


async def interact(page: OpenPage, options: RenderOptions, loader: SubrequestLoader) -> str | None:
    """Returns a note for the page's record if it could not go on to the end. The caller limits the time."""
    arguments = {"scrolls": options.scroll, "selector": options.click, "maxSize": options.max_body}
    readiness = ReadinessDetector()
    while True:
        if limit := page.spent_limit():
            return limit_note(options, limit)
        earlier_requests = set(page.open_requests)
        outcome = await page.call("actions.step", arguments)
        if outcome == "invalid":
            return "nothing was clicked, since Chromium does not know the selector in render_click"
        if outcome == "full":
            return limit_note(options, "--max-body")
        if outcome == "acted":
            await _wait_for_effects(page, loader, earlier_requests)
            readiness = ReadinessDetector()
        elif readiness.done(await page.state(), monotonic()):  # a page that polls its position may yet load more
            return limit_note(options, "a page that stayed busy") if readiness.ended_while_busy else None
        else:
            await asyncio.sleep(_POLL_SECONDS)


def limit_note(options: RenderOptions, limit: str) -> str:
    doing = " and ".join(name for name, is_on in (("scrolling", options.scroll), ("clicking", options.click)) if is_on)
    return f"{doing} stopped at {limit}, so the page may have more"


async def _wait_for_effects(page: OpenPage, loader: SubrequestLoader, earlier_requests: set[str]) -> None:
    """Only for what the step has started, or a page with a clock would take seconds over every step."""
    stepped_at = loading_at = monotonic()
    was_loading = False
    while True:
        has_timers = await page.call("actions.hasTimers")
        now = monotonic()
        has_requests = bool(page.open_requests - earlier_requests)
        if has_requests and (loader.open_requests or now - stepped_at < MAX_BUSY_SECONDS):
            loading_at = now
            was_loading = True
        elif was_loading:  # the page is given frames in which to show the answer
            was_loading = False
        elif not has_timers or now - loading_at > STALL_SECONDS:
            return
