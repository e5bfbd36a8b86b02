"""What goes into a fetch, and what comes out."""

import re
from dataclasses import dataclass, field
from typing import Literal, Protocol

from crawlstream.agents.fetch.budget import Claim
from crawlstream.schemas.proxies import ProxyAddress

Reason = Literal[
    "private_address",
    "dns_error",
    "connect_error",
    "tls_error",
    "timeout",
    "bad_response",
    "proxy_error",
    "plugin_error",
    "setup_error",  # this worker lacks a secret, an extra or a program that the job needs
    "refused",  # a request of the browser's, by robots.txt or a block
]
OUR_REASONS = ("proxy_error", "plugin_error", "setup_error")  # they say nothing of the host

_MEDIA_TYPE = re.compile(r"(?:^|[,\n])[ \t]*([\w.+-]+)/([\w.+-]+)")


@dataclass(frozen=True, slots=True)
class FetchOptions:
    """One job's way of fetching. `timeout` is in seconds, and `max_body` in bytes after decompression."""

    user_agent: str
    timeout: float
    max_body: int
    content_types: tuple[str, ...] = ()
    verify_tls: bool = True
    http2: bool = False
    proxies: tuple[ProxyAddress, ...] = ()  # each request takes one of them
    tls_profile: str | None = None

    def wants(self, content_type: str | None) -> bool:
        """Whether to read a body of this type. One with no type is read, since only its bytes can tell."""
        if not self.content_types or not content_type:
            return True
        # Browsers go by the last valid type. A comma inside a quoted parameter starts none.
        found = _MEDIA_TYPE.findall("".join(content_type.lower().split('"')[::2]))
        if not found:
            return True
        kind, subtype = found[-1]
        return any(wanted.lower() in (f"{kind}/{subtype}", f"{kind}/*", "*/*") for wanted in self.content_types)


class Gate(Protocol):
    """Decides when a request may be written."""

    async def wait(self) -> None:
        """Awaited on an open connection before every write, which follows with no other await."""

    def answered(self) -> None:
        """Called at the first byte of the response."""


class AddressedGate:
    """A gate that is told, before each wait, which address the connection goes to."""

    __slots__ = ("address",)
    address: str

    def sending(self) -> None:
        """The request is written next. After a wait it may not be, if the connection closed meanwhile."""

    def stale(self) -> None:
        """The request went to a kept connection that the server had given up, and is to be repeated."""


@dataclass(slots=True)
class Fetched:
    """One response. `headers` are as received, so they describe the body before its codings were removed."""

    status: int
    headers: dict[str, str]
    set_cookies: list[str] = field(default_factory=list)
    location: str | None = None
    body: bytes = field(default=b"", repr=False)
    cut: bool = False
    skipped: bool = False
    note: str | None = None
    address: str = ""
    elapsed: float = 0.0
    claim: Claim | None = field(default=None, repr=False, compare=False)
    volatile: bool = False  # its validators say nothing of the data that its scripts load

    def release(self) -> None:
        """Stop counting the body against the budget of bytes in flight."""
        if self.claim is not None:
            self.claim.release()

    def remark(self, note: str) -> None:
        """Add to `note`."""
        self.note = f"{self.note}; {note}" if self.note else note


class FetchError(Exception):
    """A fetch that gave no whole response. `partial` is what arrived of it; it needs no release."""

    def __init__(self, reason: Reason, detail: str, retryable: bool, partial: Fetched | None = None) -> None:
        super().__init__(reason, detail, retryable)
        self.reason = reason
        self.detail = detail
        self.retryable = retryable
        self.partial = partial

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
