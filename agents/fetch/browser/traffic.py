"""One page's requests: which are made, within what limits, and what came of them."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import replace
from time import monotonic
from typing import Any

from crawlstream.agents.fetch.browser.answers import Answer, RefusedError, answer_of, subrequest_of
from crawlstream.agents.fetch.browser.cache import AssetCache, AssetKey, may_keep
from crawlstream.agents.fetch.browser.types import Load, LoadError
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.urls import origin_of, without_password

MAX_REQUESTS = 300
MAX_BYTES = 50 << 20
AT_ONCE = 6

_ASSETS = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight")
_NONCE = re.compile(r"[0-9]{10,}")  # a time or a random number, added to get past caches
_SHOWN = 120


def is_wanted(kind: str, headers: Mapping[str, str]) -> bool:
    """Not images, media, fonts, frames, beacons, streams of events, or what is fetched in case it is needed."""
    named = {name.lower(): value for name, value in headers.items()}
    accept = named.get("accept", "")
    if "sec-purpose" in named or "service-worker" in named or accept == "text/event-stream":
        return False
    return kind in _ASSETS or kind in _DATA or (kind == "Other" and accept == "*/*")  # the last is a worker's script


class Traffic:
    def __init__(self, url: str, job: bytes, load: Load, cache: AssetCache) -> None:
        self.awaited = 0  # open requests, but for those that repeat an earlier one
        self.answered = 0  # likewise, those that have ended
        self._scope = job, origin_of(url)
        self._load = load
        self._cache = cache
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._seen: set[int] = set()
        self._requests = 0
        self._bytes = 0
        self._failures = 0
        self._first_failure = ""

    async def answer(self, kind: str, request: Mapping[str, Any]) -> Answer | None:
        """None if the request fails. Raises LoadError."""
        try:
            self._requests += 1
            if self._requests > MAX_REQUESTS:
                raise RefusedError(f"the page made over {MAX_REQUESTS} requests")
            return await self._counted(kind, subrequest_of(request))
        except RefusedError as error:
            self._failed(request["url"], str(error))
            return None

    def summary(self) -> str | None:
        if self._failures > 1:
            return f"{self._failures} of the page's requests failed, first {self._first_failure}"
        return f"a request of the page failed: {self._first_failure}" if self._failures else None

    async def _counted(self, kind: str, request: Request) -> Answer:
        mark = hash((request.method, _NONCE.sub("", request.url), request.body))
        new = mark not in self._seen
        self._seen.add(mark)
        self.awaited += new
        try:
            answer = await (self._asset(request) if kind in _ASSETS else self._fetch(request, None))
        finally:
            self.awaited -= new
            self.answered += new
        if answer.status >= 400:
            self._failed(request.url, f"status {answer.status}")
        return answer

    async def _asset(self, request: Request) -> Answer:
        key = *self._scope, dict(request.headers).get("origin", ""), request.url
        async with self._cache.turn(key):
            if answer := self._cache.get(key, monotonic()):
                self._spend(len(answer.body))
                return answer
            return await self._fetch(request, key)

    async def _fetch(self, request: Request, key: AssetKey | None) -> Answer:
        async with self._slots:
            self._spend(len(request.body))
            try:
                fetched = await self._load(request)
            except FetchError as error:
                raise RefusedError(str(error)) from None
            except Exception as error:
                raise LoadError(error) from None
            fetched.release()
            self._spend(len(fetched.body))
        answer = answer_of(fetched)
        if key and may_keep(fetched):
            self._cache.put(key, answer_of(replace(fetched, set_cookies=[])), monotonic())
        return answer

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise RefusedError(f"the page loaded over {MAX_BYTES >> 20} MiB")

    def _failed(self, url: str, why: str) -> None:
        self._failures += 1
        # Scripts put keys and tokens in a query.
        shown = without_password(url[:1000].partition("?")[0])[:_SHOWN]
        self._first_failure = self._first_failure or f"{shown} ({why[:_SHOWN]})"
