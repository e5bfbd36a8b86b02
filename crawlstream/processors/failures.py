"""The records of a processor's `failed` topic."""

import traceback
from typing import Any

from crawlstream.schemas.record_size import dumps
from crawlstream.schemas.records import SCHEMA
from crawlstream.schemas.units import rfc3339
from crawlstream.streams.interfaces import InputRecord

_LONGEST_ERROR = 2000
_LONGEST_TRACEBACK = 30_000
_LONGEST_KEY = 20_000


def summary_of(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()[:_LONGEST_ERROR]


def failed_record(
    processor: str, topic: str, partition: int, record: InputRecord, error: BaseException, *, at: float, room: int
) -> tuple[bytes | None, bytes]:
    """Its key and value, which have at most `room` bytes. An input that does not fit is left out, and not cut."""
    key = record.key and record.key[:_LONGEST_KEY]
    fields: dict[str, Any] = {
        "schema": SCHEMA,
        "processor": processor,
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "key": _text(key),
        "at": rfc3339(at),
        "error": summary_of(error),
        "traceback": _shortened("".join(traceback.format_exception(error))),
        "record": _text(record.value),
        "truncated": False,
    }
    value = dumps(fields)
    if len(value) + len(key or b"") > room:
        value = dumps(fields | {"record": None, "truncated": True})
    return key, value


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")


def _shortened(text: str) -> str:
    """It keeps both ends, since either the frames or the message may be what is long."""
    if len(text) <= _LONGEST_TRACEBACK:
        return text
    half = _LONGEST_TRACEBACK // 2
    return f"{text[:half]}\n...\n{text[-half:]}"
