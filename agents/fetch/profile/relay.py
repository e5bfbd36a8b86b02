"""Carries libcurl's bytes over a connection of ours.

libcurl is given only a Unix socket, so the address guard and the proxies are the same as for any request. And the
request can be held back here, after the handshake, until its gate opens: libcurl has no way to wait at that point.
"""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable
from math import inf
from typing import cast

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.network.connection import READ_SIZE, Connection

_LONGEST_FOLDER = 70  # a socket's path has at most 103 bytes
_MAX_EXTRA_BYTES = 4 << 20  # that libcurl may send besides the request, to a server that may not be reading


def _ignore() -> None:
    pass


class Relay(asyncio.Protocol):
    """Copies bytes between one connection of libcurl's and `upstream`, our connection to the server.

    libcurl finds its connection again by the socket's `path`. The socket accepts only once, so libcurl cannot repeat a
    request by itself.
    """

    path: str

    def __init__(self, upstream: Connection) -> None:
        self.upstream = upstream
        self.closed = False
        self.upstream_ended = False  # the server has closed, and libcurl has been given all that it sent
        self.unread = b""  # the pool looks at this; it stays empty, since data closes an idle relay
        self.held: bytearray | None = None  # the request, while it waits at the gate
        self.on_idle_close: Callable[[Relay], None] | None = None  # set while it is idle
        self.on_change: Callable[[], object] = _ignore
        self.reader_ready = asyncio.Event()  # cleared while the reader is behind
        self._drained = asyncio.Event()
        self._upload_quota = 0
        self._folder = ""
        self._server: asyncio.AbstractServer | None = None
        self._transport: asyncio.Transport | None = None
        self._pump: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Starts listening on a Unix socket in a new temporary folder. Raises OSError."""
        parent = tempfile.gettempdir()
        self._folder = tempfile.mkdtemp(prefix="crawlstream-", dir=parent if len(parent) <= _LONGEST_FOLDER else "/tmp")
        self.path = os.path.join(self._folder, "s")
        self._server = await asyncio.get_running_loop().create_unix_server(lambda: self, self.path)

    def begin(self, size: int, on_change: Callable[[], object]) -> None:
        """Prepares for a request of about `size` bytes."""
        self._upload_quota = 2 * size + _MAX_EXTRA_BYTES
        self.on_change = on_change
        self.reader_ready.set()

    def hold(self) -> None:
        """Keeps what libcurl writes from now on, until `release`."""
        if self.held is None:
            self.held = bytearray()

    def release(self) -> None:
        """Write what was held, now."""
        held = self.held
        self.held = None
        if held:
            self.upstream.write(bytes(held))

    def listen(self) -> None:
        self.on_change = _ignore
        self.reader_ready.set()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._stop_listening()
            self.upstream.close()
            if self._transport is not None:
                self._transport.abort()
            if self._pump is not None:
                self._pump.cancel()
            self.on_change()
            if self.on_idle_close is not None:
                self.on_idle_close(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stop_listening()
        self._transport = cast(asyncio.Transport, transport)
        self._drained.set()
        if self.closed:
            self._transport.abort()
        else:
            self._pump = asyncio.create_task(self._copy_to_curl(self._transport))

    def data_received(self, data: bytes) -> None:
        self._upload_quota -= len(data)
        if self._upload_quota < 0:
            self.close()
        elif self.held is not None:
            self.held += data
            self.on_change()
        elif not self.upstream.closed:
            self.upstream.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close()

    def pause_writing(self) -> None:
        self._drained.clear()

    def resume_writing(self) -> None:
        self._drained.set()

    async def _copy_to_curl(self, transport: asyncio.Transport) -> None:
        forever = Deadline(inf)
        while True:
            data = await self.upstream.read(READ_SIZE, forever)
            if not data or self.on_idle_close is not None:  # an idle connection should receive nothing
                break
            if transport.is_closing():
                return
            transport.write(data)
            await self._drained.wait()
            await self.reader_ready.wait()
        if self.on_idle_close is not None:
            self.close()
        elif not transport.is_closing():
            self.upstream_ended = True
            transport.write_eof()  # a full close would fail libcurl's writes before it had read the rest

    def _stop_listening(self) -> None:
        server = self._server
        self._server = None
        if server is not None:
            server.close()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = ""
