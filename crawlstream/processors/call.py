"""What one call of a processor's function has written. None of it is staged unless the call succeeds."""

from collections.abc import Callable
from typing import TypeVar

from crawlstream.processors.table import StateRow, StateTable
from crawlstream.streams.partition import Partition
from crawlstream.streams.staged import ROW_OVERHEAD
from crawlstream.streams.topics import record_room
from crawlstream.streams.writer import Record

T = TypeVar("T")

# A transaction that is too large to end within its timeout would fail again at every restart.
_MOST_BYTES = 64 * 2**20


class Call:
    """A buffer between the user's `Context` and the partition. It refuses what Kafka would not take."""

    def __init__(self, partition: Partition, table: StateTable, changelog: str) -> None:
        self.ended = False
        self.table_error: Exception | None = None  # it is the partition's fault, even if the function catches it
        self.rows: dict[bytes, StateRow | None] = {}
        self.records: list[Record] = []
        self._partition = partition
        self._table = table
        self._changelog = changelog
        self._size = 0

    def get_row(self, key: bytes) -> StateRow | None:
        if key in self.rows:
            return self.rows[key]
        return self._read(lambda: self._table.get(key))

    def keys(self, prefix: bytes) -> list[bytes]:
        stored = self._read(lambda: set(self._table.keys(prefix)))
        written = {key for key in self.rows if key.startswith(prefix)}
        return sorted(key for key in stored | written if key not in written or self.rows[key])

    def put_row(self, key: bytes, row: StateRow | None) -> None:
        """None deletes the key."""
        earlier = _size_of(key, self.rows[key]) + ROW_OVERHEAD if key in self.rows else 0
        self._reserve(self._changelog, _size_of(key, row), earlier)
        self.rows[key] = row

    def add_record(self, record: Record) -> None:
        self._reserve(record.topic, len(record.key or b"") + len(record.value or b""))
        self.records.append(record)

    def stage(self) -> None:
        """Moves everything into the partition's next transaction."""
        for key, row in self.rows.items():
            if row is None:
                self._table.delete(key)
            else:
                self._table.put(key, row.value, row.ttl)
        for record in self.records:
            self._partition.emit_record(record)

    def _reserve(self, topic: str, size: int, replaced: int = 0) -> None:
        self._check_open()
        room = record_room(self._partition.record_limits[topic])
        if size > room:
            raise ValueError(f"The key and value have {size:,} bytes, and {topic} takes at most {room:,}")
        total = self._size + size + ROW_OVERHEAD - replaced
        if total > _MOST_BYTES:
            raise ValueError(f"One call may write at most {_MOST_BYTES // 2**20} MiB")
        self._size = total

    def _read(self, read: Callable[[], T]) -> T:
        self._check_open()
        try:
            return read()
        except Exception as error:
            self.table_error = error
            raise

    def _check_open(self) -> None:
        if self.ended:
            raise RuntimeError("A context can be used only until the call that was given it returns")
        if self._partition.closed:
            raise RuntimeError("The partition has gone to another owner, who handles this record again")


def _size_of(key: bytes, row: StateRow | None) -> int:
    return len(key) + (len(row.value) if row else 0)
