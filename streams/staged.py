"""A table as its owner sees it: writes that wait for their commit, over the store."""

from collections.abc import Callable, Iterator

from crawlstream.streams.store import Store

# What a staged row costs in memory beyond its bytes, so that many small rows count too.
ROW_OVERHEAD = 200


class StagedTable:
    """Reads see three layers: the staged writes, those of the commit under way, and the store.

    `on_change` is called at the first write after each commit begins. `size` is what the staged writes weigh.
    """

    def __init__(self, store: Store, on_change: Callable[[], None]) -> None:
        self.store = store
        self.size = 0
        self._on_change = on_change
        self._staged: dict[bytes, bytes | None] = {}
        self._committing: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> bytes | None:
        if key in self._staged:
            return self._staged[key]
        if key in self._committing:
            return self._committing[key]
        return self.store.get(key)

    def absent(self, keys: list[bytes]) -> set[bytes]:
        """Returns the keys that have no row, in one read."""
        if len(keys) < 4:
            return {key for key in keys if self.get(key) is None}
        missing = {key for key, row in zip(keys, self.store.get_all(keys), strict=True) if row is None}
        for layer in self._committing, self._staged:
            for key in layer.keys() & keys:
                if layer[key] is None:
                    missing.add(key)
                else:
                    missing.discard(key)
        return missing

    def put(self, key: bytes, value: bytes) -> None:
        if not self._staged:
            self._on_change()
        self._staged[key] = value
        self.size += len(key) + len(value) + ROW_OVERHEAD

    def put_all(self, rows: dict[bytes, bytes]) -> None:
        if not self._staged:
            self._on_change()
        self._staged.update(rows)
        self.size += sum(map(len, rows)) + sum(map(len, rows.values())) + len(rows) * ROW_OVERHEAD

    def delete(self, key: bytes) -> None:
        if not self._staged:
            self._on_change()
        self._staged[key] = None
        self.size += len(key) + ROW_OVERHEAD

    def scan(self, prefix: bytes, after: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """Rows in key order, with their staged values. A key that was never committed is not among them."""
        for key, stored in self.store.scan(after + b"\0" if after else prefix):
            if not key.startswith(prefix):
                return
            value = self._staged.get(key, self._committing.get(key, stored))
            if value is not None:
                yield key, value

    def scan_all(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        """As `scan`, and then the rows that were never committed. It looks at every staged key, so it is slower."""
        layers = (self._committing, self._staged)
        uncommitted = {key for layer in layers for key in layer if key.startswith(prefix)}
        for row in self.scan(prefix):
            uncommitted.discard(row[0])
            yield row
        for key in uncommitted:
            value = self.get(key)
            if value is not None:
                yield key, value

    def freeze(self) -> dict[bytes, bytes | None]:
        """The writes of the next transaction. Reads still see them."""
        self._committing = self._staged
        self._staged = {}
        self.size = 0
        return self._committing

    def apply(self, offset: int) -> None:
        """Moves the frozen writes into the store, once Kafka has them."""
        rows = self._committing
        keys = sorted(rows)  # RocksDB takes them faster in order
        self.store.write(zip(keys, map(rows.get, keys), strict=True), offset, synced=True)
        self._committing = {}
