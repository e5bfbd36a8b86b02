"""A request, its response and its failure: the values that every transport, policy and stage speaks of."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import msgspec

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
    "session_lost",  # the job was logged out whenever it asked for this URL
    "refused",  # a request of the browser's, by robots.txt or a block
]
LOCAL_REASONS = ("proxy_error", "plugin_error", "setup_error", "session_lost")  # they say nothing of the host


class Request(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What to ask of a server. The frontier stores it, dedup hashes it, and every transport takes it.

    `url` is canonical. Header values are Latin-1, as on the wire. The transport adds Host, User-Agent, Accept,
    Accept-Encoding and Content-Length.
    """

    url: str
    method: str = "GET"
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""

    def __repr__(self) -> str:
        """Headers and the body may hold secrets, so they stay out of logs."""
        return f"<Request {self.method} {self.url}>"


class Reservation(Protocol):
    """A body's share of the worker's limit on bytes in flight."""

    def release(self) -> None: ...


@dataclass(slots=True)
class Response:
    """What a server answered. A transport fills it in as it reads. Later code makes a copy instead of changing it.

    `headers` has lower-case names, and repeated values joined with a newline. They are as received, so they describe
    the body before it was decompressed.
    """

    status: int
    headers: dict[str, str]
    set_cookies: list[str] = field(default_factory=list)
    location: str | None = None  # the canonical URL that a redirect leads to
    body: bytes = field(default=b"", repr=False)
    cut: bool = False  # the body stops short, at a limit or a failure
    skipped: bool = False  # the body was not read, since the job does not want its type
    note: str | None = None  # what went wrong, for the record's `errors`
    address: str = ""  # the server's
    elapsed: float = 0.0
    reservation: Reservation | None = field(default=None, repr=False, compare=False)
    volatile: bool = False  # it was rendered, so its validators say nothing of the data that its scripts load
    wants_reload: bool = False  # it was rendered, and a script asked for the page again

    def release(self) -> None:
        """Stops counting the body against the limit on bytes in flight."""
        if self.reservation is not None:
            self.reservation.release()

    def add_note(self, note: str) -> None:
        self.note = f"{self.note}; {note}" if self.note else note


class FetchError(Exception):
    """A fetch that gave no whole response. `partial` is what arrived of it, and needs no release."""

    def __init__(self, reason: Reason, detail: str, retryable: bool, partial: Response | None = None) -> None:
        super().__init__(reason, detail, retryable)
        self.reason = reason
        self.detail = detail
        self.retryable = retryable
        self.partial = partial

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
