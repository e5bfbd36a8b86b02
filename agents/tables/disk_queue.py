"""Tasks in key order under one prefix of the table. Only the first few are in memory."""

import heapq
from bisect import bisect_left
from operator import itemgetter

from crawlstream.schemas.codec import Codec
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable

TASK: Codec[Task] = Codec(Task)
SEQUENCE_BYTES = 8  # every key ends with its sequence number
_PAST_ALL = b"\xff" * 24
_sequence_of = itemgetter(slice(-SEQUENCE_BYTES, None))


class DiskQueue:
    """Memory holds every waiting task up to `_edge`, and the keys of those not committed, which a scan would miss.

    The edge is also the cursor: a scan starts there, and so does not walk over the rows that were deleted.
    """

    __slots__ = ("_edge", "_keys", "_table", "_taken", "_tasks", "_unwritten", "prefix", "waiting")

    def __init__(self, table: StagedTable, prefix: bytes, size: int) -> None:
        self.prefix = prefix
        self.waiting = size
        self._table = table
        self._edge = prefix if size else prefix + _PAST_ALL
        self._keys: list[bytes] = []  # a heap; it may keep keys that `_tasks` has lost
        self._tasks: dict[bytes, Task] = {}
        self._taken: tuple[bytes, ...] = ()
        self._unwritten: list[bytes] = []  # beyond the edge

    @property
    def size(self) -> int:
        """Its rows: a task that is being fetched keeps its own."""
        return self.waiting + len(self._taken)

    @property
    def loaded(self) -> int:
        return len(self._tasks) + len(self._unwritten)

    def push(self, key: bytes, task: Task) -> None:
        self._table.put(key, TASK.to_row(task))
        if key > self._edge:
            self._unwritten.append(key)
        else:
            self._hold(key, task)
        self.waiting += 1

    def peek(self, ahead: int) -> tuple[bytes, Task]:
        """The first waiting task, which must exist. If the disk must be read, `ahead` tasks are."""
        keys, tasks = self._keys, self._tasks
        while keys and keys[0] not in tasks:
            heapq.heappop(keys)
        if not keys or keys[0] > self._edge:
            self._load(ahead)
        return keys[0], tasks[keys[0]]

    def first_after(self, start: bytes) -> tuple[bytes, Task] | None:
        """The first committed task that waits beyond this key. It can be taken like one that `peek` gave."""
        for key, row in self._table.scan(self.prefix, start):
            if key not in self._taken:
                if key not in self._tasks:
                    self._hold(key, TASK.from_row(row))
                return key, self._tasks[key]
        return None

    def is_taken(self, key: bytes) -> bool:
        return key in self._taken

    def take(self, key: bytes) -> None:
        """Marks a task that `peek` gave as being worked on."""
        del self._tasks[key]
        self._taken += (key,)
        self.waiting -= 1

    def put_back(self, key: bytes, task: Task) -> None:
        self._untake(key)
        self._hold(key, task)
        self.waiting += 1

    def find_waiting(self, key: bytes) -> Task | None:
        row = None if key in self._taken else self._table.get(key)
        return TASK.from_row(row) if row else None

    def remove(self, key: bytes) -> None:
        """Whether it waits or was taken."""
        self._table.delete(key)
        if key in self._taken:
            self._untake(key)
        else:
            self._tasks.pop(key, None)
            self.waiting -= 1

    def trim(self, keep: int, uncommitted: bytes) -> bool:
        """Forgets all but the first `keep`, and those numbered `uncommitted` or later. True if it must come again."""
        if self._unwritten:  # they are in the order of their numbers
            del self._unwritten[: bisect_left(self._unwritten, uncommitted, key=_sequence_of)]
        if len(self._tasks) > keep:
            keys = sorted(self._tasks)
            self._edge = min(self._edge, keys[keep - 1])
            self._keys = keys[:keep] + [key for key in keys[keep:] if key[-SEQUENCE_BYTES:] >= uncommitted]
            self._tasks = {key: self._tasks[key] for key in self._keys}
        return len(self._tasks) > keep or bool(self._unwritten)

    def _hold(self, key: bytes, task: Task) -> None:
        self._tasks[key] = task
        heapq.heappush(self._keys, key)

    def _untake(self, key: bytes) -> None:
        at = self._taken.index(key)
        self._taken = self._taken[:at] + self._taken[at + 1 :]

    def _load(self, count: int) -> None:
        tasks = self._tasks
        for key in self._unwritten:
            if row := self._table.get(key):
                self._hold(key, TASK.from_row(row))
        self._unwritten.clear()
        if len(tasks) < self.waiting:
            for key, row in self._table.scan(self.prefix, self._edge):
                if key not in tasks and key not in self._taken:
                    self._hold(key, TASK.from_row(row))
                    count -= 1
                    if len(tasks) == self.waiting:
                        break
                    if not count:
                        self._edge = key
                        return
        self._edge = self.prefix + _PAST_ALL
