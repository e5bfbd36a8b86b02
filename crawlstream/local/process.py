"""Child processes that never outlive their parent, and the lock that gives a state folder one user."""

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any, Self

from crawlstream.schemas.errors import CrawlstreamError

_HAS_PDEATHSIG = sys.platform == "linux"
_PR_SET_PDEATHSIG = 1

# Leaves a watcher that kills the process group when the pipe on standard input closes, then becomes the command.
_WATCHED_EXEC = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'

_LOCK_PATIENCE = 2.0

_Output = int | IO[Any] | None


def spawn(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    stdout: _Output = None,
    stderr: _Output = None,
    cwd: Path | None = None,
    pass_fds: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a child that Ctrl-C does not reach and that is killed when this process dies, however it dies."""

    def popen(command: Sequence[str | Path], stdin: int, setup: Callable[[], None] | None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=setup,
        )

    if _HAS_PDEATHSIG:
        return _spawn_with_death_signal(functools.partial(popen, argv, subprocess.DEVNULL))
    return popen(["/bin/sh", "-c", _WATCHED_EXEC, "sh", *argv], _lifeline(), None)


def _spawn_with_death_signal(popen: Callable[[Callable[[], None]], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()
    started: Future[subprocess.Popen[bytes]] = Future()

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    # The signal fires when the forking *thread* ends, so each child gets a thread that lasts as long as it does.
    def foster() -> None:
        try:
            process = popen(die_with_parent)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=foster, name="child-process", daemon=True).start()
    return started.result()


@functools.cache
def _lifeline() -> int:
    """The reading end of a pipe whose other end closes only when this process dies."""
    return os.pipe()[0]


def stop_process(process: subprocess.Popen[bytes], grace: float) -> None:
    """Send SIGTERM, then SIGKILL after `grace` seconds or a Ctrl-C. The process is gone on return."""
    try:
        process.terminate()
        process.send_signal(signal.SIGCONT)  # a stopped process cannot act on SIGTERM
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    finally:
        process.kill()
        process.wait()


class StateLock:
    """An exclusive lock on the file `path`, which guards the folder that holds it.

    `what` names the holder in messages, as in "a worker". The kernel drops the lock with its holder, so none is stale.
    """

    def __init__(self, path: Path, what: str) -> None:
        self._path = path
        self._what = what
        self._fd: int | None = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self, patience: float = _LOCK_PATIENCE) -> None:
        """Take the lock, waiting `patience` seconds for a holder that was killed and is still dying."""
        folder = self._path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.ExitStack() as on_failure:
                fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
                on_failure.callback(os.close, fd)
                deadline = time.monotonic() + patience
                while not _try_lock(fd, fcntl.LOCK_EX):
                    if time.monotonic() >= deadline:
                        holder = os.pread(fd, 200, 0).decode(errors="replace").strip() or "another process"
                        raise CrawlstreamError(
                            f"The state folder {folder} is in use by {holder}. Stop that, or give another --state."
                        )
                    time.sleep(0.02)
                os.ftruncate(fd, 0)
                os.write(fd, f"{self._what} (pid {os.getpid()})\n".encode())
                on_failure.pop_all()
        except OSError as error:
            cause = os.strerror(errno.ENOTDIR) if isinstance(error, FileExistsError) else error.strerror
            raise CrawlstreamError(f"Cannot use the state folder {folder}: {cause}.") from error
        self._fd = fd

    def release(self) -> None:
        if self._fd is not None:
            fcntl.flock(self._fd, fcntl.LOCK_UN)  # closing is not enough if a child shares the descriptor
            os.close(self._fd)
            self._fd = None

    def fileno(self) -> int:
        """The descriptor. A child that inherits it keeps the lock held until it too is dead."""
        if self._fd is None:
            raise ValueError("the lock is not held")
        return self._fd


def is_locked(path: Path) -> bool:
    """Whether a `StateLock` on this file is held now, by any process."""
    try:
        with path.open("rb") as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
