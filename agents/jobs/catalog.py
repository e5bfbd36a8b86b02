"""Every job's definition, from the `jobs` topic."""

import logging
import threading
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from crawlstream.schemas.codec import GarbageError
from crawlstream.schemas.jobs import DEFAULT_JOB, SPEC, JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import REQUEST_SECONDS, Cluster
from crawlstream.streams.reader import Reader, offset_of
from crawlstream.streams.writer import append

log = logging.getLogger(__name__)

# Two keys, so that a worker which meets a new name never overwrites what `submit` defines at the same moment.
_DEFINED, _IMPLIED = b"job/", b"auto/"


class Catalog:
    """Its methods block."""

    def __init__(self, cluster: Cluster, on_spec: Callable[[JobSpec], None] = lambda spec: None) -> None:
        self.current: dict[str, JobSpec] = {}  # by name, the latest generation
        self._cluster = cluster
        self._on_spec = on_spec
        self._place = cluster.names.jobs, 0
        self._defined: set[bytes] = set()
        self._position = 0
        self._following = False
        self._moved = threading.Condition()

    def sync(self) -> None:
        """Reads all that was written before this call."""
        end = self._cluster.end_offsets([self._place])[self._place]
        if self._following:
            with self._moved:
                if not self._moved.wait_for(lambda: self._position >= end, REQUEST_SECONDS):
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        elif self._position < end:
            with Reader(self._cluster) as reader:
                reader.add({self._place: self._position})
                self._take(reader.read_to({self._place: end}))
                self._position = reader.positions[self._place]

    def follow(self, on_failure: Callable[[Exception], None]) -> None:
        """Keeps it up to date from now on, in a thread."""

        def run() -> None:
            try:
                with Reader(self._cluster) as reader:
                    reader.add({self._place: self._position})
                    while True:
                        self._take(reader.poll(5))
                        with self._moved:
                            self._position = reader.positions[self._place]
                            self._moved.notify_all()
            except Exception as error:
                on_failure(error)

        self._following = True
        threading.Thread(target=run, name="catalog", daemon=True).start()

    def define(self, spec: JobSpec) -> None:
        self._write(_DEFINED, spec)

    def ensure(self, name: str) -> JobSpec:
        """The job of this name. A new one takes the options of `default`."""
        self.sync()
        if name not in self.current:
            self._write(_IMPLIED, JobSpec(name, self.default_options(), created=now()))
        return self.current[name]

    def default_options(self) -> JobOptions:
        return self.current[DEFAULT_JOB].options if DEFAULT_JOB in self.current else JobOptions()

    def _write(self, kind: bytes, spec: JobSpec) -> None:
        append(self._cluster, [(self._place, kind + spec.id.hex().encode(), SPEC.to_record(spec))])
        self.sync()

    def _take(self, records: Iterable[Message]) -> None:
        for record in records:
            try:
                spec = SPEC.from_record(record.value())
            except GarbageError as error:
                log.warning("Skipping offset %d of %s: %s", offset_of(record), self._place[0], error)
                continue
            if (record.key() or b"").startswith(_DEFINED):
                self._defined.add(spec.id)
            elif spec.id in self._defined:
                continue
            self._on_spec(spec)
            if spec.generation >= self.current.get(spec.name, spec).generation:
                self.current[spec.name] = spec
