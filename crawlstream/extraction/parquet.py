"""Page records from a Parquet file."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crawlstream.export.rows import time_text
from crawlstream.extraction.bodies import body_fields
from crawlstream.extraction.faults import Faults
from crawlstream.extraction.texts import COLUMNS
from crawlstream.schemas.errors import InputError

_BATCH_ROWS = 64


def parquet_records(file: BinaryIO, name: str, faults: Faults) -> Iterator[tuple[str, bytes]]:
    try:
        table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        names = [column for column in table.schema_arrow.names if column in COLUMNS]
        if len(names) < len(table.schema_arrow.names):
            faults.lose("the columns that were added to it")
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
                        faults.skip(f"row {number}", error)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {name}: it is not a whole Parquet file ({error})") from None


def _record(row: dict[str, Any]) -> bytes:
    record = dict.fromkeys(COLUMNS) | row
    if isinstance(record["body"], bytes):
        record |= body_fields(record["body"])
    if isinstance(moment := record["fetched_at"], datetime):
        record["fetched_at"] = time_text(moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    if record["headers"] is not None:
        record["headers"] = dict(record["headers"])
    for name in "meta", "fields":
        if isinstance(text := record[name], str):
            record[name] = msgspec.json.decode(text.replace("\n", " ").replace("\r", " "), type=msgspec.Raw)
    return msgspec.json.encode(record)
