"""One response as it arrives. To `Body` it is what a connection is in HTTP/1.1."""

import asyncio
from collections.abc import Callable, Sequence

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.heads import MAX_HEAD, head_too_long
from crawlstream.agents.fetch.http2.machine import STREAM_WINDOW

Fields = Sequence[tuple[bytes, bytes]]


class DroppedError(Exception):
    """The request got no whole answer, through no fault of its own. If `untouched`, the server has not acted on it."""

    def __init__(self, detail: str, *, sent: bool = True, untouched: bool = False, routine: bool = False) -> None:
        super().__init__(detail)
        self.sent = sent
        self.untouched = untouched
        self.routine = routine  # the connection had done its share of work


class Stream:
    """It buffers no more than `window`, and `refill` reopens that as the buffer is read."""

    __slots__ = (
        *("_refill", "_room", "_waiter"),
        *("answered", "buffer", "ended", "error", "fields", "id", "timed_out", "unsent", "window"),
    )

    def __init__(self, stream_id: int, body: bytes, refill: Callable[["Stream"], None]) -> None:
        self.id = stream_id
        self.unsent = memoryview(body)
        self.window = STREAM_WINDOW
        self.answered = False
        self.fields: Fields | None = None  # of the final response
        self.buffer = bytearray()
        self.ended = False
        self.error: Exception | None = None  # why, unless it ended in good order
        self.timed_out = False
        self._refill = refill
        self._room = MAX_HEAD
        self._waiter: asyncio.Future[None] | None = None

    def add_head(self, fields: Fields, final: bool) -> None:
        self.answered = True
        if final:
            self.fields = fields
        else:
            self._room -= sum(len(name) + len(value) + 32 for name, value in fields)
            if self._room < 0:
                self.end(head_too_long())
        self._wake()

    def add_data(self, data: bytes) -> None:
        self.buffer += data
        self._wake()

    def end(self, error: Exception | None = None) -> None:
        """What has been received can still be read."""
        if not self.ended:
            self.ended, self.error = True, error
            self._wake()

    def pause(self) -> None:
        """Nothing need be done: the window opens only in `read`."""

    async def read(self, size: int, clock: Clock) -> bytes:
        """Up to `size` bytes, or none at the end. Raises TimeoutError."""
        while not self.buffer and not self.ended:
            self._refill(self)  # padding uses the window too
            await self.changed(clock)
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        self._refill(self)
        return data

    async def changed(self, clock: Clock) -> None:
        """Wait until there may be news. Raises TimeoutError."""
        if (left := clock.left()) <= 0:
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
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(None)
