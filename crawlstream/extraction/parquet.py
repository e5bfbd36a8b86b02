"""Page records from a Parquet file."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.rows import time_text
from crawlstream.extraction.bodies import body_fields
from crawlstream.extraction.problems import ReadProblems
from crawlstream.extraction.text_formats import COLUMNS, raw_json
from crawlstream.schemas.columns import ColumnType
from crawlstream.schemas.errors import InputError

_BATCH_ROWS = 64


def parquet_records(file: BinaryIO, name: str, problems: ReadProblems) -> Iterator[tuple[str, bytes]]:
    try:
        table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        names = [column for column in table.schema_arrow.names if column in COLUMNS]
        if len(names) < len(table.schema_arrow.names):
            problems.note_loss("the columns that were added to it")
        if missing := [column for column in ("url", "status", "body") if column not in names]:
            raise InputError(
                f"{name} holds no pages as `crawl` and `export` write them without --items: "
                f"it has no column {missing[0]}"
            )
        number = 0
        # A batch would otherwise span row groups, whose size is all that bounds it.
        for group in range(table.num_row_groups):
            for batch in table.iter_batches(_BATCH_ROWS, [group], names, use_threads=False):
                for row in batch.to_pylist():
                    number += 1
                    try:
                        yield f"row {number}", _record(row)
                    except (ValueError, TypeError, msgspec.DecodeError, RecursionError) as error:
                        problems.skip(f"row {number}", error)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {name}: it is not a whole Parquet file ({error})") from None


def _record(row: dict[str, Any]) -> bytes:
    record = dict.fromkeys(COLUMNS) | row
    if isinstance(record["body"], bytes):
        record |= body_fields(record["body"])
    for name, column in COLUMNS.items():
        if record[name] is not None:
            record[name] = _json_value(column.type, record[name])
    return msgspec.json.encode(record)


def _json_value(column_type: ColumnType, value: Any) -> Any:
    """Another program may have rewritten the file with other types, and the check of the record judges those."""
    if column_type is ColumnType.TIMESTAMP and isinstance(value, datetime):
        return time_text(value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))
    if column_type is ColumnType.TEXT_MAP:
        return dict(value)
    if column_type is ColumnType.JSON and isinstance(value, str):
        return raw_json(value)
    return value
