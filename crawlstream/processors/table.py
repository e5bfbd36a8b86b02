"""How one partition of a processor's state is stored, and how it expires.

    s KEY           the key's StateRow
    x EXPIRY KEY    an index of the rows that expire, by time
    clock           the partition's stream time

Times are milliseconds. Stream time is the latest event time that the partition has read. Rows expire by it, and not by
the wall clock, so that reading the same records again gives the same results.
"""

import math
from collections.abc import Iterator

import msgspec

from crawlstream.schemas.codec import Codec
from crawlstream.streams.staged import StagedTable

_ROW_PREFIX = b"s"
_INDEX_PREFIX = b"x"
_CLOCK_KEY = b"clock"
_TIME_BYTES = 8
_MOST_FREED_AT_ONCE = 20_000  # the next commit frees the rest


class StateRow(msgspec.Struct, array_like=True):
    """A key's value as JSON. `ttl` and `expires_at` are 0 if it is kept for ever."""

    value: bytes
    ttl: int = 0
    expires_at: int = 0


_ROW: Codec[StateRow] = Codec(StateRow)
_CLOCK: Codec[int] = Codec(int)


class StateTable:
    """The rows of one partition. `ProcessorTask` moves its clock, and tells it of commits."""

    def __init__(self, table: StagedTable) -> None:
        self._table = table
        stored = table.get(_CLOCK_KEY)
        self._clock = _CLOCK.from_row(stored) if stored else 0
        self._flushed_clock = self._clock
        self._last_freed = b""  # so that a scan of the index does not walk over deleted rows
        self._next_expiry: float = 0  # no row expires before this, so until then the index is not scanned
        self._next_unflushed_expiry = math.inf  # among the rows that a scan cannot see yet

    def advance(self, event_time: int) -> None:
        self._clock = max(self._clock, event_time)

    def get(self, key: bytes) -> StateRow | None:
        row = self._stored(key)
        return row if row and self._is_live(row) else None

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        """Those that start with the prefix and have not expired, in no order."""
        for key, stored in self._table.scan_all(_ROW_PREFIX + prefix):
            if self._is_live(_ROW.from_row(stored)):
                yield key.removeprefix(_ROW_PREFIX)

    def put(self, key: bytes, value: bytes, ttl: int) -> None:
        self._remove_from_index(key)
        expires_at = self._clock + ttl if ttl else 0
        self._table.put(_ROW_PREFIX + key, _ROW.to_row(StateRow(value, ttl, expires_at)))
        if expires_at:
            self._table.put(_index_key(expires_at, key), b"1")
            self._next_expiry = min(self._next_expiry, expires_at)
            self._next_unflushed_expiry = min(self._next_unflushed_expiry, expires_at)

    def delete(self, key: bytes) -> None:
        self._remove_from_index(key)
        self._table.delete(_ROW_PREFIX + key)

    def flush(self) -> None:
        self._next_unflushed_expiry = math.inf
        if self._clock != self._flushed_clock:
            self._table.put(_CLOCK_KEY, _CLOCK.to_row(self._clock))
            self._flushed_clock = self._clock

    def free_expired(self) -> None:
        """For use after a commit. A scan sees only committed rows, so it goes only as far as that commit's clock."""
        if self._flushed_clock < self._next_expiry:
            return
        self._next_expiry = self._next_unflushed_expiry
        for freed, (index_key, _) in enumerate(self._table.scan(_INDEX_PREFIX, self._last_freed)):
            entry = index_key.removeprefix(_INDEX_PREFIX)
            expires_at = int.from_bytes(entry[:_TIME_BYTES])
            if expires_at > self._flushed_clock or freed == _MOST_FREED_AT_ONCE:
                self._next_expiry = min(self._next_expiry, expires_at)
                return
            self._table.delete(index_key)
            self._table.delete(_ROW_PREFIX + entry[_TIME_BYTES:])
            self._last_freed = index_key

    def _stored(self, key: bytes) -> StateRow | None:
        stored = self._table.get(_ROW_PREFIX + key)
        return _ROW.from_row(stored) if stored else None

    def _is_live(self, row: StateRow) -> bool:
        return not row.expires_at or row.expires_at > self._clock

    def _remove_from_index(self, key: bytes) -> None:
        row = self._stored(key)
        if row and row.expires_at:
            self._table.delete(_index_key(row.expires_at, key))


def _index_key(expires_at: int, key: bytes) -> bytes:
    return _INDEX_PREFIX + expires_at.to_bytes(_TIME_BYTES) + key
