"""The pool of child processes that read pages, one for each thread that is waiting for a page.

Hostile markup, a damaged PDF or an everyday selector such as `li:nth-child(2)` can take minutes inside one C call that
holds the GIL. Only a process can be stopped there. It also keeps the libraries' crashes out of the worker.
"""

import atexit
import errno
import logging
import os
import signal
import socket
import subprocess
import sys

import msgspec

from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.request import PAGE, ReadRequest

log = logging.getLogger(__name__)

PART_NUMBER_BYTES = 4
OUT_OF_MEMORY = errno.ENOMEM  # the exit status of a child that has met its limit
_LENGTH_BYTES = 4
_CHILD_CODE = "import sys; sys.path[:] = sys.argv[2:]; from crawlstream.agents.parse.child import serve; serve()"
# The child gets no other variable of the worker's, and so no secret.
_INHERITED_VARIABLES = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH")
_WALL_TIMEOUT_SECONDS = 120.0  # for a process that is given no CPU, and so never reaches its own limit
_MAX_REUSE_BYTES = 4 << 20  # a process that has read more keeps large buffers


class Reply(msgspec.Struct, array_like=True):
    """A child's answer to a `ReadRequest`. The document comes without its body, which the worker has."""

    document: Document
    logged: list[str]  # the tracebacks of errors that were not foreseen


_decode = msgspec.msgpack.Decoder(Reply).decode


def send(connection: socket.socket, message: ReadRequest | Reply) -> None:
    """Writes MessagePack with a length prefix."""
    data = msgspec.msgpack.encode(message)
    connection.sendall(len(data).to_bytes(_LENGTH_BYTES) + data, getattr(socket, "MSG_NOSIGNAL", 0))


def receive(connection: socket.socket) -> bytearray:
    """The next message, not yet decoded. Raises EOFError if the other process has ended."""
    size = int.from_bytes(_read_exactly(connection, _LENGTH_BYTES))
    return _read_exactly(connection, size)


def _read_exactly(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return data


class ProcessEndedError(Exception):
    """The process ended without an answer. `part` is the number of the part of the work that was running."""

    def __init__(self, cause: str, part: int | None) -> None:
        super().__init__(cause)
        self.part = part


class _Process:
    """One child process, with a socket for requests and results, and a pipe that says which part is running."""

    def __init__(self) -> None:
        self._connection, child_socket = socket.socketpair()
        self._connection.settimeout(_WALL_TIMEOUT_SECONDS)
        # Progress has a pipe of its own, which nobody waits on, so that it does not wake the worker.
        progress_reader, progress = os.pipe()
        os.set_blocking(progress_reader, False)
        self._progress = open(progress_reader, "rb", buffering=0)  # noqa: SIM115
        environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        with child_socket, open(progress, "wb", buffering=0):
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD_CODE, str(progress), *map(str, sys.path)],
                stdin=child_socket.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[progress],
                env=environment | {"OPENBLAS_NUM_THREADS": "1", "TZ": "UTC"},
                process_group=0,  # Ctrl-C is for the worker, which then finishes its pages
            )

    def run(self, request: ReadRequest) -> Document:
        try:
            send(self._connection, request)
            answer = receive(self._connection)
        except (OSError, EOFError):
            part = self._last_part()
            status = self.end()
            if status == -signal.SIGPROF:
                seconds = request.page_seconds if part == PAGE else request.cpu_seconds
                raise ProcessEndedError(f"it took more than {seconds:g} s", part) from None
            if status == OUT_OF_MEMORY:
                raise ProcessEndedError("it takes too much memory", part) from None
            raise ProcessEndedError(f"its process ended with status {status}", part) from None
        self._last_part()  # empties the pipe for the next request
        reply = _decode(answer)
        for text in reply.logged:
            log.error("%s", text)
        reply.document.body = request.body
        return reply.document

    def end(self) -> int:
        self._connection.close()
        self._progress.close()
        self._child.kill()
        return self._child.wait()

    def _last_part(self) -> int | None:
        progress = self._progress.read(1 << 16)
        return int.from_bytes(progress[-PART_NUMBER_BYTES:], signed=True) if progress else None


_idle: list[_Process] = []  # shared by threads: `pop` and `append` need no lock


def start() -> None:
    """Starts a process if none is idle, so that the first page need not wait for one."""
    if not _idle:
        _idle.append(_Process())


def run(request: ReadRequest) -> Document:
    """Blocks until a child process has answered. Raises ProcessEndedError if it ends instead."""
    try:
        process = _idle.pop()
    except IndexError:
        process = _Process()
    try:
        result = process.run(request)
    except BaseException:
        process.end()
        raise
    if len(request.body) > _MAX_REUSE_BYTES:
        process.end()
    else:
        _idle.append(process)
    return result


@atexit.register
def _end_all() -> None:
    while _idle:
        _idle.pop().end()


os.register_at_fork(after_in_child=_idle.clear)
