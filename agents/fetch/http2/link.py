"""One HTTP/2 connection: the task that reads it, and the line of requests that wait for a stream."""

import asyncio
import ssl
from collections import deque
from collections.abc import Callable
from contextvars import Context

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection
from crawlstream.agents.fetch.http2.frames import LongHeadError
from crawlstream.agents.fetch.http2.request import Request
from crawlstream.agents.fetch.http2.session import Session, WideWindows
from crawlstream.agents.fetch.http2.stream import DroppedError, Stream
from crawlstream.agents.fetch.pool import IDLE_SECONDS
from crawlstream.agents.fetch.tls import tls_failure
from crawlstream.schemas.http import FetchError

QUIET_SECONDS = 5.0

_TURN = 64  # frames, or KiB of them, between yields to the event loop


class Link:
    """A fetch calls `enter`, perhaps `send`, and then `leave`. `on_change` hears when it is idle, retired or closed."""

    def __init__(self, connection: Connection, wide: WideWindows, on_change: Callable[["Link"], None]) -> None:
        self.address = connection.address
        self.session = Session(wide)
        self.idle: Clock | None = None
        self.finished = False
        self._connection = connection
        self._on_change = on_change
        self._seats = 0
        self._line: deque[asyncio.Future[None]] = deque()
        self._owed = False  # nothing has come since the last request
        self._pinged = False
        self._flush()
        # In an empty context, or it would keep that of the fetch that happened to dial.
        self._reader = asyncio.create_task(self._run(), context=Context())

    @property
    def usable(self) -> bool:
        return not self.session.retired and not self._connection.closed

    @property
    def has_room(self) -> bool:
        """Even after `enter` it may have none, since a server can lower its limit at any time."""
        return self.usable and len(self.session.streams) < self.session.limit

    async def enter(self, clock: Clock) -> None:
        """Wait until a stream is free, or the link is no longer usable. Raises FetchError."""
        self.idle = None
        session = self.session
        if not self._line and self._seats < session.limit:
            self._seats += 1
            return
        seat = asyncio.get_running_loop().create_future()
        self._line.append(seat)
        try:
            self._settle()
            while not seat.done():
                if (left := clock.left()) <= 0:
                    self.retire()
                    raise FetchError("timeout", f"the server took no request in {clock.timeout:g} s", True)
                await asyncio.wait([seat], timeout=left)
                if session.frames.started and session.limit:  # so it waited for our own requests
                    clock.deadline += left - clock.left()
        except BaseException:
            if seat.done():
                self._seats -= 1
            else:
                self._line.remove(seat)
            self._settle()
            raise

    def send(self, request: Request) -> Stream:
        """Write the request now, on a link that `has_room`."""
        stream = self.session.open(request, self._refill)
        self._owed = True
        self._flush()
        return stream

    def leave(self, stream: Stream | None) -> None:
        self._seats -= 1
        if stream is not None:
            self.session.release(stream)
            self.session.retired |= stream.timed_out  # the connection may be dead
            self._flush()
        self._settle()

    def retire(self) -> None:
        """Take no more requests, and close after the last."""
        self.session.retired = True
        self._settle()

    def close(self) -> None:
        self._end(DroppedError("the connection was closed"))

    def tls_failure(self) -> FetchError | None:
        """In TLS 1.3 a server's refusal comes after our side of the handshake is done."""
        error = self._connection.error
        return tls_failure(error) if isinstance(error, ssl.SSLError) and not self.session.frames.started else None

    def _refill(self, stream: Stream) -> None:
        if not stream.ended and self.session.refill(stream):
            self._flush()

    def _flush(self) -> None:
        if not self._connection.closed and (data := self.session.outgoing()):
            self._connection.write(data)

    def _settle(self) -> None:
        usable = self.usable
        while self._line and (not usable or self._seats < self.session.limit):
            self._seats += 1
            self._line.popleft().set_result(None)
        unused = not self._seats and not self._line
        if unused and not usable and not self.finished:
            self.close()
        elif not usable:
            self._on_change(self)
        elif unused and self.idle is None:
            self.idle = Clock(IDLE_SECONDS)
            self._on_change(self)

    def _end(self, error: Exception) -> None:
        if not self.finished:
            self.finished = True
            self.session.close(error)
            self._flush()
            self._connection.close()
            self._settle()

    async def _run(self) -> None:
        session = self.session
        try:
            while not self.finished and await self._step():
                self._flush()
                self._settle()
                if self.idle is not None and self.idle.left() <= 0:
                    break
        except LongHeadError:
            self._end(DroppedError("the headers of another response on the connection were too long"))
        except Exception as error:  # h2 has assertions too, and no fetch may be left waiting
            session.needs_http1 = True
            detail = f"the server does not keep to HTTP/2: {str(error)[:100]}"
            self._end(DroppedError(detail, untouched=not session.frames.started))
        finally:
            self._end(DroppedError(f"the server closed the connection without answering{session.farewell}"))

    async def _step(self) -> bool:
        """Handle what comes next. False at the end of the connection."""
        quiet = QUIET_SECONDS if self.idle is None else min(QUIET_SECONDS, self.idle.left())
        try:
            data = await self._connection.read(READ, Clock(quiet))
        except TimeoutError:
            self._probe()
            return True
        self._owed = self._pinged = False
        work = 0
        for kind, stream_id, frame in self.session.frames.split(data):
            if work >= _TURN:
                work = 0
                await asyncio.sleep(0)
            if self.finished:
                break
            self.session.receive(kind, stream_id, frame)
            work += 1 + (len(frame) >> 10)
        return bool(data)

    def _probe(self) -> None:
        """A server that is silent may be only busy, so the requests that it has are left to their timeouts."""
        if self._pinged:
            self.session.retired = True
        elif self._owed or self.session.streams:
            self._pinged = True
            self.session.ping()
