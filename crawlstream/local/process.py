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

# For systems with no PR_SET_PDEATHSIG. This shell script starts a watcher, which kills the process group when the pipe
# on standard input closes, and then replaces itself with the command.
_WATCHED_EXEC = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LOCK_TIMEOUT = 2.0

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
    """Start a child that Ctrl-C does not reach and that is killed when this process dies, however it dies.

    The child can be stopped by SIGINT and SIGTERM, even if this process ignores them.
    """

    def popen(command: Sequence[str | Path], stdin: int, setup: Callable[[], None]) -> subprocess.Popen[bytes]:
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
    return popen(["/bin/sh", "-c", _WATCHED_EXEC, "sh", *argv], _parent_pipe(), _reset_stop_signals)


def _reset_stop_signals() -> None:
    """Runs in the child. An ignored signal is inherited, and a shell ignores SIGINT in what it runs with `&`."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def _spawn_with_death_signal(popen: Callable[[Callable[[], None]], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Call `popen` with a setup function that has Linux kill the child when this process dies."""
    prctl = ctypes.CDLL(None).prctl
    parent_pid = os.getpid()
    started: Future[subprocess.Popen[bytes]] = Future()

    def set_up_child() -> None:
        _reset_stop_signals()
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent_pid:  # the parent died before the call
            os._exit(1)

    # The signal fires when the forking *thread* ends, so each child gets a thread that lasts as long as it does.
    def start_and_wait() -> None:
        try:
            process = popen(set_up_child)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=start_and_wait, name="child-process", daemon=True).start()
    return started.result()


@functools.cache
def _parent_pipe() -> int:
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
    """An exclusive lock on the file `path`, with which a broker, a worker or a crawl claims its part of a state folder.

    `holder` describes this process to one that finds the lock taken, as in "a worker". The kernel releases the lock
    when its holder dies, so a lock is never stale.
    """

    def __init__(self, path: Path, holder: str) -> None:
        self._path = path
        self._holder = holder
        self._fd: int | None = None

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self, timeout: float = _LOCK_TIMEOUT) -> None:
        """Take the lock, waiting `timeout` seconds for a holder that was killed and is still dying."""
        folder = self._path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.ExitStack() as on_failure:
                fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
                on_failure.callback(os.close, fd)
                self._wait_for_lock(fd, timeout)
                os.ftruncate(fd, 0)
                os.write(fd, f"{self._holder} (pid {os.getpid()})\n".encode())
                on_failure.pop_all()
        except OSError as error:
            # mkdir says "File exists" when a file stands where the folder should be.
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

    def _wait_for_lock(self, fd: int, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not _try_lock(fd, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                holder = os.pread(fd, 200, 0).decode(errors="replace").strip() or "another process"
                raise CrawlstreamError(
                    f"The state folder {self._path.parent} is in use by {holder}. Stop that, or give another --state."
                )
            time.sleep(0.02)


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
