"""Turns a record's bytes into what a processor or a Faust agent is handed."""

from collections.abc import Callable
from typing import Any

import msgspec

from crawlstream.processors.definition import RECORD_TYPES


def decoder_for(topic: str) -> Callable[[bytes | None], Any]:
    """`topic` has no prefix. The crawl's records become their classes, others JSON values, and a tombstone None.

    The decoder raises ValueError for a record that is not one of its topic's.
    """
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(RECORD_TYPES.get(topic, Any)).decode
    has_tombstones = topic == "documents" or topic not in RECORD_TYPES

    def decode_record(value: bytes | None) -> Any:
        if value is None and has_tombstones:
            return None
        try:
            return decode(value or b"")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"This is not a record of {topic}: {error}") from None

    return decode_record
