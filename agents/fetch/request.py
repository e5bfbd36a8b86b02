"""Completes a caller's Request with the headers that every request has, and makes it safe to send.

The fetcher calls `prepare` once. Each protocol then encodes the prepared Request in its own way, and checks nothing.
"""

import re
from functools import lru_cache

from crawlstream.agents.fetch.response.codings import ACCEPT_ENCODING
from crawlstream.schemas.headers import CONTROL, TOKEN
from crawlstream.schemas.http import FetchError, Request

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
# Only these are sent on a reused connection, which may turn out stale after the server has acted on the request.
SAFE_METHODS = frozenset(("GET", "HEAD", "OPTIONS"))

_URL = re.compile(r"https?://([!-.0-~]+)/[!-~]*")
# A job read from Kafka need not have passed the command line's checks, so these are dropped here too.
_RESERVED_HEADERS = frozenset(("host", "content-length", "transfer-encoding", "upgrade"))


def prepare(request: Request, user_agent: str) -> Request:
    """Returns `request` with every header that is to be sent, in order. Raises FetchError if it cannot be sent."""
    host = check_url(request.url)
    if request.method != "GET" and not TOKEN.fullmatch(request.method):
        raise FetchError("setup_error", "the method is not valid", False)
    has_accept = False
    extra = []
    for name, value in request.headers:
        if not TOKEN.fullmatch(name):
            raise FetchError("setup_error", "a header's name is not valid", False)
        if name.lower() == "accept":
            has_accept = True
        if name.lower() not in _RESERVED_HEADERS:
            extra.append((name, safe_value(value)))
    if request.body or request.method == "POST":
        extra.append(("Content-Length", str(len(request.body))))
    headers = (("Host", host), *_default_headers(user_agent, has_accept), *extra)
    return Request(request.url, request.method, headers, request.body)


def check_url(url: str) -> str:
    """Returns the URL's host and port. Raises FetchError unless the URL can be put in a request line as it is."""
    match = _URL.fullmatch(url)
    if match is None:
        raise FetchError("connect_error", "not a valid http or https URL", False)
    return match[1]


def safe_value(value: str) -> str:
    """Returns a header's value in Latin-1, with no character that could end its line."""
    return CONTROL.sub(" ", value).encode("latin-1", "replace").decode("latin-1")


@lru_cache(maxsize=256)
def _default_headers(user_agent: str, has_accept: bool) -> tuple[tuple[str, str], ...]:
    headers = [("Connection", "keep-alive")]
    if user_agent:
        as_utf8 = user_agent.encode(errors="replace").decode("latin-1")
        headers.append(("User-Agent", safe_value(as_utf8)))
    if not has_accept:
        headers.append(("Accept", ACCEPT))
    headers.append(("Accept-Encoding", ACCEPT_ENCODING))
    return tuple(headers)
