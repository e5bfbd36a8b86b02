"""Every job's definition and state, and the blocked domains, from the `jobs` topic."""

import logging
import threading
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import BLOCK, ORDER, QUESTION, Block, Order, Question, State
from crawlstream.schemas.jobs import DEFAULT_JOB, SPEC, JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import REQUEST_SECONDS, Cluster
from crawlstream.streams.reader import Reader, offset_of
from crawlstream.streams.writer import append

log = logging.getLogger(__name__)

# Two keys, so that a worker which meets a new name never overwrites what `submit` defines at the same moment.
_DEFINED, _IMPLIED = b"job/", b"auto/"
_ORDER, _BLOCK, _QUESTION = b"order/", b"block/", b"question"


class Catalog:
    """Its methods block."""

    def __init__(self, cluster: Cluster, on_spec: Callable[[JobSpec], None] = lambda spec: None) -> None:
        """`on_spec` also hears of a job whose state has changed."""
        self.current: dict[str, JobSpec] = {}  # by name, the latest generation, unless that was deleted
        self.specs: dict[bytes, JobSpec] = {}  # by id, all
        self.blocks: dict[str, Block] = {}
        self.on_block: Callable[[], None] = lambda: None
        self.on_question: Callable[[Question], None] = lambda question: None
        self.orders: dict[bytes, Order] = {}  # by job id, the last
        self._generations: dict[str, int] = {}
        self._cluster = cluster
        self._on_spec = on_spec
        self.place = cluster.names.jobs, 0
        self._defined: set[bytes] = set()
        self.position = 0
        self._following = False
        self._moved = threading.Condition()

    def sync(self) -> None:
        """Reads all that was written before this call."""
        end = self._cluster.end_offsets([self.place])[self.place]
        if self._following:
            with self._moved:
                if not self._moved.wait_for(lambda: self.position >= end, REQUEST_SECONDS):
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        elif self.position < end:
            with Reader(self._cluster) as reader:
                reader.add({self.place: self.position})
                self.take(reader.read_to({self.place: end}))
                self.position = reader.positions[self.place]

    def follow(self, on_failure: Callable[[Exception], None]) -> None:
        """Keeps it up to date from now on, in a thread."""

        def run() -> None:
            try:
                with Reader(self._cluster) as reader:
                    reader.add({self.place: self.position})
                    while True:
                        self.take(reader.poll(5))
                        with self._moved:
                            self.position = reader.positions[self.place]
                            self._moved.notify_all()
            except Exception as error:
                on_failure(error)

        self._following = True
        threading.Thread(target=run, name="catalog", daemon=True).start()

    def define(self, spec: JobSpec) -> None:
        self._write(_DEFINED + spec.id.hex().encode(), SPEC.to_record(spec))

    def new_spec(self, name: str, options: JobOptions) -> JobSpec:
        """With an id that no earlier job has had."""
        return JobSpec(name, options, self._generations.get(name, 0) + 1, now(), scopes_noted=True)

    def state_of(self, spec: JobSpec) -> State:
        return self.orders[spec.id].state if spec.id in self.orders else "running"

    def order(self, spec: JobSpec, state: State, offset: int = 0) -> None:
        self._write(_ORDER + spec.id.hex().encode(), ORDER.to_record(Order(spec.id, state, offset)))

    def block(self, domain: str, *, lifted: bool = False) -> None:
        self._write(_BLOCK + domain.encode(), BLOCK.to_record(Block(domain, now(), lifted)))

    def ask(self, question: Question) -> None:
        """It travels here, not on `urls`, so that it waits behind no backlog."""
        append(self._cluster, [(self.place, _QUESTION, QUESTION.to_record(question))])

    def ensure(self, name: str) -> JobSpec:
        """The job of this name. A new one takes the options of `default`."""
        self.sync()
        if name not in self.current:
            spec = self.new_spec(name, self.default_options())
            self._write(_IMPLIED + spec.id.hex().encode(), SPEC.to_record(spec))
        return self.current[name]

    def default_options(self) -> JobOptions:
        return self.current[DEFAULT_JOB].options if DEFAULT_JOB in self.current else JobOptions()

    def _write(self, key: bytes, record: bytes) -> None:
        append(self._cluster, [(self.place, key, record)])
        self.sync()

    def take(self, records: Iterable[Message]) -> None:
        """Records of `place`, for a caller that reads on from `position` itself."""
        for record in records:
            try:
                self._take_one(record.key() or b"", record.value())
            except UnreadableRecordError as error:
                log.warning("Skipping offset %d of %s: %s", offset_of(record), self.place[0], error)

    def _take_one(self, key: bytes, value: bytes | None) -> None:
        if key == _QUESTION:
            self.on_question(QUESTION.from_record(value))
        elif key.startswith(_BLOCK):
            block = BLOCK.from_record(value)
            if block.lifted:
                self.blocks.pop(block.domain, None)
            else:
                self.blocks[block.domain] = block
            self.on_block()
        elif key.startswith(_ORDER):
            order = ORDER.from_record(value)
            self.orders[order.job] = order
            if order.job in self.specs:  # after compaction its definition may come later
                self._note(self.specs[order.job])
        else:
            spec = SPEC.from_record(value)
            if key.startswith(_DEFINED):
                self._defined.add(spec.id)
            elif spec.id in self._defined:
                return
            self._note(spec)

    def _note(self, spec: JobSpec) -> None:
        self.specs[spec.id] = spec
        self._on_spec(spec)
        if spec.generation >= self._generations.get(spec.name, 0):
            self._generations[spec.name] = spec.generation
            if self.state_of(spec) == "deleted":
                self.current.pop(spec.name, None)
            else:
                self.current[spec.name] = spec
