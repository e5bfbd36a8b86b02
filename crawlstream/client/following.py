"""Follows one job to its end: for its last status, or for its records on one topic."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import msgspec
from confluent_kafka import Message

from crawlstream.client.answers import Status
from crawlstream.client.backend import Backend
from crawlstream.client.errors import WaitTimeoutError, warn_of_loss
from crawlstream.client.feeds import Steps
from crawlstream.client.retention import Retention
from crawlstream.jobs.records import belongs_to, ends_of, starts_of
from crawlstream.jobs.session import Session
from crawlstream.jobs.status import status_of
from crawlstream.jobs.watch import Watch, read_totals
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.records import Links, Page, Unfetched
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, place_of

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


def last_status(backend: Backend, spec: JobSpec, offset: int, timeout: float | None) -> Steps[Status]:
    """Its last step brings the status."""
    if timeout is not None and (not isinstance(timeout, int | float) or math.isnan(timeout)):
        raise InputError(f"timeout must be a number of seconds or None, not {timeout!r}")
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    with _watching(backend, spec, offset) as (_, reader, watch, offset):
        while not watch.finished(offset):
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeoutError(f"The job {spec.name} has not finished in {timeout:g} s: {_why(watch, offset)}")
            watch.take(reader.poll(min(left, _POLL_SECONDS)))
            yield []
    yield [msgspec.convert(status_of(watch.spec, watch.totals, watch.state), Status)]


def records(backend: Backend, spec: JobSpec, offset: int, kind: type[R], follow: bool) -> Steps[R]:
    """From the job's first record on."""
    with _watching(backend, spec, offset) as (session, reader, watch, offset):
        cluster, names = session.cluster, session.cluster.names
        topic = {Page: names.pages, Links: names.links, Unfetched: names.unfetched}[kind]
        retention = Retention(cluster, reader, partial(warn_of_loss, spec.name))
        ours, decoder = belongs_to(spec.id), msgspec.json.Decoder(kind)

        def read(batch: Iterable[Message]) -> list[R]:
            return [_decode(decoder, record) for record in batch if record.topic() == topic and ours(record)]

        retention.start(starts_of(watch.totals, topic))
        while not watch.finished(offset) or (follow and watch.state not in ENDS):
            batch = reader.poll(_POLL_SECONDS)
            watch.take(batch)
            retention.start(starts_of(watch.totals, topic))
            retention.check_now_and_then()
            yield read(batch)
        totals = watch.totals
        if watch.state == "deleted":  # the order can overtake the totals of the runs before it
            [totals] = read_totals(cluster, session.partitions, [spec])
            retention.start(starts_of(totals, topic))
        # The end of a job can be read before its last records.
        for batch in _batches_to(reader, ends_of(cluster, totals, topic)):
            retention.check_now_and_then()
            yield read(batch)
        retention.check()


@contextlib.contextmanager
def _watching(backend: Backend, spec: JobSpec, offset: int) -> Iterator[tuple[Session, Reader, Watch, int]]:
    """The offset moves up to seeds that others have submitted, so that the end of an earlier run does not count."""
    with backend.session() as session, _Reader(session.cluster, backend.check) as reader:
        [totals] = read_totals(session.cluster, session.partitions, [spec])
        watch = Watch(session.cluster, session.partitions, spec, reader)
        yield session, reader, watch, max(offset, totals.offset)


def _batches_to(reader: Reader, ends: Mapping[TopicAndPartition, int]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for record in reader.read_to(ends):
        if offset_of(record) < ends.get(place_of(record), 0):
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
        topic, partition = place_of(record)
        raise CrawlstreamError(
            f"Cannot read offset {offset_of(record)} of partition {partition} of {topic} ({error}). "
            "If a later release wrote it, upgrade crawlstream"
        ) from None


def _why(watch: Watch, offset: int) -> str:
    if watch.state == "paused":
        return "it is paused"
    if watch.totals.offset < offset:
        return "it waits for a worker"
    if watch.totals.holds:
        return "a submission is still open"
    return f"{watch.totals.pending:,} pending"
