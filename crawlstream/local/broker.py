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
from crawlstream.local.runtime import find_runtime
from crawlstream.local.startup_cache import class_archive_options, create_storage, new_id
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.streams.cluster import LOCAL_CLUSTER_PREFIX

_MAX_HEAP = "2g"  # a ceiling, for the largest records; the heap starts small and grows only when it must
_START_TIMEOUT = 300.0  # after a kill, Kafka reads every unflushed segment before it is ready
_STOP_GRACE = 10.0
_PORT_RELEASE_TIMEOUT = 0.5  # a killed broker releases its lock just before its port


class LocalBroker:
    """Starts and stops the Kafka broker of the state folder `state`. Commands use it when no --brokers is given.

    It listens on loopback, on `port` or else on a free one. `overrides` replace broker properties. A lock on the state
    folder keeps a second broker from opening the same data.
    """

    def __init__(self, state: Path, port: int | None = None, *, overrides: Mapping[str, str] | None = None) -> None:
        if port is not None and not 0 <= port <= 65535:
            raise InputError(f"A port is a number from 1 to 65535, not {port}.")
        state = state.absolute()
        self._folder = state / "kafka"
        self._running_file = _running_file(state)
        self._port = port or None
        self._overrides = dict(overrides or {})
        self._lock = StateLock(_lock_file(state), "a command that runs its broker")
        self._node = KafkaNode(self._folder, state / "logs" / "kafka.log", _MAX_HEAP)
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
        """Start Kafka, and wait until it serves clients."""
        self.launch()
        self.wait_ready()

    def launch(self) -> None:
        """Start Kafka without waiting for it. This is slow only on the first run, which downloads Kafka."""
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
        """Wait until Kafka serves clients. If it fails to, it is stopped and the lock is released."""
        try:
            self._node.wait_ready(timeout)
        except BaseException:
            self.stop()
            raise
        self._ready = True

    def stop(self) -> None:
        """Stop Kafka if it is running, and release the state folder's lock."""
        try:
            # Kafka puts off SIGTERM until it has finished starting.
            self._node.stop(_STOP_GRACE if self._ready else 0)
        finally:
            self._ready = False
            self._lock.release()

    def _launch(self) -> None:
        self._running_file.unlink(missing_ok=True)
        if self._port is not None:
            _check_port(self._port)
        runtime = find_runtime()
        jvm_options = class_archive_options(runtime)
        controller_port, free_port = free_ports(2, besides=self._port)
        if self._port is None:
            self._port = free_port
        self._node.configure(single_node(self._port, controller_port) | self._overrides)
        if not self._node.data.exists():
            create_storage(runtime, self._node.data, new_id(LOCAL_CLUSTER_PREFIX))
        # Kafka inherits the lock, so the folder stays locked until Kafka is dead too.
        self._node.launch(runtime, jvm_options=jvm_options, pass_fds=[self._lock.fileno()])
        self._running_file.write_text(f"{self.address} {self.pid}\n")


def has_broker(state: Path) -> bool:
    """Whether a local broker has ever kept data in this state folder."""
    return os.path.isdir(state / "kafka" / "data")


def running_address(state: Path) -> str | None:
    """The address of this state folder's broker, if it is running or starting."""
    if not is_locked(_lock_file(state)):
        return None
    try:
        address, pid = _running_file(state).read_text().split()
        with contextlib.suppress(PermissionError):  # the process exists, and is another user's
            os.kill(int(pid), 0)
    except (FileNotFoundError, ValueError, ProcessLookupError):
        return None
    return address


def _lock_file(state: Path) -> Path:
    return state / "kafka.lock"


def _running_file(state: Path) -> Path:
    """The file that tells other commands the broker's address and process id."""
    return state / "kafka" / "running"


def _check_port(port: int) -> None:
    """Raise an error that names the cause if Kafka could not listen on this port."""
    deadline = time.monotonic() + _PORT_RELEASE_TIMEOUT
    while (error := bind_error(port)) is not None:
        if error.errno != errno.EADDRINUSE:
            raise CrawlstreamError(f"Cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}.")
        if time.monotonic() >= deadline:
            raise CrawlstreamError(f"Port {port} is in use on {HOST}. Stop what listens there, or give another --port.")
        time.sleep(0.02)
