"""Carries cookies from one `send` of a `fetch` hook to the next, and from all of them to the job's jar."""

import time

import httpx

from crawlstream.agents.fetch.cookies import CookieJar
from crawlstream.agents.fetch.httpx_transport import url_text
from crawlstream.schemas.urls import hostname_of


class SentCookies:
    """The cookies that the responses set during one call of a hook. All its requests have one origin."""

    def __init__(self, request: httpx.Request) -> None:
        self._url = request.url
        self._original_headers = request.headers.raw
        self._responses: list[tuple[httpx.URL, httpx.Headers]] = []

    def record(self, request: httpx.Request, response: httpx.Response) -> None:
        self._responses.append((request.url, response.headers))

    def added_to(self, request: httpx.Request) -> httpx.Request:
        """Returns `request`, or a copy whose cookies are up to date. A value that the hook has set itself is kept."""
        if not any("set-cookie" in headers for _, headers in self._responses):
            return request
        url = url_text(request.url)
        current = self._cookies_for(url)
        # With a later expiry, the cookies that were deleted are listed too.
        changed = {_name(pair) for pair in self._cookies_for(url, "; Max-Age=60")}
        outdated = {pair for pair in _pairs(self._original_headers) if _name(pair) in changed}
        kept = [pair for pair in _pairs(request.headers.raw) if pair not in outdated]
        kept_names = set(map(_name, kept))
        pairs = kept + [pair for pair in current if _name(pair) not in kept_names]
        headers = [header for header in request.headers.raw if header[0].lower() != b"cookie"]
        if pairs:
            headers.append((b"Cookie", "; ".join(pairs).encode("latin-1")))
        return httpx.Request(
            request.method, request.url, headers=headers, stream=request.stream, extensions=request.extensions
        )

    def pass_on(self, returned: httpx.Response, copy: httpx.Response) -> None:
        """Gives the `copy` of what the hook returned the Set-Cookie headers of all the responses, in order.

        A response that the hook made itself takes the place of the last one.
        """
        responses = self._responses
        if len(responses) < 2:
            return
        if not any(headers is returned.headers for _, headers in responses):
            responses = [*responses[:-1], (self._url, returned.headers)]
        merged = [header for header in copy.headers.raw if header[0].lower() != b"set-cookie"]
        for url, headers in responses:
            for line in _values(headers.raw, b"set-cookie"):
                value = line if url == self._url else _with_default_path(line, url)
                merged.append((b"set-cookie", value.encode("latin-1")))
        copy.headers = httpx.Headers(merged)

    def _cookies_for(self, url: str, suffix: str = "") -> list[str]:
        now = time.time()
        # Only one host is asked, so a cookie may name any domain above it.
        jar = CookieJar(hostname_of(url).removesuffix(".").rpartition(".")[2])
        for response_url, headers in self._responses:
            jar.update(url_text(response_url), [line + suffix for line in _values(headers.raw, b"set-cookie")], now)
        header = jar.header(url, now)
        return header.split("; ") if header else []


def _with_default_path(line: str, url: httpx.URL) -> str:
    """The job's jar takes the line as from the page's URL, so the path that `url` implies is spelled out."""
    pair, separator, attributes = line.partition(";")
    folder = url.raw_path.decode().partition("?")[0].rpartition("/")[0].replace(";", "%3B") or "/"
    return f"{pair}; Path={folder}{separator}{attributes}"  # a Path of its own comes later, and wins


def _values(headers: list[tuple[bytes, bytes]], name: bytes) -> list[str]:
    return [value.decode("latin-1") for key, value in headers if key.lower() == name]


def _pairs(headers: list[tuple[bytes, bytes]]) -> list[str]:
    return [pair.strip() for value in _values(headers, b"cookie") for pair in value.split(";") if pair.strip()]


def _name(pair: str) -> str:
    return pair.partition("=")[0]
