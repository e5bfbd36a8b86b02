"""Parquet for a table of items, whose columns have the types of their values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.formats import GROUP_BYTES
from crawlstream.export.shapes import Shape, as_text
from crawlstream.export.table import OWN_COLUMNS, Column

Convert = Callable[[Any], Any]

_PLAIN = {"boolean": pa.bool_(), "integer": pa.int64(), "float": pa.float64(), "text": pa.string()}
_BATCH_BYTES = 2**20  # Python's objects are several times the size of Arrow's


def write_parquet(file: BinaryIO, columns: Sequence[Column], rows: Iterable[list[Any]]) -> None:
    typed = [(pa.string(), _same), (pa.timestamp("ms", "UTC"), _same), *(_typed(column.shape) for column in columns)]
    names = [*OWN_COLUMNS, *(column.name for column in columns)]
    schema = pa.schema([(name, kind) for name, (kind, _) in zip(names, typed, strict=True)])
    writer = pq.ParquetWriter(file, schema, compression="zstd")
    try:
        group, size = [], 0
        for batch in _batches(rows, sum(column.shape.width for column in columns)):
            by_column = zip(typed, zip(*batch, strict=True), strict=True)
            arrays = [pa.array(list(map(convert, values)), kind) for (kind, convert), values in by_column]
            group.append(pa.record_batch(arrays, schema=schema))
            size += group[-1].nbytes
            if size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
        writer.close()
    finally:
        writer.is_open = False  # or after a failure it would try again when it is collected


def _batches(rows: Iterable[list[Any]], width: int) -> Iterator[list[list[Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(msgspec.json.encode(row)) + 8 * width  # a null takes room too
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _typed(shape: Shape) -> tuple[Any, Convert]:
    """Arrow's type, and what makes a value fit it."""
    if shape.kind in _PLAIN:
        return _PLAIN[shape.kind], _same
    if shape.element:
        kind, convert = _typed(shape.element)
        return pa.list_(kind), lambda value: None if value is None else list(map(convert, value))
    if _is_struct(shape):
        members = {name: _typed(member) for name, member in shape.members.items()}

        def convert_members(value: Any) -> Any:
            return None if value is None else {name: members[name][1](each) for name, each in value.items()}

        return pa.struct([(name, kind) for name, (kind, _) in members.items()]), convert_members
    return pa.string(), lambda value: None if value is None else as_text(value)


def _is_struct(shape: Shape) -> bool:
    """Parquet has no empty struct, and its readers need names that differ by more than case."""
    names = {name.lower() for name in shape.members if name and name.isprintable()}
    return 0 < len(names) == len(shape.members)


def _same(value: Any) -> Any:
    return value
