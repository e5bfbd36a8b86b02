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

from crawlstream.agents.fetch.clock import Clock
from crawlstream.agents.fetch.connection import READ, Connection

_LONGEST_FOLDER = 70  # a socket's path has at most 103 bytes
_MOST_CHATTER = 4 << 20  # sent besides a request, as answers to a server that may not be reading them


class Relay(asyncio.Protocol):
    """One connection of libcurl's, which it finds again by `path`. It cannot make a second, so it repeats nothing."""

    path: str

    def __init__(self, upstream: Connection) -> None:
        self.upstream = upstream
        self.closed = False
        self.hung_up = False  # the server has closed, and libcurl has been given all that it sent
        self.unread = b""  # for the pool: whatever comes while it is idle closes it
        self.held: bytearray | None = None
        self.on_disturbed: Callable[[Relay], None] | None = None  # set while it is idle
        self.on_change: Callable[[], object] = bool
        self.wanted = asyncio.Event()  # cleared while the reader is behind
        self._drained = asyncio.Event()
        self._allowance = 0
        self._folder = ""
        self._server: asyncio.AbstractServer | None = None
        self._transport: asyncio.Transport | None = None
        self._pump: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Raises OSError."""
        parent = tempfile.gettempdir()
        self._folder = tempfile.mkdtemp(prefix="crawlstream-", dir=parent if len(parent) <= _LONGEST_FOLDER else "/tmp")
        self.path = os.path.join(self._folder, "s")
        self._server = await asyncio.get_running_loop().create_unix_server(lambda: self, self.path)

    def begin(self, size: int, on_change: Callable[[], object]) -> None:
        """A request of about `size` bytes is to come."""
        self._allowance, self.on_change = 2 * size + _MOST_CHATTER, on_change
        self.wanted.set()

    def hold(self) -> None:
        if self.held is None:
            self.held = bytearray()

    def release(self) -> None:
        """Write what was held, now."""
        held, self.held = self.held, None
        if held:
            self.upstream.write(bytes(held))

    def listen(self) -> None:
        self.on_change = bool
        self.wanted.set()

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
            if self.on_disturbed is not None:
                self.on_disturbed(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stop_listening()
        self._transport = cast(asyncio.Transport, transport)
        self._drained.set()
        if self.closed:
            self._transport.abort()
        else:
            self._pump = asyncio.create_task(self._pass_down(self._transport))

    def data_received(self, data: bytes) -> None:
        self._allowance -= len(data)
        if self._allowance < 0:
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

    async def _pass_down(self, transport: asyncio.Transport) -> None:
        forever = Clock(inf)
        while (data := await self.upstream.read(READ, forever)) and self.on_disturbed is None:
            if transport.is_closing():
                return
            transport.write(data)
            await self._drained.wait()
            await self.wanted.wait()
        if self.on_disturbed is not None:
            self.close()
        elif not transport.is_closing():
            self.hung_up = True
            transport.write_eof()  # a full close would fail libcurl's writes before it had read the rest

    def _stop_listening(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            server.close()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = ""
