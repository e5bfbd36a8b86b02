"""From a stream to the `Response` that HTTP/1.1 would have given."""

from collections.abc import Callable

from crawlstream.agents.fetch.body import Body
from crawlstream.agents.fetch.budget import Claim
from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.heads import Head, head_from_fields
from crawlstream.agents.fetch.http2.stream import Stream
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.schemas.http import FetchError, Response


async def read_head(stream: Stream, answered: Callable[[], None], clock: Clock) -> Head:
    """Raises FetchError, or DroppedError if nothing at all was answered."""
    try:
        while not stream.answered and not stream.ended:
            await stream.changed(clock)
        if stream.answered:
            answered()
        while stream.fields is None and not stream.ended:
            await stream.changed(clock)
    except TimeoutError:
        what = "the headers did not end" if stream.answered else "no response"
        raise FetchError("timeout", f"{what} in {clock.timeout:g} s", True) from None
    if stream.fields is not None:
        return head_from_fields(stream.fields)
    assert stream.error is not None  # h2 lets no stream end in good order before its head
    if stream.answered and not isinstance(stream.error, FetchError):
        raise FetchError("bad_response", "the connection closed in the headers", True)
    raise stream.error


async def read_body(
    stream: Stream, head: Head, fetched: Response, claim: Claim, options: FetchOptions, clock: Clock
) -> Body | None:
    """Take what is wanted off the stream. A `Body` is returned if it has yet to be finished."""
    size = len(stream.buffer)
    whole = size == head.length or (head.length is None and stream.ended and stream.error is None)
    if options.content_types and not options.wants(head.headers.get("content-type")):
        fetched.skipped = True
    elif whole and size <= options.max_body and "content-encoding" not in head.headers and claim.take(size):
        fetched.body = bytes(stream.buffer)
    else:
        body = Body(head, options.max_body, claim, clock)
        await body.receive(stream, b"")
        return body
    fetched.elapsed = clock.elapsed()
    return None
