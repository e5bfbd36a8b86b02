"""Writes the table of `--items` as Parquet, with the types that were inferred for its columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.formats import GROUP_BYTES
from crawlstream.export.item_table import Column
from crawlstream.export.type_inference import InferredType, as_text

Convert = Callable[[Any], Any]

_SCALAR_TYPES = {"boolean": pa.bool_(), "integer": pa.int64(), "float": pa.float64(), "text": pa.string()}
_BATCH_BYTES = 2**20  # Python's objects are several times the size of Arrow's


def write_parquet(
    file: BinaryIO, own_columns: Sequence[str], columns: Sequence[Column], rows: Iterable[list[Any]]
) -> None:
    """The second of `own_columns` is a time, and the others are text."""
    typed = [
        (pa.string(), _unchanged),
        (pa.timestamp("ms", "UTC"), _unchanged),
        *((pa.string(), _unchanged) for _ in own_columns[2:]),
        *(_arrow_type(column.type) for column in columns),
    ]
    names = [*own_columns, *(column.name for column in columns)]
    schema = pa.schema([(name, kind) for name, (kind, _) in zip(names, typed, strict=True)])
    writer = pq.ParquetWriter(file, schema, compression="zstd")
    try:
        group = []
        size = 0
        for batch in _batches(rows, sum(column.type.width for column in columns)):
            by_column = zip(typed, zip(*batch, strict=True), strict=True)
            arrays = [pa.array(list(map(convert, values)), kind) for (kind, convert), values in by_column]
            group.append(pa.record_batch(arrays, schema=schema))
            size += group[-1].nbytes
            if size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
                size = 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
        writer.close()
    finally:
        writer.is_open = False  # or after a failure it would try again when it is collected


def _batches(rows: Iterable[list[Any]], width: int) -> Iterator[list[list[Any]]]:
    batch = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(msgspec.json.encode(row)) + 8 * width  # a null takes room too
        if size >= _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _arrow_type(inferred: InferredType) -> tuple[Any, Convert]:
    """Arrow's type, and the function that makes a value fit it."""
    if inferred.kind in _SCALAR_TYPES:
        return _SCALAR_TYPES[inferred.kind], _unchanged
    if inferred.element:
        kind, convert = _arrow_type(inferred.element)
        return pa.list_(kind), lambda value: None if value is None else list(map(convert, value))
    if _is_struct(inferred):
        members = {name: _arrow_type(member) for name, member in inferred.members.items()}

        def convert_members(value: Any) -> Any:
            return None if value is None else {name: members[name][1](each) for name, each in value.items()}

        return pa.struct([(name, kind) for name, (kind, _) in members.items()]), convert_members
    return pa.string(), lambda value: None if value is None else as_text(value)


def _is_struct(inferred: InferredType) -> bool:
    """Parquet has no empty struct, and its readers need names that differ by more than case."""
    names = {name.lower() for name in inferred.members if name and name.isprintable()}
    return 0 < len(names) == len(inferred.members)


def _unchanged(value: Any) -> Any:
    return value
