"""Opens TCP connections, and tells a server's failure from a shortage on this machine."""

import asyncio
import errno
import os
import resource
import socket
from collections.abc import Sequence
from contextlib import suppress

from crawlstream.agents.fetch.network.guard import Address
from crawlstream.schemas.http import FetchError

NEXT_ADDRESS_SECONDS = 0.25  # RFC 8305

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRINUSE, errno.EAGAIN)


class ShortageError(Exception):
    """This machine has no file descriptor or local port to spare."""


def raise_file_limit() -> int:
    """Raise the limit on open files as far as it goes, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return 1 << 20
    # macOS calls the hard limit infinite, and refuses anything over a limit of its own.
    candidates = (1 << 20, 1 << 16, 10240) if hard == resource.RLIM_INFINITY else (hard,)
    for wanted in candidates:
        if wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return soft


def require_spare_files(count: int) -> None:
    """Raises ShortageError unless `count` file descriptors are free.

    It is called before a library that would fail for lack of them without saying why.
    """
    spares = []
    try:
        for _ in range(count):
            spares.append(socket.socket(type=socket.SOCK_DGRAM))
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise ShortageError from error
    finally:
        for spare in spares:
            spare.close()


async def connect_any(addresses: Sequence[Address], port: int) -> tuple[socket.socket, Address]:
    """Connects to the first address that answers (Happy Eyeballs).

    Each address has a head start on the next, unless it fails sooner. asyncio's own Happy Eyeballs takes only a name,
    which it would resolve again.
    """
    loop = asyncio.get_running_loop()
    untried = list(reversed(addresses))
    connecting: dict[socket.socket, Address] = {}
    finished: asyncio.Queue[socket.socket | None] = asyncio.Queue()
    failures: dict[Address, int] = {}
    timer = None

    def on_writable(sock: socket.socket) -> None:
        loop.remove_writer(sock.fileno())
        finished.put_nowait(sock)

    try:
        while untried or connecting:
            if untried:
                address = untried.pop()
                try:
                    started = _start_connecting(address, port)
                except OSError as error:
                    failures[address] = error.errno or errno.EIO
                    continue
                connecting[started] = address
                loop.add_writer(started.fileno(), on_writable, started)
            if untried:
                timer = loop.call_later(NEXT_ADDRESS_SECONDS, finished.put_nowait, None)
            sock = await finished.get()
            if timer is not None:
                timer.cancel()
            if sock is not None:
                code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                address = connecting.pop(sock)
                if not code:
                    return sock, address
                failures[address] = code
                sock.close()
    finally:
        if timer is not None:
            timer.cancel()
        for unused in connecting:
            loop.remove_writer(unused.fileno())
            unused.close()
    if any(_is_shortage(code, address, port) for address, code in failures.items()):
        raise ShortageError
    first = addresses[0]
    raise FetchError("connect_error", f"{os.strerror(failures[first]).lower()} ({first} port {port})", True)


def _family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


def _start_connecting(address: Address, port: int) -> socket.socket:
    sock = socket.socket(_family(address), socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        sock.setblocking(False)
        sock.connect((str(address), port))
    except BlockingIOError as error:
        if error.errno != errno.EINPROGRESS:
            sock.close()
            raise
    except OSError:
        sock.close()
        raise
    return sock


def _is_shortage(code: int, address: Address, port: int) -> bool:
    if code != errno.EADDRNOTAVAIL:
        return code in _SHORTAGES
    # No port is free, or else this machine has no address of that family. Connecting for UDP tells, and sends nothing.
    try:
        with socket.socket(_family(address), socket.SOCK_DGRAM) as probe:
            probe.connect((str(address), port))
    except OSError as error:
        return error.errno in _SHORTAGES
    return port != 0
