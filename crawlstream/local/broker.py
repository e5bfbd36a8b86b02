"""The single-node Apache Kafka that keeps its data in a state folder."""

import contextlib
import errno
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from crawlstream.local.node import HOST, KafkaNode, bind_error, free_ports
from crawlstream.local.process import StateLock, is_locked
from crawlstream.local.properties import single_node
from crawlstream.local.quickstart import class_archive_options, create_storage, new_id
from crawlstream.local.runtime import find_runtime
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.streams.cluster import LOCAL_CLUSTER_PREFIX

_HEAP = "2g"  # a ceiling, for the largest records; the heap starts small and grows only when it must
_START_TIMEOUT = 300.0  # after a kill, Kafka reads every unflushed segment before it is ready
_STOP_GRACE = 10.0


class LocalBroker:
    """Kafka on loopback, on `port` or a free one. `overrides` are broker properties."""

    def __init__(self, state: Path, port: int | None = None, *, overrides: Mapping[str, str] | None = None) -> None:
        if port is not None and not 0 <= port <= 65535:
            raise InputError(f"A port is a number from 1 to 65535, not {port}.")
        state = state.absolute()
        self._folder = state / "kafka"
        self._port = port or None
        self._overrides = dict(overrides or {})
        self._lock = StateLock(_lock_file(state), "a command that runs its broker")
        self._node = KafkaNode(self._folder, state / "logs" / "kafka.log", _HEAP)
        self._ready = False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        if self._port is None:
            raise RuntimeError("the broker has no port before it is launched")
        return f"{HOST}:{self._port}"

    @property
    def pid(self) -> int:
        return self._node.pid

    def alive(self) -> bool:
        return self._node.alive()

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def launch(self) -> None:
        """Start Kafka without waiting for it. Only the first run ever, which downloads, takes long."""
        if self.alive():
            raise RuntimeError("the broker is already running")
        self.stop()
        self._lock.acquire()
        try:
            self._launch()
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError):
                raise CrawlstreamError(f"Cannot start the local Kafka in {self._folder}: {error}.") from error
            raise

    def wait_ready(self, timeout: float = _START_TIMEOUT) -> None:
        """Wait until it serves clients. If it does not, nothing is left running."""
        try:
            self._node.wait_ready(timeout)
        except BaseException:
            self.stop()
            raise
        self._ready = True

    def stop(self) -> None:
        """Stop it if it runs, and free the state folder."""
        try:
            # Kafka puts off SIGTERM until it has finished starting.
            self._node.stop(_STOP_GRACE if self._ready else 0)
        finally:
            self._ready = False
            self._lock.release()

    def _launch(self) -> None:
        (self._folder / "running").unlink(missing_ok=True)
        if self._port is not None:
            _check_port(self._port)
        runtime = find_runtime()
        options = class_archive_options(runtime)
        controller, spare = free_ports(2, besides=self._port)
        self._port = self._port or spare
        self._node.configure(single_node(self._port, controller) | self._overrides)
        if not self._node.data.exists():
            create_storage(runtime, self._node.data, new_id(LOCAL_CLUSTER_PREFIX))
        self._node.launch(runtime, jvm_options=options, pass_fds=[self._lock.fileno()])
        (self._folder / "running").write_text(f"{self.address} {self.pid}\n")


def has_broker(state: Path) -> bool:
    """Whether a local broker has ever kept data in this state folder."""
    return os.path.isdir(state / "kafka" / "data")


def running_address(state: Path) -> str | None:
    """The address of this state folder's broker, if it is running or starting."""
    if is_locked(_lock_file(state)):
        with contextlib.suppress(FileNotFoundError, ValueError, ProcessLookupError):
            address, pid = (state / "kafka" / "running").read_text().split()
            with contextlib.suppress(PermissionError):  # another user's process is alive too
                os.kill(int(pid), 0)
            return address
    return None


def _lock_file(state: Path) -> Path:
    return state / "kafka.lock"


def _check_port(port: int) -> None:
    deadline = time.monotonic() + 0.5  # a killed broker lets go of its lock just before its port
    while (error := bind_error(port)) is not None:
        if error.errno != errno.EADDRINUSE:
            raise CrawlstreamError(f"Cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}.")
        if time.monotonic() >= deadline:
            raise CrawlstreamError(f"Port {port} is in use on {HOST}. Stop what listens there, or give another --port.")
        time.sleep(0.02)
