"""Reads a file as if it were a topic, for `crawlstream process --from`."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from crawlstream.extraction.files import STANDARD_INPUT, PagesFile
from crawlstream.extraction.problems import ReadProblems
from crawlstream.extraction.text_formats import json_records
from crawlstream.processors.definition import RECORD_TYPES
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.records import document_key
from crawlstream.schemas.units import milliseconds
from crawlstream.schemas.urls import origin_of, seed_url
from crawlstream.streams.clock import now


class FileRecord(NamedTuple):
    """A record with the key, partition and timestamp that it would have in its topic."""

    value: bytes | None
    key: str | None
    partition: int
    timestamp: int


class _Fields(msgspec.Struct):
    """Those fields of the crawl's records that decide where they lie."""

    job: str = ""
    url: str = ""
    fetched_at: datetime | None = None
    at: datetime | None = None


class PrintedRecord(msgspec.Struct, forbid_unknown_fields=True):
    """A line that `--from` prints, and reads again for a processor of that topic."""

    topic: str
    key: str | None
    time: datetime | None
    value: Any


def read_file(path: str, topic: str, partitioner: Partitioner, say: Callable[[str], None]) -> Iterator[FileRecord]:
    """Pages may be in any format that `export` writes. Other topics are read from JSON Lines."""
    values = PagesFile(path, say).records() if topic == "pages" else _json_values(path, say)
    for value in values:
        if topic in RECORD_TYPES:
            yield _of_the_crawl(value, topic, partitioner)
        elif record := _of_a_processor(value, topic, partitioner.partitions):
            yield record


def _json_values(path: str, say: Callable[[str], None]) -> Iterator[bytes]:
    if path.lower().endswith((".csv", ".parquet", ".warc.gz")):
        raise InputError(f"Cannot read {path}: any topic but pages must be exported as .jsonl or .jsonl.gz")
    problems = ReadProblems(path, say)
    source = "/dev/stdin" if path == STANDARD_INPUT else path
    open_file = gzip.open if path.endswith(".gz") else open
    try:
        with open_file(source, "rt", encoding="utf-8-sig") as file:
            yield from (value for _, value in json_records(file, problems))
    except UnicodeDecodeError:
        raise InputError(f"Cannot read {path}: it is not JSON Lines in UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    problems.report()


def _of_the_crawl(value: bytes, topic: str, partitioner: Partitioner) -> FileRecord:
    try:
        fields = msgspec.json.decode(value, type=_Fields)
    except (msgspec.DecodeError, RecursionError):
        return FileRecord(value, None, 0, 0)  # the processor sets it aside, as it would on Kafka
    timestamp = _timestamp(fields.fetched_at or fields.at)
    if topic == "events":
        return FileRecord(value, fields.job, partition_of(fields.job, partitioner.partitions), timestamp)
    try:
        partition = partitioner.partition_of(origin_of(seed_url(fields.url)))
    except ValueError:  # an invalid seed
        partition = 0
    key = document_key(fields.job, fields.url).decode() if topic == "documents" else fields.url
    return FileRecord(value, key, partition, timestamp)


def _of_a_processor(line: bytes, topic: str, partitions: int) -> FileRecord | None:
    """The line is a bare value, or one that `--from` printed. None if it printed it for another topic."""
    try:
        printed = msgspec.json.decode(line, type=PrintedRecord)
    except (msgspec.DecodeError, RecursionError):
        return FileRecord(line, None, 0, _timestamp(None))
    if printed.topic != topic:
        return None
    value = None if printed.value is None else msgspec.json.encode(printed.value)
    partition = 0 if printed.key is None else partition_of(printed.key, partitions)
    return FileRecord(value, printed.key, partition, _timestamp(printed.time))


def _timestamp(moment: datetime | None) -> int:
    return round(moment.timestamp() * 1000) if moment else milliseconds(now())
