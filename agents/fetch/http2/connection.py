"""The I/O of one HTTP/2 connection: the task that reads it, and the requests that wait for a free stream."""

import asyncio
import logging
import ssl
from collections import deque
from collections.abc import Callable
from contextvars import Context

from h2.exceptions import H2Error
from hpack import HPACKError
from hyperframe.exceptions import HyperframeError

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.http2.frames import LongHeadError, ProtocolViolationError
from crawlstream.agents.fetch.http2.session import Http2Session, LargeWindowQuota
from crawlstream.agents.fetch.http2.stream import RequestDroppedError, Stream
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection
from crawlstream.agents.fetch.network.pool import IDLE_SECONDS
from crawlstream.agents.fetch.network.tls import tls_failure
from crawlstream.schemas.http import FetchError, Request

log = logging.getLogger(__name__)

QUIET_SECONDS = 5.0  # of silence, before a PING and again before giving up on it

_WORK_PER_YIELD = 64  # frames, or KiB of frames, between yields to the event loop
_PROTOCOL_ERRORS = (ProtocolViolationError, H2Error, HPACKError, HyperframeError)


class Http2Connection:
    """Joins a Connection to an Http2Session.

    For each request, the Http2Client calls `acquire_slot`, perhaps `send`, and then `release_slot`. `on_change` is
    called when the connection becomes idle, begins to drain, or closes.
    """

    def __init__(
        self, connection: Connection, large_windows: LargeWindowQuota, on_change: Callable[["Http2Connection"], None]
    ) -> None:
        self.address = connection.address
        self.session = Http2Session(large_windows)
        self.idle_deadline: Deadline | None = None  # set while no request uses the connection
        self.finished = False
        self._connection = connection
        self._on_change = on_change
        self._slots = 0  # requests that have a stream, or the right to open one
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._awaiting_reply = False  # nothing has come since the last request
        self._pinged = False
        self._flush()
        # The task gets an empty context, or it would keep alive that of the fetch that happened to dial.
        self._reader = asyncio.create_task(self._read_loop(), context=Context())

    @property
    def usable(self) -> bool:
        return not self.session.draining and not self._connection.closed

    @property
    def has_room(self) -> bool:
        """Whether a stream can be opened now. A slot is no promise, since a server can lower its limit at any time."""
        return self.usable and len(self.session.streams) < self.session.limit

    async def acquire_slot(self, deadline: Deadline) -> None:
        """Waits until a stream is free, or the connection is no longer usable. Raises FetchError."""
        self.idle_deadline = None
        session = self.session
        if not self._waiters and self._slots < session.limit:
            self._slots += 1
            return
        slot = asyncio.get_running_loop().create_future()
        self._waiters.append(slot)
        try:
            self._update_state()
            while not slot.done():
                left = deadline.remaining()
                if left <= 0:
                    self.drain()
                    raise FetchError("timeout", f"the server took no request in {deadline.timeout:g} s", True)
                await asyncio.wait([slot], timeout=left)
                if session.frames.started and session.limit:  # the wait was for our own requests, so it is excluded
                    deadline.expires_at += left - deadline.remaining()
        except BaseException:
            if slot.done():
                self._slots -= 1
            else:
                self._waiters.remove(slot)
            self._update_state()
            raise

    def send(self, request: Request) -> Stream:
        """Writes the request at once. `has_room` must be true."""
        stream = self.session.open(request, self._refill)
        self._awaiting_reply = True
        self._flush()
        return stream

    def release_slot(self, stream: Stream | None) -> None:
        self._slots -= 1
        if stream is not None:
            self.session.release(stream)
            if stream.timed_out:  # the connection may be dead
                self.session.draining = True
            self._flush()
        self._update_state()

    def drain(self) -> None:
        """Take no more requests, and close after the last."""
        self.session.draining = True
        self._update_state()

    def close(self) -> None:
        self._shut_down(RequestDroppedError("the connection was closed"))

    def tls_failure(self) -> FetchError | None:
        """The server's TLS refusal, if that ended the connection. In TLS 1.3 it comes after our handshake is done."""
        error = self._connection.error
        return tls_failure(error) if isinstance(error, ssl.SSLError) and not self.session.frames.started else None

    def _refill(self, stream: Stream) -> None:
        if not stream.ended and self.session.refill(stream):
            self._flush()

    def _flush(self) -> None:
        if not self._connection.closed and (data := self.session.outgoing()):
            self._connection.write(data)

    def _update_state(self) -> None:
        """Gives free slots to waiters, closes a drained connection, and tells the client of a change."""
        usable = self.usable
        while self._waiters and (not usable or self._slots < self.session.limit):
            self._slots += 1
            self._waiters.popleft().set_result(None)
        unused = not self._slots and not self._waiters
        if unused and not usable and not self.finished:
            self.close()
        elif not usable:
            self._on_change(self)
        elif unused and self.idle_deadline is None:
            self.idle_deadline = Deadline(IDLE_SECONDS)
            self._on_change(self)

    def _shut_down(self, error: Exception) -> None:
        if not self.finished:
            self.finished = True
            self.session.close(error)
            self._flush()
            self._connection.close()
            self._update_state()

    async def _read_loop(self) -> None:
        session = self.session
        try:
            while not self.finished and await self._read_frames():
                self._flush()
                self._update_state()
                if self.idle_deadline is not None and self.idle_deadline.remaining() <= 0:
                    break
        except LongHeadError:
            self._shut_down(RequestDroppedError("the headers of another response on the connection were too long"))
        except Exception as error:  # h2 has assertions too, and no fetch may be left waiting
            if not isinstance(error, _PROTOCOL_ERRORS):
                log.exception("The HTTP/2 connection to %s failed in a way that is not foreseen", self.address)
            session.needs_http1 = True
            detail = f"the server does not keep to HTTP/2: {str(error)[:100]}"
            self._shut_down(RequestDroppedError(detail, unprocessed=not session.frames.started))
        finally:
            self._shut_down(
                RequestDroppedError(f"the server closed the connection without answering{session.goaway_reason}")
            )

    async def _read_frames(self) -> bool:
        """Handles the next bytes from the server. Returns False at the end of the connection."""
        quiet = QUIET_SECONDS if self.idle_deadline is None else min(QUIET_SECONDS, self.idle_deadline.remaining())
        try:
            data = await self._connection.read(READ_SIZE, Deadline(quiet))
        except TimeoutError:
            self._on_silence()
            return True
        self._awaiting_reply = False
        self._pinged = False
        work = 0
        for kind, stream_id, frame in self.session.frames.split(data):
            if work >= _WORK_PER_YIELD:
                work = 0
                await asyncio.sleep(0)
            if self.finished:
                break
            self.session.receive(kind, stream_id, frame)
            work += 1 + (len(frame) >> 10)
        return bool(data)

    def _on_silence(self) -> None:
        """Sends a PING, and drains if that is ignored. The server may only be busy, so open requests go on waiting."""
        if self._pinged:
            self.session.draining = True
        elif self._awaiting_reply or self.session.streams:
            self._pinged = True
            self.session.ping()
