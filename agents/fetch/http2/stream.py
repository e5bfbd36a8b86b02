"""One HTTP/2 response as it arrives."""

import asyncio
from collections.abc import Callable, Sequence

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.http2.h2_state import STREAM_WINDOW
from crawlstream.agents.fetch.response.head import MAX_HEAD, head_too_long

Fields = Sequence[tuple[bytes, bytes]]


class RequestDroppedError(Exception):
    """The connection or stream ended before the response did, through no fault of the request.

    If `unprocessed`, the server has not acted on the request, so any method may be sent again.
    """

    def __init__(self, detail: str, *, sent: bool = True, unprocessed: bool = False, graceful: bool = False) -> None:
        super().__init__(detail)
        self.sent = sent  # the request was written
        self.unprocessed = unprocessed
        self.graceful = graceful  # the server ended a connection that had served other requests


class Stream:
    """The buffer between the Http2Session, which fills it, and the fetch, which reads it like a connection.

    It holds no more than `window` bytes. `refill` is called to reopen the window as the buffer is read.
    """

    __slots__ = (
        "_interim_bytes_left",
        "_refill",
        "_waiter",
        "answered",
        "buffer",
        "ended",
        "error",
        "fields",
        "id",
        "timed_out",
        "unsent",
        "window",
    )

    def __init__(self, stream_id: int, body: bytes, refill: Callable[["Stream"], None]) -> None:
        self.id = stream_id
        self.unsent = memoryview(body)
        self.window = STREAM_WINDOW
        self.answered = False
        self.fields: Fields | None = None  # of the final response
        self.buffer = bytearray()
        self.ended = False
        self.error: Exception | None = None  # why it ended, unless that was normal
        self.timed_out = False
        self._refill = refill
        self._interim_bytes_left = MAX_HEAD
        self._waiter: asyncio.Future[None] | None = None

    def add_head(self, fields: Fields, final: bool) -> None:
        self.answered = True
        if final:
            self.fields = fields
        else:
            self._interim_bytes_left -= sum(len(name) + len(value) + 32 for name, value in fields)
            if self._interim_bytes_left < 0:
                self.end(head_too_long())
        self._wake()

    def add_data(self, data: bytes) -> None:
        self.buffer += data
        self._wake()

    def end(self, error: Exception | None = None) -> None:
        """Marks the end of the stream. What has been received can still be read."""
        if not self.ended:
            self.ended = True
            self.error = error
            self._wake()

    def pause(self) -> None:
        """Nothing need be done: the window opens only in `read`."""

    async def read(self, size: int, deadline: Deadline) -> bytes:
        """Up to `size` bytes, or none at the end. Raises TimeoutError."""
        while not self.buffer and not self.ended:
            self._refill(self)  # padding uses the window too
            await self.changed(deadline)
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        self._refill(self)
        return data

    async def changed(self, deadline: Deadline) -> None:
        """Waits until the stream may have changed. Raises TimeoutError."""
        left = deadline.remaining()
        if left <= 0:
            self.timed_out = True
            raise TimeoutError
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = loop.call_later(left, self._wake)
        try:
            await self._waiter
        finally:
            timer.cancel()

    def _wake(self) -> None:
        waiter = self._waiter
        self._waiter = None
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(None)
