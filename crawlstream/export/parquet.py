"""Parquet, with one fixed schema for each topic."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.rows import Row, json_text, read_row

_TEXT, _TEXTS, _NUMBER, _TIME = pa.string(), pa.list_(pa.string()), pa.int32(), pa.timestamp("ms", "UTC")
_COMMON = {
    "schema": _NUMBER,
    "id": _TEXT,
    "job": _TEXT,
    "url": _TEXT,
    "seed": _TEXT,
    "meta": _TEXT,
    "depth": _NUMBER,
    "parent": _TEXT,
}
_OWN = {
    "pages": {
        "status": _NUMBER,
        "fetched_at": _TIME,
        "elapsed_ms": _NUMBER,
        "headers": pa.map_(_TEXT, _TEXT),
        "content_type": _TEXT,
        "encoding": _TEXT,
        "title": _TEXT,
        "text": _TEXT,
        "body": pa.binary(),
        "body_bytes": pa.int64(),
        "content_hash": _TEXT,
        "truncated": _TEXTS,
        "redirect_to": _TEXT,
        "canonical": _TEXT,
        "robots": _TEXTS,
        "duplicate_of": _TEXT,
        "changed": pa.bool_(),
        "fields": _TEXT,
        "errors": _TEXTS,
    },
    "links": {"fetched_at": _TIME, "links": pa.list_(pa.struct([("url", _TEXT), ("text", _TEXT), ("rel", _TEXT)]))},
    "unfetched": {"at": _TIME, "reason": _TEXT, "detail": _TEXT, "attempts": _NUMBER},
}
SCHEMAS = {kind: pa.schema(_COMMON | own) for kind, own in _OWN.items()}
_VALUES: dict[str, Callable[[Any], Any]] = {
    "meta": lambda row: json_text(row.meta),
    "fields": lambda row: json_text(row.fields),
    "headers": lambda row: None if row.headers is None else list(row.headers.items()),
    "body": attrgetter("payload"),
    "links": lambda row: [(link.url, link.text, link.rel) for link in row.links],
}
# Statistics stay in memory until the footer is written, so only the columns that queries select by have them.
_SEARCHED = ("job", "depth", "status", "fetched_at", "at", "reason", "content_type")
_REPETITIVE = ("job", "seed", "meta", "status", "content_type", "encoding", "reason")
_BATCH_BYTES = 2**20  # Python's objects are several times the size of Arrow's


class Parquet:
    def __init__(self, file: BinaryIO, kind: str, group_bytes: int) -> None:
        self._kind = kind
        self._schema = schema = SCHEMAS[kind]
        self._group_bytes = group_bytes
        self._rows: list[Row] = []
        self._batches: list[Any] = []
        self._in_rows = self._in_group = 0
        self._writer = pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            write_statistics=[name for name in _SEARCHED if name in schema.names],
            use_dictionary=[name for name in _REPETITIVE if name in schema.names],
        )

    def write(self, records: list[bytes]) -> None:
        for record in records:
            if self._in_group + len(record) > self._group_bytes:
                self._end_group()
            elif self._in_rows > _BATCH_BYTES:
                self._end_batch()
            self._rows.append(read_row(self._kind, record))
            self._in_rows += len(record)
            self._in_group += len(record)

    def close(self) -> None:
        try:
            self._end_group()
            self._writer.close()
        finally:
            self._writer.is_open = False  # or after a failure it would try again when it is collected

    def _end_batch(self) -> None:
        rows, self._rows, self._in_rows = self._rows, [], 0
        if rows:
            columns = [
                pa.array(list(map(_VALUES.get(column.name) or attrgetter(column.name), rows)), column.type)
                for column in self._schema
            ]
            self._batches.append(pa.record_batch(columns, schema=self._schema))

    def _end_group(self) -> None:
        self._end_batch()
        batches, self._batches, self._in_group = self._batches, [], 0
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches))


def first_id(path: str) -> str:
    """Empty if there is none, or the file is not ours."""
    try:
        with open(path, "rb") as file:
            return str(pq.ParquetFile(file).read_row_group(0, ["id"])["id"][0])
    except (OSError, pa.ArrowException, LookupError):
        return ""
