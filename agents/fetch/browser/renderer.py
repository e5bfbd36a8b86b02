"""Replaces a page as it was served with what its scripts make of it."""

import asyncio
import logging
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from crawlstream.agents.fetch.browser.answers import page_answer
from crawlstream.agents.fetch.browser.cache import AssetCache
from crawlstream.agents.fetch.browser.hosts import HostMemory
from crawlstream.agents.fetch.browser.install import check_browser
from crawlstream.agents.fetch.browser.pool import Pool
from crawlstream.agents.fetch.browser.shells import adds_content, shape_of
from crawlstream.agents.fetch.browser.traffic import Traffic
from crawlstream.agents.fetch.browser.types import BrowserError, CrashError, Load, LoadError, RenderOptions
from crawlstream.agents.parse.mime import media_type
from crawlstream.schemas.http import Response
from crawlstream.schemas.urls import host_of

if TYPE_CHECKING:
    from crawlstream.agents.fetch.browser.tab import Rendered

__all__ = ["RENDERED", "Load", "RenderOptions", "Renderer", "check_browser"]

log = logging.getLogger(__name__)

RENDERED = "x-crawlstream-rendered"

_HTML = ("text/html", "application/xhtml+xml")
_INLINE_BYTES = 256 << 10


class Renderer:
    """For one event loop. The browser starts with the first page that needs it."""

    def __init__(self, tabs: int) -> None:
        self._pool = Pool(tabs)
        self._cache = AssetCache()
        self._hosts = HostMemory()

    async def render(self, url: str, response: Response, options: RenderOptions, load: Load) -> Response:
        """Returns a copy of `response` with the rendered page as its body, or with a note that says why not.

        If a script sends the browser elsewhere, the copy's `location` says where, as for a redirect.
        Raises only what `load` raises, other than FetchError.
        """
        copy = replace(response, headers=dict(response.headers), set_cookies=list(response.set_cookies))
        await self._render(url, copy, options, load)
        return copy

    async def _render(self, url: str, fetched: Response, terms: RenderOptions, load: Load) -> None:
        fetched.headers.pop(RENDERED, None)
        served, host, auto = fetched.body, (terms.job, host_of(url)), terms.mode == "auto"
        if not _is_whole_html(fetched):
            return
        if auto:
            look = partial(shape_of, served, self._hosts.helped(host))
            shape = look() if len(served) <= _INLINE_BYTES else await asyncio.to_thread(look)
            if not self._hosts.wants(host, shape):
                return
        try:
            async with self._pool.tabs:
                try:
                    rendered = await self._try(url, fetched, terms, load)
                except CrashError:
                    rendered = await self._try(url, fetched, terms, load)
        except LoadError as carrier:
            raise carrier.error from None
        except BrowserError as error:
            fetched.add_note(f"not rendered: {error}")
            return
        except Exception as error:  # one page must not stop a worker
            log.exception("Rendering %s failed in a way that is not foreseen", url)
            fetched.add_note(f"not rendered: {type(error).__name__}")
            return
        _replace(fetched, rendered, terms.max_body)
        if auto:
            self._hosts.learn(host, bool(rendered.left_for) or adds_content(served, fetched.body))

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _try(self, url: str, fetched: Response, terms: RenderOptions, load: Load) -> "Rendered":
        async with self._pool.browser() as browser:
            from crawlstream.agents.fetch.browser.tab import render_in  # the pool has imported it, off the event loop

            traffic = Traffic(url, terms.job, load, self._cache)
            cookies = _cookies(url, terms.cookies, fetched.set_cookies)
            try:
                return await render_in(browser, url, page_answer(url, fetched), cookies, terms, traffic)
            except BrowserError:
                if browser.gone.done():  # what looked like a hung page was a frozen browser
                    raise CrashError("the browser crashed or froze") from None
                raise


def _is_whole_html(fetched: Response) -> bool:
    if not 200 <= fetched.status < 300 or fetched.status == 206 or fetched.cut or fetched.skipped or not fetched.body:
        return False
    return media_type(fetched.headers, fetched.body)[0] in _HTML


def _cookies(url: str, header: str | None, set_cookies: list[str]) -> list[dict[str, Any]]:
    """Those that the response sets are left to it, since it has their attributes."""
    fresh = {each.partition("=")[0].strip() for each in set_cookies}
    pairs = (each.strip().partition("=") for each in header.split(";")) if header else ()
    return [{"name": name, "value": value, "url": url, "path": "/"} for name, _, value in pairs if name not in fresh]


def _replace(fetched: Response, rendered: "Rendered", max_body: int) -> None:
    body = rendered.html.encode(errors="replace")
    if len(body) > max_body:
        body, fetched.cut = body[:max_body].decode(errors="ignore").encode(), True
    fetched.body = body
    fetched.headers |= {"content-type": "text/html; charset=utf-8", RENDERED: "chromium"}
    fetched.location = rendered.left_for
    for remark in rendered.remarks:
        fetched.add_note(remark)
