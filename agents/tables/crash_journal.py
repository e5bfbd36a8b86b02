"""A local file that names the tasks that a worker is handling, so that its next start can tell what it died on.

It is mapped into memory: a write costs no system call, and outlives the process however that ends.
"""

import mmap
import os
from pathlib import Path

from crawlstream.schemas.errors import CrawlstreamError

KEY_BYTES = 32
_SLOTS = 8192
_EMPTY = bytes(KEY_BYTES)


class CrashJournal:
    """`left_behind` has the keys that the file held when it was opened."""

    def __init__(self, path: Path) -> None:
        size = _SLOTS * KEY_BYTES
        try:
            with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
                old = file.read(size)
                # Written out in full, since a mapped write to a hole in a full disk would kill the process.
                file.write(bytes(size - len(old)))
                file.flush()
                self._map = mmap.mmap(file.fileno(), size)
        except OSError as error:
            raise CrawlstreamError(f"Cannot use {path}: {error.strerror}") from None
        keys = (self._map[offset : offset + KEY_BYTES] for offset in range(0, size, KEY_BYTES))
        self.left_behind = {key for key in keys if key != _EMPTY}
        self._free = list(range(0, size, KEY_BYTES))

    def clear(self) -> None:
        """Blames no task: for a start that has reported `left_behind`, and for an exit whose cause is known."""
        self._map[:] = bytes(len(self._map))

    def add(self, key: bytes) -> int | None:
        """Returns what `remove` takes. A task for which there is no room is not noted."""
        if not self._free:
            return None
        offset = self._free.pop()
        self._map[offset : offset + KEY_BYTES] = key
        return offset

    def remove(self, offset: int) -> None:
        self._map[offset : offset + KEY_BYTES] = _EMPTY
        self._free.append(offset)
