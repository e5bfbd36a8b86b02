"""Writes records as Parquet. Each topic has one fixed schema, which follows from `schemas/records.py`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.rows import Row, json_text, read_row
from crawlstream.schemas.columns import Column, ColumnType, columns_of
from crawlstream.schemas.records import EXPORTED

_ARROW_TYPES = {
    ColumnType.VERSION: pa.int32(),
    ColumnType.TEXT: pa.string(),
    ColumnType.BOOLEAN: pa.bool_(),
    ColumnType.COUNT: pa.int32(),
    ColumnType.BYTE_COUNT: pa.int64(),
    ColumnType.STATUS: pa.int32(),
    ColumnType.TIMESTAMP: pa.timestamp("ms", "UTC"),
    ColumnType.BASE64: pa.binary(),
    ColumnType.JSON: pa.string(),
    ColumnType.TEXT_LIST: pa.list_(pa.string()),
    ColumnType.TEXT_MAP: pa.map_(pa.string(), pa.string()),
}
# For the types whose values Arrow does not take as a row has them.
_CONVERTERS: dict[ColumnType, Callable[[Any], Any]] = {
    ColumnType.JSON: json_text,
    ColumnType.TEXT_MAP: lambda mapping: list(mapping.items()),
    ColumnType.RECORD: msgspec.structs.astuple,
    ColumnType.RECORD_LIST: lambda elements: list(map(msgspec.structs.astuple, elements)),
}
# Statistics stay in memory until the footer is written, so only the columns that queries select by have them.
_WITH_STATISTICS = ("job", "depth", "status", "fetched_at", "at", "reason", "content_type", "change")
_DICTIONARY_ENCODED = ("job", "seed", "meta", "status", "content_type", "encoding", "reason", "change")
_BATCH_BYTES = 2**20  # Python's objects are several times the size of Arrow's


def _columns_of(kind: str) -> list[Column]:
    """Parquet can hold bytes, so one binary column `body` takes the place of `body` and `body_base64`."""
    columns = [column for column in columns_of(EXPORTED[kind]) if column.name != "body_base64"]
    return [column._replace(type=ColumnType.BASE64) if column.name == "body" else column for column in columns]


def _arrow_type(column: Column) -> Any:
    if column.element:
        record = pa.struct([(inner.name, _arrow_type(inner)) for inner in columns_of(column.element)])
        return record if column.type is ColumnType.RECORD else pa.list_(record)
    return _ARROW_TYPES[column.type]


def _array_of(column: Column, rows: list[Row]) -> Any:
    values = list(map(attrgetter("payload" if column.name == "body" else column.name), rows))
    if convert := _CONVERTERS.get(column.type):
        values = [None if value is None else convert(value) for value in values]
    return pa.array(values, _arrow_type(column))


SCHEMAS = {kind: pa.schema([(column.name, _arrow_type(column)) for column in _columns_of(kind)]) for kind in EXPORTED}


class ParquetWriter:
    """Writes the records of one topic to an open file. `group_bytes` is the most JSON that goes into a row group."""

    def __init__(self, file: BinaryIO, kind: str, group_bytes: int) -> None:
        schema = SCHEMAS[kind]
        self._kind = kind
        self._schema = schema
        self._columns = _columns_of(kind)
        self._group_bytes = group_bytes
        self._rows: list[Row] = []
        self._batches: list[Any] = []
        self._bytes_in_batch = 0
        self._bytes_in_group = 0
        self._writer = pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            write_statistics=[name for name in _WITH_STATISTICS if name in schema.names],
            use_dictionary=[name for name in _DICTIONARY_ENCODED if name in schema.names],
        )

    def write(self, records: list[bytes]) -> None:
        for record in records:
            if self._bytes_in_group + len(record) > self._group_bytes:
                self._end_group()
            elif self._bytes_in_batch > _BATCH_BYTES:
                self._end_batch()
            self._rows.append(read_row(self._kind, record))
            self._bytes_in_batch += len(record)
            self._bytes_in_group += len(record)

    def close(self) -> None:
        try:
            self._end_group()
            self._writer.close()
        finally:
            self._writer.is_open = False  # or after a failure it would try again when it is collected

    def _end_batch(self) -> None:
        rows = self._rows
        self._rows = []
        self._bytes_in_batch = 0
        if rows:
            arrays = [_array_of(column, rows) for column in self._columns]
            self._batches.append(pa.record_batch(arrays, schema=self._schema))

    def _end_group(self) -> None:
        self._end_batch()
        batches = self._batches
        self._batches = []
        self._bytes_in_group = 0
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches))


def first_id(path: str) -> str:
    """The `id` of a file's first record. It is empty if there is none, or if the file is not an export."""
    try:
        with open(path, "rb") as file:
            return str(pq.ParquetFile(file).read_row_group(0, ["id"])["id"][0])
    except (OSError, pa.ArrowException, LookupError):
        return ""
