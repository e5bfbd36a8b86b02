"""Turns a Request into HTTP/2 header fields, and a stream into the Response that HTTP/1.1 would have given."""

from collections.abc import Callable

from hpack import HeaderTuple, NeverIndexedHeaderTuple

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.http2.stream import Stream
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.fetch.response.body import BodyReader
from crawlstream.agents.fetch.response.budget import BudgetReservation
from crawlstream.agents.fetch.response.head import Head, head_from_fields
from crawlstream.schemas.http import FetchError, Request, Response
from crawlstream.schemas.urls import target_of

# HTTP/2 forbids these (RFC 9113, section 8.2.2).
_CONNECTION_HEADERS = frozenset(
    (b"connection", b"http2-settings", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
)
# Only these enter the compression table. Jobs share a connection and any other field may hold a secret, which one job
# could guess from the compressed size of its own headers.
_INDEXED = frozenset((b"user-agent", b"accept", b"accept-encoding", b"accept-language"))


def request_fields(request: Request) -> list[HeaderTuple]:
    """The pseudo-headers and headers of a prepared request."""
    authority = b""
    fields: list[HeaderTuple] = []
    for header_name, header_value in request.headers:
        name = header_name.lower().encode()
        value = header_value.strip(" \t").encode("latin-1")
        if name in _INDEXED:
            fields.append(HeaderTuple(name, value))
        elif name == b"host":
            authority = value
        elif name not in _CONNECTION_HEADERS and (name != b"te" or value == b"trailers"):
            fields.append(NeverIndexedHeaderTuple(name, value))
    return [
        HeaderTuple(b":method", request.method.encode()),
        HeaderTuple(b":authority", authority),
        HeaderTuple(b":scheme", b"https"),
        NeverIndexedHeaderTuple(b":path", target_of(request.url).encode()),
        *fields,
    ]


async def read_head(stream: Stream, answered: Callable[[], None], deadline: Deadline) -> Head:
    """Waits for the response's head. Raises FetchError, or RequestDroppedError if nothing at all was answered."""
    try:
        while not stream.answered and not stream.ended:
            await stream.changed(deadline)
        if stream.answered:
            answered()
        while stream.fields is None and not stream.ended:
            await stream.changed(deadline)
    except TimeoutError:
        what = "the headers did not end" if stream.answered else "no response"
        raise FetchError("timeout", f"{what} in {deadline.timeout:g} s", True) from None
    if stream.fields is not None:
        return head_from_fields(stream.fields)
    assert stream.error is not None  # h2 lets no stream end in good order before its head
    if stream.answered and not isinstance(stream.error, FetchError):
        raise FetchError("bad_response", "the connection closed in the headers", True)
    raise stream.error


async def read_body(
    stream: Stream,
    head: Head,
    response: Response,
    reservation: BudgetReservation,
    options: FetchOptions,
    deadline: Deadline,
) -> BodyReader | None:
    """Takes the body off the stream, if it is wanted. If a BodyReader is returned, the caller must `finish` it."""
    size = len(stream.buffer)
    complete = size == head.length or (head.length is None and stream.ended and stream.error is None)
    is_plain = size <= options.max_body and "content-encoding" not in head.headers
    if options.content_types and not options.wants(head.headers.get("content-type")):
        response.skipped = True
    elif complete and is_plain and reservation.try_reserve(size):
        response.body = bytes(stream.buffer)
    else:
        body = BodyReader(head, options.max_body, reservation, deadline)
        await body.receive(stream, b"")
        return body
    response.elapsed = deadline.elapsed()
    return None
