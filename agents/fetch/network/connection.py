"""One TCP connection, with optional TLS.

It reads from the socket only as much as it is asked for. So a body that is waiting for memory stays in the kernel's
buffers, and TCP slows its server down.
"""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import cast

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.tls import TlsSession

READ_SIZE = 64 << 10


class Connection(asyncio.BufferedProtocol):
    """An asyncio protocol that offers `read` and `write` of plain bytes. The Dialer makes it.

    `read_buffer` is READ_SIZE bytes that all the connections of an event loop share.
    """

    _transport: asyncio.Transport

    def __init__(self, address: str, read_buffer: memoryview) -> None:
        self.address = address
        self.closed = False
        self.error: Exception | None = None  # why it closed, unless that was normal
        self.on_idle_close: Callable[[Connection], None] | None = None  # set by the pool while it is idle
        self.protocol: str | None = None  # as chosen in the TLS handshake: "h2", "http/1.1" or none
        self.unread = b""  # received and decrypted, but not yet read
        self._read_buffer = read_buffer
        self._loop = asyncio.get_running_loop()
        self._tls: TlsSession | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf
        self._read_quota = READ_SIZE  # bytes that may still be taken from the socket
        self._paused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise older uvloops hold a write until the end of the loop's turn, well after the gate let it pass.
        self._transport.set_write_buffer_limits(0)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._read_buffer if self._read_quota >= READ_SIZE else self._read_buffer[: max(self._read_quota, 1)]

    def buffer_updated(self, nbytes: int) -> None:
        tls = self._tls
        if tls is None:
            data = self._read_buffer[:nbytes].tobytes()
        else:
            data = tls.decrypt(self._read_buffer[:nbytes])
            if tls.outgoing.pending:
                self._transport.write(tls.outgoing.read())
            if tls.ended:
                self.close(tls.error)
        self.unread += data
        self._read_quota -= nbytes
        if self._read_quota <= 0:
            self.pause()
        if self._waiter is not None:
            self._wake()
        elif self.on_idle_close is not None and (data or self._paused):
            self.close()

    def eof_received(self) -> None:
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close(exc)

    def close(self, error: Exception | None = None) -> None:
        """Close at once. What has been received can still be read."""
        if not self.closed:
            self.closed = True
            self.error = error
            self._tls = None
            self._transport.abort()
            self._set_timer(inf)
            self._wake()
            if self.on_idle_close is not None:
                self.on_idle_close(self)

    def pause(self) -> None:
        """Take nothing from the socket until the next `read`."""
        if not self._paused and not self.closed:
            self._paused = True
            self._transport.pause_reading()

    def listen(self, size: int = READ_SIZE) -> None:
        """Resumes reading, for up to `size` more bytes from the socket."""
        self._read_quota = size
        if self._paused and not self.closed:
            self._paused = False
            self._transport.resume_reading()

    async def start_tls(self, tls: TlsSession, deadline: Deadline) -> bool:
        """Does the TLS handshake. Returns False if the connection closed first. Raises TimeoutError."""
        if self.closed or self.unread or tls.ended:
            self.close(tls.error)
            return False
        self._tls = tls
        self._transport.write(tls.outgoing.read())
        while not tls.established and not self.closed:
            self.listen()
            await self._wait(deadline)
        self.listen()
        self.protocol = tls.protocol
        return tls.established

    def write(self, data: bytes) -> None:
        """Writes `data` at once. The connection must not be closed."""
        tls = self._tls
        if tls is not None:
            data = tls.encrypt(data)
            if tls.ended:
                self.close(tls.error)
                return
        self._transport.write(data)

    async def read(self, size: int, deadline: Deadline) -> bytes:
        """Returns at most about `size` bytes, or no bytes once the connection has closed. Raises TimeoutError."""
        while not self.unread and not self.closed:
            self.listen(size)
            await self._wait(deadline)
        data = self.unread
        self.unread = b""
        return data

    def _wait(self, deadline: Deadline) -> asyncio.Future[None]:
        expires_at = deadline.expires_at
        if expires_at <= monotonic():
            raise TimeoutError
        # One timer serves request after request: it is moved only when it would come too late.
        if expires_at < self._timer_due:
            self._set_timer(expires_at)
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        waiter = self._waiter
        self._waiter = None
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(None)

    def _set_timer(self, due: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_due = due
        self._timer = None if due == inf else self._loop.call_later(due - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._set_timer(inf)
        self._wake()  # the reader's next `_wait` times out, or sets the timer again
