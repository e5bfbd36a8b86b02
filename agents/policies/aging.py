"""Keeps an endless supply of better URLs from starving the others of their queue."""

from crawlstream.agents.tables.disk_queue import SEQUENCE_BYTES, DiskQueue
from crawlstream.schemas.messages import Task

_STRICT_SECONDS = 60.0
_ONE_IN = 8
_LEAST_SECONDS = 1.0  # between two searches, which may walk over deleted rows
_DEPTH_AND_STALENESS_BYTES = 3


class Aging:
    """Once a queue has been served for a minute, every eighth turn goes to a lesser rank, each rank in its turn."""

    __slots__ = ("_due", "_last", "_turns")

    def __init__(self, now: float) -> None:
        self._due = now + _STRICT_SECONDS
        self._turns = 0
        self._last = b""

    def choose(self, queue: DiskQueue, best: bytes, now: float, *, keep_depth: bool) -> tuple[bytes, Task] | None:
        """A task to take instead of `best`. Under a depth limit the order by depth decides what is reached."""
        if self._turns < _ONE_IN - 1 or now < self._due:
            return None
        rank = len(best) - SEQUENCE_BYTES - _DEPTH_AND_STALENESS_BYTES * keep_depth
        for key in dict.fromkeys((max(best, self._last), best)):
            if found := queue.first_after(key[:rank] + b"\xff" * 16):
                return found
        self._turns, self._due = 0, now + _LEAST_SECONDS
        return None

    def served(self, key: bytes, now: float, *, chosen: bool) -> None:
        self._turns += 1
        if chosen:
            self._turns, self._due, self._last = 0, now + _LEAST_SECONDS, key
