"""Keeps foreign and damaged records out of a file, and reports them."""

from collections.abc import Callable

from confluent_kafka import Message

from crawlstream.export.rows import InvalidRecordError, Row, read_row
from crawlstream.schemas.units import counted

_ALWAYS_REPORTED = 10


class RecordValidator:
    """Checks each record that an export reads from Kafka. It tells `say` about those that it skips."""

    def __init__(self, kind: str, say: Callable[[str], None]) -> None:
        self._kind = kind
        self._say = say
        self._skipped = 0

    def validate(self, record: Message) -> Row | None:
        """The decoded record, or None if it must be skipped."""
        try:
            return read_row(self._kind, record.value() or b"")
        except InvalidRecordError as error:
            self._skipped += 1
            # A flood must not fill the log, and a follower that runs for months must not fall silent.
            if self._skipped <= _ALWAYS_REPORTED or self._skipped.bit_count() == 1:
                self._say(
                    f"Skipping offset {record.offset()} of {record.topic()}, partition {record.partition()}, which is "
                    f"foreign or damaged: {error}" + (f" ({self._skipped:,} so far)" if self._skipped > 1 else "")
                )
            return None

    def summarize(self) -> None:
        if self._skipped:
            self._say(f"Skipped {counted(self._skipped, 'foreign or damaged record')}.")


def one_line(record: Message) -> bytes:
    return without_breaks(record.value() or b"")


def without_breaks(json: bytes) -> bytes:
    """The JSON on one line. In valid JSON a line break is only ever white space."""
    return json.replace(b"\n", b" ").replace(b"\r", b" ")
