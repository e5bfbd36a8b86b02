"""The HTTP requests and responses that pass between the server and the dashboard."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

JSON = "application/json"
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_SECURITY_HEADERS = (
    ("Content-Security-Policy", _CONTENT_SECURITY_POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
    ("X-DNS-Prefetch-Control", "off"),  # or a browser looks up the hosts of the crawled links
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
)


@dataclass(frozen=True)
class Request:
    """An HTTP request that has been read completely. A HEAD request arrives as GET, and the path has no query."""

    method: str
    path: str
    headers: Mapping[str, str] = field(repr=False)  # names in lower case
    body: bytes
    bound: str  # the address that the server listens on
    peer: str  # the client's address


class Response(NamedTuple):
    """An HTTP response. `headers` are those beyond the ones that every response gets."""

    status: int
    content_type: str
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()

    def all_headers(self) -> tuple[tuple[str, str], ...]:
        return (
            ("Content-Type", self.content_type),
            ("Content-Length", str(len(self.body))),
            *_SECURITY_HEADERS,
            *self.headers,
        )


class HTTPError(Exception):
    """Raised to answer a request with an error status. `response` has the message as JSON."""

    def __init__(self, status: int, message: str, *headers: tuple[str, str]) -> None:
        super().__init__(message)
        self.response = Response(status, JSON, msgspec.json.encode({"error": message}), headers)
