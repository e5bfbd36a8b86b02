"""Keeps an endless supply of better-ranked URLs from starving the others of their queue."""

from crawlstream.agents.tables.disk_queue import SEQUENCE_BYTES, DiskQueue
from crawlstream.schemas.messages import Task

_STRICT_SECONDS = 60.0
_ONE_IN = 8
_SECONDS_BETWEEN_SEARCHES = 1.0  # a search may walk over deleted rows
_DEPTH_AND_STALENESS_BYTES = 3


class Aging:
    """Once a queue has been served for a minute, every eighth request goes to a lesser rank, each rank in its turn."""

    __slots__ = ("_last_chosen", "_next_search", "_served")

    def __init__(self, now: float) -> None:
        self._next_search = now + _STRICT_SECONDS
        self._served = 0
        self._last_chosen = b""

    def choose(self, queue: DiskQueue, head: bytes, now: float, *, keep_depth: bool) -> tuple[bytes, Task] | None:
        """A task to take instead of the queue's head, if it is time for one.

        With `keep_depth` only priority and weight make a rank: under a depth limit, the order by depth decides what
        is reached at all.
        """
        if self._served < _ONE_IN - 1 or now < self._next_search:
            return None
        rank_bytes = len(head) - SEQUENCE_BYTES
        if keep_depth:
            rank_bytes -= _DEPTH_AND_STALENESS_BYTES
        # The rank after the last chosen one, or else the rank after the head's.
        for key in dict.fromkeys((max(head, self._last_chosen), head)):
            if found := queue.peek_after(key[:rank_bytes] + b"\xff" * 16):
                return found
        self._start_over(now)
        return None

    def served(self, key: bytes, now: float, *, chosen: bool) -> None:
        """`chosen` says that the task came from `choose`."""
        self._served += 1
        if chosen:
            self._last_chosen = key
            self._start_over(now)

    def _start_over(self, now: float) -> None:
        self._served = 0
        self._next_search = now + _SECONDS_BETWEEN_SEARCHES
