"""Converts requests and responses between the DevTools protocol and our own types, and filters their headers."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from crawlstream.agents.parse import charsets, mime
from crawlstream.schemas.headers import TOKEN
from crawlstream.schemas.http import Request, Response
from crawlstream.schemas.urls import MAX_URL_LENGTH, canonical

MAX_POST = 1 << 20

_METHODS = ("GET", "HEAD", "POST", "OPTIONS")  # pages read with POST too; the others only change things
_VALUE = re.compile(r"[\t -~\x80-\xff]{0,16384}")
_FRAMING = frozenset(
    ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "content-length", "content-encoding")
)
_NOT_SENT = _FRAMING | {"host", "user-agent", "accept-encoding", "expect", "priority", "upgrade-insecure-requests"}
# These ask for other connections, a download, a dialog or a navigation.
_HIDDEN_FROM_BROWSER = _FRAMING | {
    "alt-svc",
    "nel",
    "report-to",
    "reporting-endpoints",
    "speculation-rules",
    "strict-transport-security",
    "content-disposition",
    "www-authenticate",
    "proxy-authenticate",
    "refresh",
    "critical-ch",
}


class RefusedError(Exception):
    """A request that we do not make, or an answer that we do not pass on. The text says why."""


@dataclass(frozen=True, slots=True)
class BrowserResponse:
    """A response in the form in which it is given to the browser, and cached."""

    status: int
    head: bytes  # as the DevTools protocol takes it: fields with a NUL between them
    body: bytes

    def to_devtools(self) -> dict[str, Any]:
        return {
            "responseCode": self.status,
            "responsePhrase": "OK" if self.status == 200 else "Status",  # Chromium knows none for an unusual code
            "binaryResponseHeaders": b64encode(self.head).decode(),
            "body": b64encode(self.body).decode(),
        }


def page_response(response: Response) -> BrowserResponse:
    """The page itself, with the type and encoding that it has when it is not rendered."""
    body = response.body
    essence, declared = mime.media_type(response.headers, body)
    encoding = charsets.bom_encoding(body) or declared or charsets.html_encoding(body)
    headers = response.headers | {"content-type": f"{essence}; charset={encoding}"}
    return BrowserResponse(200, _head(headers, response.set_cookies), body)


def subrequest_response(response: Response) -> BrowserResponse:
    if response.cut or response.skipped:
        raise RefusedError("the response was not read whole")
    return BrowserResponse(response.status, _head(response.headers, response.set_cookies), response.body)


def request_from_devtools(request: Mapping[str, Any]) -> Request:
    """Converts the DevTools protocol's Network.Request. Raises RefusedError if it must not be sent."""
    url = canonical(request["url"]) if len(request["url"]) <= MAX_URL_LENGTH else None
    if url is None:
        raise RefusedError("not an http or https URL of a usual length")
    if request["method"] not in _METHODS:
        raise RefusedError(f"the method {request['method'][:20]} is not sent")
    parts = [entry.get("bytes") for entry in request.get("postDataEntries", ())]
    if None in parts or (request.get("hasPostData") and not parts):
        raise RefusedError("a file or a stream is not sent")
    if sum(map(len, parts)) * 3 // 4 > MAX_POST:
        raise RefusedError(f"a body over {MAX_POST >> 20} MiB is not sent")
    headers = {}
    for sent_name, value in request["headers"].items():
        name = sent_name.lower()
        if name in _NOT_SENT or name.startswith(("sec-ch-", "proxy-")):
            continue
        if TOKEN.fullmatch(name) and _VALUE.fullmatch(value):
            headers[name] = value
    return Request(url, request["method"], tuple(headers.items()), b"".join(map(b64decode, parts)))


def _head(headers: Mapping[str, str], set_cookies: Iterable[str]) -> bytes:
    fields = [
        (name, line)
        for name, value in headers.items()
        if name not in _HIDDEN_FROM_BROWSER
        for line in value.split("\n")
    ]
    fields += [("set-cookie", value) for value in set_cookies]
    lines = (f"{name}: {value}" for name, value in fields if TOKEN.fullmatch(name))
    return "\0".join(line.replace("\0", " ").replace("\r", " ") for line in lines).encode("latin-1", "replace")
