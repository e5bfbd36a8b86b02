"""Replaces a page as it was served with what its scripts make of it."""

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from crawlstream.agents.fetch.browser.app_shell import adds_content, classify_page, has_script
from crawlstream.agents.fetch.browser.cache import AssetCache
from crawlstream.agents.fetch.browser.cookies import cookies_for_tab, set_by_scripts
from crawlstream.agents.fetch.browser.devtools import page_response
from crawlstream.agents.fetch.browser.errors import BrowserError, CrashError, LoadError
from crawlstream.agents.fetch.browser.history import HostKey, RenderHistory
from crawlstream.agents.fetch.browser.install import check_browser
from crawlstream.agents.fetch.browser.options import Load, RenderOptions
from crawlstream.agents.fetch.browser.pool import BrowserPool
from crawlstream.agents.fetch.browser.subrequests import SubrequestLoader
from crawlstream.agents.parse.mime import media_type
from crawlstream.schemas.headers import RENDERED
from crawlstream.schemas.http import Response
from crawlstream.schemas.urls import host_of

if TYPE_CHECKING:
    from crawlstream.agents.fetch.browser.tab import RenderedPage

__all__ = ["Load", "RenderOptions", "Renderer", "check_browser"]

log = logging.getLogger(__name__)


_HTML = ("text/html", "application/xhtml+xml")
_INLINE_BYTES = 256 << 10  # a longer page is classified in a thread


class Renderer:
    """Renders the pages of all jobs on one event loop, in up to `tabs` tabs at once.

    The browser starts with the first page that needs it.
    """

    def __init__(self, tabs: int) -> None:
        self._pool = BrowserPool(tabs)
        self._cache = AssetCache()
        self._history = RenderHistory()

    async def render(self, url: str, response: Response, options: RenderOptions, load: Load) -> Response:
        """Returns a copy of `response` with the rendered page as its body, or with a note that says why not.

        If a script sends the browser elsewhere, the copy's `location` says where, as for a redirect. The cookies that
        scripts set are added to its `set_cookies`.
        Raises only what `load` raises, other than FetchError.
        """
        headers = {name: value for name, value in response.headers.items() if name != RENDERED}
        result = replace(response, headers=headers, set_cookies=list(response.set_cookies))
        host = (options.job, host_of(url))
        # A page's source does not show what a route, a scroll or a click would add.
        auto = options.mode == "auto" and "#" not in url and not (options.interacts and has_script(result.body))
        if not _is_whole_html(result):
            return result
        if auto and not await self._needs_rendering(host, result.body):
            return result
        try:
            async with self._pool.tabs:
                try:
                    page = await self._render_once(url, result, options, load)
                except CrashError:  # another page may have caused the crash
                    page = await self._render_once(url, result, options, load)
        except LoadError as wrapper:
            raise wrapper.error from None
        except BrowserError as error:
            result.add_note(f"not rendered: {error}")
            return result
        except Exception as error:  # one page must not stop a worker
            log.exception("Rendering %s failed in a way that is not foreseen", url)
            result.add_note(f"not rendered: {type(error).__name__}")
            return result
        _apply(result, page, options.max_body)
        if auto:
            helped = bool(page.redirect_url) or page.wants_reload or adds_content(response.body, result.body)
            self._history.record_result(host, helped)
        return result

    async def _needs_rendering(self, host: HostKey, html: bytes) -> bool:
        """Decides for `--render auto`, from the page's source and from what rendering has done for its host."""
        thorough = self._history.helped(host)
        if len(html) <= _INLINE_BYTES:
            kind = classify_page(html, thorough)
        else:
            kind = await asyncio.to_thread(classify_page, html, thorough)
        return self._history.should_render(host, kind)

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _render_once(self, url: str, response: Response, options: RenderOptions, load: Load) -> "RenderedPage":
        async with self._pool.browser() as browser:
            from crawlstream.agents.fetch.browser.tab import render_in  # the pool has imported it, off the event loop

            loader = SubrequestLoader(url, options.job, load, self._cache)
            cookies = cookies_for_tab(url, options.cookies, response.set_cookies)
            try:
                page = await render_in(browser, url, page_response(response), cookies, options, loader)
            except BrowserError:
                if browser.closed.done():  # what looked like a hung page was a frozen browser
                    raise CrashError("the browser crashed or froze") from None
                raise
        response.set_cookies += set_by_scripts(url, page.cookies, cookies, response.set_cookies + loader.set_cookies)
        return page


def _is_whole_html(response: Response) -> bool:
    if not 200 <= response.status < 300 or response.status == 206:
        return False
    if response.cut or response.skipped or not response.body:
        return False
    return media_type(response.headers, response.body)[0] in _HTML


def _apply(response: Response, rendered: "RenderedPage", max_body: int) -> None:
    body = rendered.html.encode(errors="replace")
    if len(body) > max_body:
        body = body[:max_body].decode(errors="ignore").encode()
        response.cut = True
    response.body = body
    response.headers |= {"content-type": "text/html; charset=utf-8", RENDERED: "chromium"}
    response.location = rendered.redirect_url
    response.wants_reload = rendered.wants_reload
    for note in rendered.notes:
        response.add_note(note)
