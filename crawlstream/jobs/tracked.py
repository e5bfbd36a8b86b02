"""Reads what jobs with --track write. Their changes and documents belong to a name, across its crawls."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from typing import Self

from confluent_kafka import Message

from crawlstream.jobs.records import read_between, span_of
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.records import document_key
from crawlstream.streams.cluster import TopicAndPartition

TRACKED_TOPICS = ("changes", "documents")


def crawls_of(session: Session, name: str | None) -> list[JobSpec]:
    """Every generation of the named job, or of all jobs, oldest first. Deleted ones are among them."""
    session.catalog.sync()
    specs = [spec for spec in list(session.catalog.specs.values()) if name in (None, spec.name)]
    return sorted(specs, key=lambda spec: spec.generation)


def tracked_crawls_of(session: Session, name: str | None) -> list[JobSpec]:
    """As `crawls_of`, but raises InputError unless one of them has --track."""
    specs = crawls_of(session, name)
    if name and not specs:
        session.job(name)  # raises, with the names that there are
    if not any(spec.options.tracks for spec in specs):
        problem = f"The job {name} has no" if name else "No job has"
        raise InputError(f"{problem} --track, so there are no changes or documents")
    return specs


class DocumentSnapshot:
    """The last record of each key of the topic `documents`, for one job or for all. Use it as a context manager.

    Kafka compacts a topic only now and then, so earlier records of a key are still there. The last ones are collected
    in a temporary file.
    """

    def __init__(self, session: Session, job: str | None) -> None:
        self._session = session
        self._key_prefix = document_key(job, "") if job else b""
        # With no name, SQLite makes a file that is gone once it is closed. A client's iterator may change threads.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE latest (key BLOB PRIMARY KEY, value BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def load(self, accepts: Callable[[Message], object] = lambda _: True) -> Iterator[int]:
        """Reads the topic, and yields the number of records read so far. `accepts` may leave a document out."""
        for count, record in enumerate(self._records(), 1):
            key = record.key() or b""
            if key.startswith(self._key_prefix) and (record.value() is None or accepts(record)):
                self.put(key, record.value())
            yield count

    def put(self, key: bytes, value: bytes | None) -> None:
        """A value of None is a tombstone."""
        with _reporting_errors():
            self._database.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", (key, value))

    def documents(self) -> Iterator[bytes]:
        """The JSON of each document that exists, in the order of job and URL."""
        with _reporting_errors():
            for [value] in self._database.execute("SELECT value FROM latest WHERE value IS NOT NULL ORDER BY key"):
                yield value

    def deleted_urls(self) -> Iterator[str]:
        """The URLs whose tombstones the topic still has."""
        with _reporting_errors():
            for [key] in self._database.execute("SELECT key FROM latest WHERE value IS NULL"):
                yield key.decode(errors="replace").partition("/")[2]

    def _records(self) -> Iterator[Message]:
        cluster = self._session.cluster
        starts, ends = span_of(cluster, self._session.partitions, cluster.names.documents, None)
        yield from self._read(cluster.first_offsets(starts), ends)
        # Meanwhile, compaction may have removed a record in favour of one beyond those ends.
        yield from self._read(ends, cluster.end_offsets(ends, stable=True))

    def _read(
        self, starts: Mapping[TopicAndPartition, int], ends: Mapping[TopicAndPartition, int]
    ) -> Iterator[Message]:
        return read_between(self._session.cluster, starts, ends)


@contextlib.contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CrawlstreamError(
            f"Cannot keep the documents in a temporary file: {error}. Set TMPDIR to a folder with more room"
        ) from None
