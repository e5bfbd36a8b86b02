"""Keeps foreign and damaged records out of a file, and reports them."""

from collections.abc import Callable

from confluent_kafka import Message

from crawlstream.export.rows import DamageError, Row, read_row
from crawlstream.schemas.units import counted

_ALWAYS_NAMED = 10


class Screen:
    def __init__(self, kind: str, say: Callable[[str], None]) -> None:
        self._kind = kind
        self._say = say
        self._skipped = 0

    def row_of(self, record: Message) -> Row | None:
        try:
            return read_row(self._kind, record.value() or b"")
        except DamageError as error:
            self._skipped += 1
            # A flood must not fill the log, and a follower that runs for months must not fall silent.
            if self._skipped <= _ALWAYS_NAMED or self._skipped.bit_count() == 1:
                self._say(
                    f"Skipping offset {record.offset()} of {record.topic()}, partition {record.partition()}, which is "
                    f"foreign or damaged: {error}" + (f" ({self._skipped:,} so far)" if self._skipped > 1 else "")
                )
            return None

    def summarize(self) -> None:
        if self._skipped:
            self._say(f"Skipped {counted(self._skipped, 'foreign or damaged record')}.")


def one_line(record: Message) -> bytes:
    """In valid JSON a line break is only ever white space."""
    return (record.value() or b"").replace(b"\n", b" ").replace(b"\r", b" ")
