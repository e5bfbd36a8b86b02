"""The single-node Apache Kafka that keeps its data in a state folder."""

import base64
import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from crawlstream.local.cache import cached
from crawlstream.local.node import HOST, KafkaNode, bind_error, free_ports
from crawlstream.local.process import StateLock, is_locked
from crawlstream.local.runtime import KAFKA_VERSION, Runtime, find_runtime
from crawlstream.schemas.errors import CrawlstreamError, InputError

LOCAL_CLUSTER_PREFIX = "crawlstream"

_MAX_RECORD = 256 * 2**20
_HEAP = "2g"  # a ceiling, for the largest records; the heap starts small and grows only when it must
_START_TIMEOUT = 300.0  # after a kill, Kafka reads every unflushed segment before it is ready
_STOP_GRACE = 10.0

_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "num.network.threads": "2",
    "num.io.threads": "4",
    "background.threads": "2",
    # After a kill, the new process may not register until the old one's session has run out.
    "broker.session.timeout.ms": "2000",
    "broker.heartbeat.interval.ms": "500",
    "message.max.bytes": str(_MAX_RECORD + 2**20),
    "socket.request.max.bytes": str(_MAX_RECORD + 2**24),
    "log.retention.ms": "-1",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "offsets.retention.minutes": str(100 * 365 * 24 * 60),
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "3000",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
}


class LocalBroker:
    """Kafka on loopback, on `port` or a free one. `overrides` are broker properties."""

    def __init__(self, state: Path, port: int | None = None, *, overrides: Mapping[str, str] | None = None) -> None:
        if port is not None and not 0 <= port <= 65535:
            raise InputError(f"A port is a number from 1 to 65535, not {port}.")
        state = state.absolute()
        self._folder = state / "kafka"
        self._port = port or None
        self._overrides = dict(overrides or {})
        self._lock = StateLock(_lock_file(state), "a local Kafka broker's command")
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
        controller, spare = free_ports(2, besides=self._port)
        self._port = self._port or spare
        self._node.configure(_properties(self._port, controller) | self._overrides)
        if not self._node.data.exists():
            _create_storage(runtime, self._node.data)
        self._node.launch(runtime, pass_fds=[self._lock.fileno()])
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


def _properties(port: int, controller_port: int) -> dict[str, str]:
    return _PROPERTIES | {
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port}",
        # A static quorum stores no address, so each run is free to take other ports.
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
    }


def _check_port(port: int) -> None:
    deadline = time.monotonic() + 0.5  # a killed broker lets go of its lock just before its port
    while (error := bind_error(port)) is not None:
        if error.errno != errno.EADDRINUSE:
            raise CrawlstreamError(f"Cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}.")
        if time.monotonic() >= deadline:
            raise CrawlstreamError(f"Port {port} is in use on {HOST}. Stop what listens there, or give another --port.")
        time.sleep(0.02)


def _create_storage(runtime: Runtime, data: Path) -> None:
    """Copy storage that Kafka formatted once, which spares each new folder a JVM, and give it its own identity."""

    def format_storage(folder: Path) -> None:
        node = KafkaNode(folder, folder / "format.log", "256m")
        node.configure(_properties(9092, 9093))
        node.format(runtime, _new_id())

    draft = data.with_name("data.new")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(cached(f"kafka-{KAFKA_VERSION}-storage", format_storage) / "data", draft)
    identity = f"version=1\nnode.id=1\ncluster.id={_new_id(LOCAL_CLUSTER_PREFIX)}\ndirectory.id={_new_id()}\n"
    (draft / "meta.properties").write_text(identity)
    draft.rename(data)


def _new_id(prefix: str = "c") -> str:
    """A UUID as Kafka spells it. It must not start with a dash."""
    return prefix + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[len(prefix) : 22]
