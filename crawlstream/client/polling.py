"""Follows one job to its end: for its last status, or for its records on one topic."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import partial
from typing import Generic, TypeVar

import msgspec
from confluent_kafka import Message

from crawlstream.client.answers import Status
from crawlstream.client.connection import ClientConnection
from crawlstream.client.errors import WaitTimeoutError, own_errors, warn_of_loss
from crawlstream.jobs.records import belongs_to, ends_of, starts_of
from crawlstream.jobs.session import Session
from crawlstream.jobs.status import status_of
from crawlstream.jobs.watch import JobWatcher, read_totals
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.records import Links, Page, Unfetched
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, topic_partition_of

T = TypeVar("T")
Steps = Generator[list[T], None, None]  # each step yields what it has found, which may be nothing
R = TypeVar("R", Page, Links, Unfetched)

_POLL_SECONDS = 0.1
_BATCH_RECORDS, _BATCH_BYTES = 200, 2**20


class _Reader(Reader):
    """It can be stopped in the midst of `read_to`."""

    def __init__(self, cluster: Cluster, check: Callable[[], None]) -> None:
        super().__init__(cluster)
        self._check = check

    def poll(self, timeout: float) -> list[Message]:
        self._check()
        return super().poll(timeout)


def last_status(backend: ClientConnection, spec: JobSpec, offset: int, timeout: float | None) -> Steps[Status]:
    """Its last step brings the status."""
    if timeout is not None and (not isinstance(timeout, int | float) or math.isnan(timeout)):
        raise InputError(f"timeout must be a number of seconds or None, not {timeout!r}")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    with _watching(backend, spec, offset) as (_, reader, watcher, offset):
        while not watcher.finished(offset):
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeoutError(
                    f"The job {spec.name} has not finished in {timeout:g} s: {_why(watcher, offset)}"
                )
            watcher.take(reader.poll(min(left, _POLL_SECONDS)))
            yield []
    yield [msgspec.convert(status_of(watcher.spec, watcher.totals, watcher.state), Status)]


def records(backend: ClientConnection, spec: JobSpec, offset: int, kind: type[R], follow: bool) -> Steps[R]:
    """From the job's first record on."""
    with _watching(backend, spec, offset) as (session, reader, watcher, offset):
        cluster, names = session.cluster, session.cluster.names
        topic = {Page: names.pages, Links: names.links, Unfetched: names.unfetched}[kind]
        retention = RetentionCheck(cluster, reader, partial(warn_of_loss, spec.name))
        ours, decoder = belongs_to(spec.id), msgspec.json.Decoder(kind)

        def read(batch: Iterable[Message]) -> list[R]:
            return [_decode(decoder, record) for record in batch if record.topic() == topic and ours(record)]

        retention.start(starts_of(watcher.totals, topic))
        while not watcher.finished(offset) or (follow and watcher.state not in ENDS):
            batch = reader.poll(_POLL_SECONDS)
            watcher.take(batch)
            retention.start(starts_of(watcher.totals, topic))
            retention.check_now_and_then()
            yield read(batch)
        totals = watcher.totals
        if watcher.state == "deleted":  # the order can overtake the totals of the runs before it
            [totals] = read_totals(cluster, session.partitions, [spec])
            retention.start(starts_of(totals, topic))
        # The end of a job can be read before its last records.
        for batch in _batches_to(reader, ends_of(cluster, totals, topic)):
            retention.check_now_and_then()
            yield read(batch)
        retention.check()


@contextlib.contextmanager
def _watching(
    backend: ClientConnection, spec: JobSpec, offset: int
) -> Iterator[tuple[Session, Reader, JobWatcher, int]]:
    """The offset moves up to seeds that others have submitted, so that the end of an earlier run does not count."""
    with backend.session() as session, _Reader(session.cluster, backend.check) as reader:
        [totals] = read_totals(session.cluster, session.partitions, [spec])
        watcher = JobWatcher(session.cluster, session.partitions, spec, reader)
        yield session, reader, watcher, max(offset, totals.offset)


def _batches_to(reader: Reader, ends: Mapping[TopicAndPartition, int]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for record in reader.read_to(ends):
        if offset_of(record) < ends.get(topic_partition_of(record), 0):
            batch.append(record)
            size += len(record)
            if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    yield batch


def _decode(decoder: "msgspec.json.Decoder[R]", record: Message) -> R:
    try:
        return decoder.decode(record.value() or b"")
    except (ValueError, msgspec.DecodeError) as error:
        topic, partition = topic_partition_of(record)
        raise CrawlstreamError(
            f"Cannot read offset {offset_of(record)} of partition {partition} of {topic} ({error}). "
            "If a later release wrote it, upgrade crawlstream"
        ) from None


def _why(watcher: JobWatcher, offset: int) -> str:
    if watcher.state == "paused":
        return "it is paused"
    if watcher.totals.offset < offset:
        return "it waits for a worker"
    if watcher.totals.holds:
        return "a submission is still open"
    return f"{watcher.totals.pending:,} pending"


_STEP_SECONDS = 1.0


class Poller(Generic[T]):
    """Making one starts nothing. It ends with its client."""

    def __init__(self, backend: ClientConnection, steps: Steps[T]) -> None:
        self._check: Callable[[], None] = backend.check
        self._steps = steps
        self._lock = threading.Lock()
        backend.close_later(self)

    def take(self) -> list[T] | None:
        """What the next step brings, which may be nothing. None at the end."""
        with self._lock, own_errors():
            self._check()  # or a closed client would pass for a finished job
            return next(self._steps, None)

    def close(self) -> None:
        # A step that outlasts this is stuck on Kafka, or is our own, under a signal handler. Its caller closes then.
        if self._lock.acquire(timeout=_STEP_SECONDS):
            try:
                self._steps.close()
            finally:
                self._lock.release()

    def items(self) -> Generator[T, None, None]:
        try:
            while (batch := self.take()) is not None:
                yield from batch
        finally:
            self.close()


_CHECK_SECONDS = 5.0


class RetentionCheck:
    """`on_loss` hears of it once."""

    def __init__(self, cluster: Cluster, reader: Reader, on_loss: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._reader = reader
        self._on_loss = on_loss
        self._checked: dict[TopicAndPartition, int] = {}  # the reader has missed nothing before these offsets
        self._checked_at = time.monotonic()
        self._told = False

    def start(self, starts: Mapping[TopicAndPartition, int]) -> None:
        """Sets the reader on those that are new."""
        if new := {tp: start for tp, start in starts.items() if tp not in self._checked}:
            firsts = self._compare(new)
            self._checked |= {tp: max(start, firsts[tp]) for tp, start in new.items()}
            self._reader.add(self._checked)

    def check_now_and_then(self) -> None:
        if time.monotonic() - self._checked_at > _CHECK_SECONDS:
            self.check()

    def check(self) -> None:
        """It asks only where the reader has moved, so one that waits for Kafka to come back goes on waiting."""
        positions = self._reader.positions
        moved = {tp: offset for tp, offset in self._checked.items() if positions[tp] != offset}
        self._compare(moved)
        self._checked |= {tp: positions[tp] for tp in moved}
        self._checked_at = time.monotonic()

    def _compare(self, offsets: Mapping[TopicAndPartition, int]) -> dict[TopicAndPartition, int]:
        firsts = self._cluster.first_offsets(offsets)
        if not self._told and (lost := [tp for tp, offset in offsets.items() if firsts[tp] > offset]):
            self._told = True
            self._on_loss(
                f"Retention has removed records from the part of {lost[0][0]} that this job wrote, "
                "so some may be missing"
            )
        return firsts
