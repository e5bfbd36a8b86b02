"""One socket. It reads only as far as it is asked, so what a response is not yet allowed stays in the kernel."""

import asyncio
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import cast

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.tls import Session

READ = 64 << 10


class Connection(asyncio.BufferedProtocol):
    """A stream of plain bytes. `scratch` is READ bytes that all the connections of a loop share."""

    _transport: asyncio.Transport

    def __init__(self, address: str, scratch: memoryview) -> None:
        self.address = address
        self.closed = False
        self.error: Exception | None = None  # why, unless it closed in good order
        self.on_disturbed: Callable[[Connection], None] | None = None  # set while it is idle
        self.protocol: str | None = None  # as chosen in the TLS handshake: "h2", "http/1.1" or none
        self.unread = b""
        self._scratch = scratch
        self._loop = asyncio.get_running_loop()
        self._tls: Session | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf
        self._room = READ
        self._paused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise older uvloops hold a write until the end of the loop's turn, well after the gate let it pass.
        self._transport.set_write_buffer_limits(0)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._scratch if self._room >= READ else self._scratch[: max(self._room, 1)]

    def buffer_updated(self, nbytes: int) -> None:
        tls = self._tls
        if tls is None:
            data = self._scratch[:nbytes].tobytes()
        else:
            data = tls.decrypt(self._scratch[:nbytes])
            if tls.outgoing.pending:
                self._transport.write(tls.outgoing.read())
            if tls.ended:
                self.close(tls.error)
        self.unread += data
        self._room -= nbytes
        if self._room <= 0:
            self.pause()
        if self._waiter is not None:
            self._wake()
        elif self.on_disturbed is not None and (data or self._paused):
            self.close()

    def eof_received(self) -> None:
        self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close(exc)

    def close(self, error: Exception | None = None) -> None:
        """Close at once. What has been received can still be read."""
        if not self.closed:
            self.closed, self.error = True, error
            self._tls = None
            self._transport.abort()
            self._set_timer(inf)
            self._wake()
            if self.on_disturbed is not None:
                self.on_disturbed(self)

    def pause(self) -> None:
        """Take nothing from the socket until the next `read`."""
        if not self._paused and not self.closed:
            self._paused = True
            self._transport.pause_reading()

    def listen(self, size: int = READ) -> None:
        """Take up to `size` bytes from the socket."""
        self._room = size
        if self._paused and not self.closed:
            self._paused = False
            self._transport.resume_reading()

    async def start_tls(self, tls: Session, clock: Clock) -> bool:
        """Shake hands. False if the connection closed first. Raises TimeoutError."""
        if self.closed or self.unread or tls.ended:
            self.close(tls.error)
            return False
        self._tls = tls
        self._transport.write(tls.outgoing.read())
        while not tls.established and not self.closed:
            self.listen()
            await self._wait(clock)
        self.listen()
        self.protocol = tls.protocol
        return tls.established

    def write(self, data: bytes) -> None:
        """Send now, on a connection that is not closed."""
        tls = self._tls
        if tls is not None:
            data = tls.encrypt(data)
            if tls.ended:
                self.close(tls.error)
                return
        self._transport.write(data)

    async def read(self, size: int, clock: Clock) -> bytes:
        """About `size` bytes at most, or none at the end. Raises TimeoutError."""
        while not self.unread and not self.closed:
            self.listen(size)
            await self._wait(clock)
        data, self.unread = self.unread, b""
        return data

    def _wait(self, clock: Clock) -> asyncio.Future[None]:
        deadline = clock.deadline
        if deadline <= monotonic():
            raise TimeoutError
        # One timer serves request after request: it is moved only when it would come too late.
        if deadline < self._timer_due:
            self._set_timer(deadline)
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.cancelled():
            waiter.set_result(None)

    def _set_timer(self, due: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_due = due
        self._timer = None if due == inf else self._loop.call_later(due - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._set_timer(inf)
        self._wake()  # its next `_wait` times out, or sets the timer again
