"""One Apache Kafka process: its properties file, its JVM and its log."""

import random
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from crawlstream.local.process import spawn, stop_process
from crawlstream.local.runtime import Runtime, java_environment
from crawlstream.schemas.errors import CrawlstreamError

HOST = "127.0.0.1"

_JVM_OPTIONS = (
    "-Xms192m",
    "-Xmn96m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-XX:+DisableAttachMechanism",
    "-Djava.net.preferIPv4Stack=true",
    "-Djava.io.tmpdir=tmp",  # the codecs unpack their native libraries there, and a kill leaves them behind
    "-Djdk.nio.maxCachedBufferSize=4194304",  # or each thread keeps a buffer as large as its largest record
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showThreadName=false",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
)
_READY_LINE = b"Kafka Server started"
_MAX_LOG_BYTES = 10 * 2**20
_JAVA_EXCEPTION = re.compile(
    r"^(?:Caused by: |Exception in thread \S+ )?(?:\w+\.)+\w+(?:Exception|Error): (.+)", re.MULTILINE
)


class KafkaNode:
    """Configures, launches and stops one Kafka process. `LocalBroker` has one, and a test cluster has several.

    Kafka runs in `folder`, keeps its data in `folder/data`, and appends its output to `log`. `max_heap` is a size as
    Java's -Xmx takes it, such as "2g".
    """

    def __init__(self, folder: Path, log: Path, max_heap: str) -> None:
        self.data = folder / "data"
        self._folder = folder
        self._log = log
        self._max_heap = max_heap
        self._log_start = 0  # where the output of the latest process begins
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        return self._launched().pid

    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def configure(self, properties: Mapping[str, str]) -> None:
        """Write the properties file that `format` and `launch` use."""
        self._folder.mkdir(parents=True, exist_ok=True)
        # A relative path, because Kafka would split an absolute one at any comma in it.
        entries = {**properties, "log.dirs": self.data.name}
        text = "".join(f"{name}={_escape(value)}\n" for name, value in entries.items())
        (self._folder / "server.properties").write_text(text, encoding="ascii")

    def format(self, runtime: Runtime, cluster_id: str, *options: str) -> None:
        """Create the data folder with Kafka's own storage tool."""
        arguments = ["format", "--config", "server.properties", "--cluster-id", cluster_id, *options]
        try:
            status = self._spawn(runtime, ["kafka.tools.StorageTool", *arguments]).wait()
        finally:
            self.kill()
        if status != 0:
            raise self._failure("could not format its storage")

    def launch(self, runtime: Runtime, *, jvm_options: Sequence[str] = (), pass_fds: Sequence[int] = ()) -> None:
        """Start the server and return at once."""
        self._spawn(runtime, [*jvm_options, "kafka.Kafka", "server.properties"], pass_fds)

    def wait_ready(self, timeout: float) -> None:
        """Wait until the log says that Kafka serves clients. An open port would not do: it might be another's."""
        process = self._launched()
        deadline = time.monotonic() + timeout
        while process.poll() is None:
            if _READY_LINE in self._output():
                return
            if time.monotonic() >= deadline:
                raise CrawlstreamError(f"The local Kafka was not ready after {timeout:g} s. Its log is {self._log}.")
            time.sleep(0.02)
        raise self._failure("stopped while starting")

    def stop(self, grace: float) -> None:
        """Ask Kafka to stop, and kill it after `grace` seconds."""
        if self._process is not None:
            stop_process(self._process, grace)

    @property
    def exit_status(self) -> int | None:
        return self._launched().poll()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def _spawn(
        self, runtime: Runtime, arguments: Sequence[str], pass_fds: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        """Start Java with Kafka's class path and these arguments."""
        shutil.rmtree(self._folder / "tmp", ignore_errors=True)
        (self._folder / "tmp").mkdir()
        self._log.parent.mkdir(parents=True, exist_ok=True)
        if self._log.exists() and self._log.stat().st_size > _MAX_LOG_BYTES:
            self._log.replace(f"{self._log}.1")
        command = [str(runtime.java), f"-Xmx{self._max_heap}", *_JVM_OPTIONS, "-cp", runtime.classpath, *arguments]
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            self._process = spawn(
                command, env=java_environment(), stdout=log, stderr=log, cwd=self._folder, pass_fds=pass_fds
            )
        return self._process

    def _launched(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError("Kafka has not been launched")
        return self._process

    def _output(self) -> bytes:
        """What the latest process has written to the log."""
        try:
            with self._log.open("rb") as log:
                log.seek(self._log_start)
                return log.read()
        except FileNotFoundError:
            return b""

    def _failure(self, what: str) -> CrawlstreamError:
        """The error for a process that has ended, with the likeliest cause from its log."""
        status = self._launched().returncode
        output = self._output().decode(errors="replace").strip()
        if status < 0:
            cause = f"it was killed by signal {-status}"
        elif messages := _JAVA_EXCEPTION.findall(output):
            cause = messages[-1]
        else:
            cause = "; ".join(output.splitlines()[-3:]) or f"exit status {status}"
        return CrawlstreamError(f"The local Kafka {what}: {cause.strip().rstrip('.')}. Its log is {self._log}.")


def _escape(value: str) -> str:
    """Escape a value for a Java properties file, which spells all but printable ASCII as UTF-16 code units."""
    code_units = memoryview(value.encode("utf-16")).cast("H")[1:]  # the first is the byte order mark
    escaped = []
    for unit in code_units:
        is_plain = 32 <= unit < 127 and unit != ord("\\")
        escaped.append(chr(unit) if is_plain else f"\\u{unit:04x}")
    return "".join(escaped)


def bind_error(port: int) -> OSError | None:
    """The error that listening on this port gives now, or None if the port is free."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        return error
    return None


def free_ports(count: int, *, besides: int | None = None) -> list[int]:
    """Distinct free ports below the ephemeral range, where no outgoing connection takes one before Kafka does."""
    candidates = random.SystemRandom().sample(range(10_000, 32_000), 200)
    ports = []
    for port in candidates:
        if port != besides and bind_error(port) is None:
            ports.append(port)
            if len(ports) == count:
                return ports
    raise CrawlstreamError(f"Cannot listen on any port of {HOST}: {bind_error(candidates[0])}.")
