"""Rules run in child processes, one for each thread that is extracting.

An everyday selector such as `li:nth-child(2)` takes minutes on the wrong page, inside one C call that holds the GIL.
Only a process can be stopped there. It also keeps the libraries, and their crashes, out of the worker.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys

import msgspec

from crawlstream.agents.parse.rules.orders import MARK_BYTES, Order, Outcome, receive, send

_START = "import sys; sys.path[:] = sys.argv[2:]; from crawlstream.agents.parse.rules.child import serve; serve()"
_INHERITED = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH")  # and so no secret
_PATIENCE = 120.0  # for a process that is given no CPU, and so never reaches its own limit
_REUSE_BYTES = 4 << 20  # a process that has read more keeps large buffers

_decode = msgspec.msgpack.Decoder(Outcome).decode


class EndedError(Exception):
    """The process ended without an answer. `part` is the number of the one that it had begun."""

    def __init__(self, cause: str, part: int | None) -> None:
        super().__init__(cause)
        self.part = part


class _Process:
    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        self._line.settimeout(_PATIENCE)
        # In a pipe of their own, which nobody waits on, marks do not wake this process.
        ours, marks = os.pipe()
        os.set_blocking(ours, False)
        self._marks = open(ours, "rb", buffering=0)  # noqa: SIM115
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with theirs, open(marks, "wb", buffering=0):
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(marks), *map(str, sys.path)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[marks],
                env=environment | {"OPENBLAS_NUM_THREADS": "1", "TZ": "UTC"},
                process_group=0,  # Ctrl-C is for the worker, which then finishes its pages
            )

    def run(self, order: Order) -> Outcome:
        try:
            send(self._line, order)
            answer = receive(self._line)
        except (OSError, EOFError):
            part, status = self._last_mark(), self.end()
            if status == -signal.SIGPROF:
                raise EndedError(f"it took more than {order.seconds:g} s", part) from None
            raise EndedError(f"its process ended with status {status}", part) from None
        self._last_mark()
        return _decode(answer)

    def end(self) -> int:
        self._line.close()
        self._marks.close()
        self._child.kill()
        return self._child.wait()

    def _last_mark(self) -> int | None:
        marks = self._marks.read(1 << 16)
        return int.from_bytes(marks[-MARK_BYTES:]) if marks else None


_idle: list[_Process] = []  # shared by threads: `pop` and `append` need no lock


def start() -> None:
    """Has a process ready, so that the first page need not wait for one."""
    if not _idle:
        _idle.append(_Process())


def run(order: Order) -> Outcome:
    try:
        process = _idle.pop()
    except IndexError:
        process = _Process()
    try:
        outcome = process.run(order)
    except BaseException:
        process.end()
        raise
    if len(order.body) > _REUSE_BYTES:
        process.end()
    else:
        _idle.append(process)
    return outcome


@atexit.register
def _end_all() -> None:
    while _idle:
        _idle.pop().end()


os.register_at_fork(after_in_child=_idle.clear)
