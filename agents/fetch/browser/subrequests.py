"""Loads what a rendered page asks for, such as scripts, styles and data, within limits for each page."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import replace
from time import monotonic
from typing import Any

from crawlstream.agents.fetch.browser.cache import AssetCache, AssetKey, is_cacheable
from crawlstream.agents.fetch.browser.devtools import (
    BrowserResponse,
    RefusedError,
    request_from_devtools,
    subrequest_response,
)
from crawlstream.agents.fetch.browser.errors import LoadError
from crawlstream.agents.fetch.browser.options import Load
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.urls import origin_of, without_password

MAX_REQUESTS = 300
MAX_BYTES = 50 << 20
MAX_CONCURRENT = 6

_ASSETS = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight")
_NONCE = re.compile(r"[0-9]{10,}")  # a time or a random number, added to get past caches
_MAX_SHOWN_LENGTH = 120


def is_wanted(kind: str, headers: Mapping[str, str]) -> bool:
    """Whether to load a request. Images, media, fonts, frames, beacons, event streams and prefetches are not loaded."""
    named = {name.lower(): value for name, value in headers.items()}
    accept = named.get("accept", "")
    if "sec-purpose" in named or "service-worker" in named or accept == "text/event-stream":
        return False
    return kind in _ASSETS or kind in _DATA or (kind == "Other" and accept == "*/*")  # the last is a worker's script


class SubrequestLoader:
    """Answers one tab's requests from the AssetCache or through the caller's `load`, and counts the failures."""

    def __init__(self, url: str, job: bytes, load: Load, cache: AssetCache) -> None:
        self.open_requests = 0  # not counting those that repeat an earlier request, as polling does
        self.finished_requests = 0  # counted in the same way
        self.set_cookies: list[str] = []  # of all the responses
        self._scope = job, origin_of(url)
        self._load = load
        self._cache = cache
        self._slots = asyncio.Semaphore(MAX_CONCURRENT)
        self._seen: set[int] = set()
        self._requests = 0
        self._bytes = 0
        self._failures = 0
        self._first_failure = ""

    async def load(self, kind: str, request: Mapping[str, Any]) -> BrowserResponse | None:
        """Returns the response to a DevTools request, or None if it fails or is refused. Raises LoadError."""
        try:
            self._requests += 1
            if self._requests > MAX_REQUESTS:
                raise RefusedError(f"the page made over {MAX_REQUESTS} requests")
            return await self._load_counted(kind, request_from_devtools(request))
        except RefusedError as error:
            self._record_failure(request["url"], str(error))
            return None

    def spent_limit(self) -> str | None:
        """The limit by which it has refused a request, and will refuse all others."""
        if self._requests > MAX_REQUESTS:
            return f"the limit of {MAX_REQUESTS} requests"
        return f"the limit of {MAX_BYTES >> 20} MiB loaded" if self._bytes > MAX_BYTES else None

    def summary(self) -> str | None:
        """A note for the page's record, if any request failed."""
        if self._failures > 1:
            return f"{self._failures} of the page's requests failed, first {self._first_failure}"
        return f"a request of the page failed: {self._first_failure}" if self._failures else None

    async def _load_counted(self, kind: str, request: Request) -> BrowserResponse:
        fingerprint = hash((request.method, _NONCE.sub("", request.url), request.body))
        is_new = fingerprint not in self._seen
        self._seen.add(fingerprint)
        if is_new:
            self.open_requests += 1
        try:
            if kind in _ASSETS:
                response = await self._asset(request)
            else:
                response = await self._fetch(request, None)
        finally:
            if is_new:
                self.open_requests -= 1
                self.finished_requests += 1
        if response.status >= 400:
            self._record_failure(request.url, f"status {response.status}")
        return response

    async def _asset(self, request: Request) -> BrowserResponse:
        key = *self._scope, dict(request.headers).get("origin", ""), request.url
        async with self._cache.single_flight(key):
            if response := self._cache.get(key, monotonic()):
                self._count_bytes(len(response.body))
                return response
            return await self._fetch(request, key)

    async def _fetch(self, request: Request, key: AssetKey | None) -> BrowserResponse:
        async with self._slots:
            self._count_bytes(len(request.body))
            try:
                response = await self._load(request)
            except FetchError as error:
                raise RefusedError(str(error)) from None
            except Exception as error:
                raise LoadError(error) from None
            response.release()
            self.set_cookies += response.set_cookies
            self._count_bytes(len(response.body))
        result = subrequest_response(response)
        if key and is_cacheable(response):
            self._cache.put(key, subrequest_response(replace(response, set_cookies=[])), monotonic())
        return result

    def _count_bytes(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise RefusedError(f"the page loaded over {MAX_BYTES >> 20} MiB")

    def _record_failure(self, url: str, why: str) -> None:
        self._failures += 1
        # Scripts put keys and tokens in a query.
        shown = without_password(url[:1000].partition("?")[0])[:_MAX_SHOWN_LENGTH]
        self._first_failure = self._first_failure or f"{shown} ({why[:_MAX_SHOWN_LENGTH]})"
