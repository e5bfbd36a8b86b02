"""One partition's waiting URLs: a queue for each origin and job, and indexes of those that wait for something else."""

import asyncio
import contextlib
import struct
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from crawlstream.agents.tables.disk_queue import SEQUENCE_BYTES, TASK, DiskQueue
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.messages import ROBOTS, Task
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable

# A task's key: origin, 0, job id, lane, then its slot. The other keys start with a byte that no origin has.
_SEQUENCE_KEY, _RETRIES, _SIZE, _REVISITS = b"\0sequence", b"\1", b"\2", b"\3"
_UNJUDGED = b"\4"  # then the job id and the slot: a task that waits for the plugins' URL hooks
# Revisits have a lane of their own, so that they and new URLs take turns.
_ROBOTS_LANE, _PAGE_LANE, _REVISIT_LANE = b"\0", b"\1", b"\2"
_pack_slot = struct.Struct(">IBHBQ").pack  # priority, weight, depth, staleness, sequence: the least goes first
_SLOT_BYTES = 16
_DUE_SLOT = struct.Struct(">QQ")  # milliseconds, sequence
_BEGUN, _ORDINARY, _DEEPEST = 0, 128, 0xFFFF
_LOADED_TASKS, _MOST_AHEAD = 8192, 256
_NUMBER: Codec[int] = Codec(int)


class Sizes(NamedTuple):
    queued: int  # with those that are being judged or fetched, and without requests for robots.txt
    retry: int
    revisit: int


class HostQueue(DiskQueue):
    __slots__ = ("for_robots", "job", "origin")

    def __init__(self, table: StagedTable, prefix: bytes, size: int) -> None:
        super().__init__(table, prefix, size)
        self.origin = prefix[:-10].decode()
        self.job = prefix[-9:-1]
        self.for_robots = prefix.endswith(_ROBOTS_LANE)


def _prefix(origin: str, task: Task) -> bytes:
    lane = _ROBOTS_LANE if task.kind == ROBOTS else _REVISIT_LANE if task.revisit else _PAGE_LANE
    return b"%b\0%b%b" % (origin.encode(), task.job, lane)


def _slot(task: Task, number: int) -> bytes:
    weight = _BEGUN if task.redirects or task.attempts else _ORDINARY - task.weight
    depth = 0 if task.revisit else task.depth if task.depth < _DEEPEST else _DEEPEST
    return _pack_slot(2**31 - task.priority, weight, depth, task.staleness, number)


def slot_of(key: bytes) -> bytes:
    return key[-_SLOT_BYTES:]


def staleness_of(slot: bytes) -> int:
    return slot[-SEQUENCE_BYTES - 1] if slot else 0


def is_revisit(key: bytes) -> bool:
    """Of a key that `next_due` or `timed` gave. The others are retries."""
    return key.startswith(_REVISITS)


class Frontier:
    """Set `on_waiting` and `on_gone` before `start`, and `on_unjudged` if any task can be that."""

    on_waiting: Callable[[HostQueue], None]  # it had no waiting task, and now has
    on_gone: Callable[[HostQueue], None]
    on_unjudged: Callable[[bytes], None]  # this job has such tasks

    def __init__(self, table: StagedTable) -> None:
        self._table = table
        self._queues: dict[bytes, HostQueue] = {}
        self._unjudged: dict[bytes, DiskQueue] = {}  # by job
        self._queued = 0
        self._resized: set[DiskQueue] = set()
        self._grown: set[DiskQueue] = set()
        self._sequence = self._stored(_SEQUENCE_KEY)
        self._flushed = self._sequence
        self._timed = {kind: DiskQueue(table, kind, self._stored(_SIZE + kind)) for kind in (_RETRIES, _REVISITS)}
        self._due_changed = asyncio.Event()
        self._ahead = _MOST_AHEAD

    async def start(self) -> None:
        await self.load()
        await self.announce()

    async def load(self) -> None:
        for count, (key, row) in enumerate(self._table.scan(_SIZE + b"h"), 1):
            queue = self._queues[key[1:]] = HostQueue(self._table, key[1:], _NUMBER.from_row(row))
            self._queued += 0 if queue.for_robots else queue.size
            if not count % 1000:
                await asyncio.sleep(0)
        for key, row in self._table.scan(_SIZE + _UNJUDGED):
            index = self._unjudged[key[2:]] = DiskQueue(self._table, key[1:], _NUMBER.from_row(row))
            self._queued += index.size
        self._share_memory()

    async def announce(self) -> None:
        """Only once all are loaded, since serving one queue can push to any other."""
        for count, queue in enumerate(list(self._queues.values()), 1):
            self.on_waiting(queue)
            if not count % 1000:
                await asyncio.sleep(0)
        for job in self._unjudged:
            self.on_unjudged(job)

    def sizes(self) -> Sizes:
        """For any thread."""
        return Sizes(self._queued, self._timed[_RETRIES].size, self._timed[_REVISITS].size)

    def next_number(self) -> int:
        """One that this partition never gave out in a transaction that committed."""
        self._sequence += 1
        return self._sequence

    def push(self, origin: str, task: Task) -> bytes:
        """Returns its slot."""
        return self.push_all(origin, (task,))[0]

    def push_all(self, origin: str, tasks: Sequence[Task]) -> list[bytes]:
        """Tasks of one job and lane. Returns their slots."""
        prefix = _prefix(origin, tasks[0])
        queue = self._queues.get(prefix)
        if queue is None:
            queue = self._queues[prefix] = HostQueue(self._table, prefix, 0)
        slots, push = [], queue.push
        for number, task in enumerate(tasks, self._sequence + 1):
            slots.append(slot := _slot(task, number))
            push(prefix + slot, task)
        self._sequence += len(tasks)
        self._queued += 0 if queue.for_robots else len(tasks)
        self._resized.add(queue)
        self._grown.add(queue)
        if queue.waiting == len(tasks):
            self.on_waiting(queue)
        return slots

    def peek(self, queue: DiskQueue) -> tuple[bytes, Task]:
        return queue.peek(self._ahead)

    def put_back(self, queue: HostQueue, key: bytes, task: Task) -> None:
        queue.put_back(key, task)
        self.on_waiting(queue)

    def remove(self, queue: HostQueue, key: bytes) -> None:
        queue.remove(key)
        self._queued -= not queue.for_robots
        self._resized.add(queue)

    def queue_of(self, origin: str, like: Task) -> HostQueue | None:
        return self._queues.get(_prefix(origin, like))

    def queues_of(self, job: bytes) -> list[HostQueue]:
        return [queue for queue in self._queues.values() if queue.job == job]

    def withdraw(self, origin: str, like: Task, slot: bytes) -> Task | None:
        """Removes and returns the task in this slot, if it still waits there or is being judged."""
        if self._unjudged and (row := self._table.get(key := _UNJUDGED + like.job + slot)):
            self.remove_unjudged(key)
            return TASK.from_row(row)
        queue = self.queue_of(origin, like)
        task = queue.find_waiting(queue.prefix + slot) if queue else None
        if queue and task:
            self.remove(queue, queue.prefix + slot)
        return task

    def push_unjudged(self, tasks: Sequence[Task]) -> list[bytes]:
        """Tasks of one job. Returns their slots."""
        job = tasks[0].job
        index = self._unjudged.get(job)
        if index is None:
            index = self._unjudged[job] = DiskQueue(self._table, _UNJUDGED + job, 0)
        slots = [_slot(task, self.next_number()) for task in tasks]
        for slot, task in zip(slots, tasks, strict=True):
            index.push(index.prefix + slot, task)
        self._queued += len(tasks)
        self._resized.add(index)
        self._grown.add(index)
        self.on_unjudged(job)
        return slots

    def unjudged(self, job: bytes) -> int:
        return self._unjudged[job].size if job in self._unjudged else 0

    def is_unjudged(self, job: bytes, slot: bytes) -> bool:
        return job in self._unjudged and self._table.get(_UNJUDGED + job + slot) is not None

    def take_unjudged(self, job: bytes, most: int) -> list[tuple[bytes, Task]]:
        """The first ones. Each keeps its row until `remove_unjudged`."""
        index, taken = self._unjudged[job], []
        for _ in range(min(most, index.waiting)):
            key, task = index.peek(most)
            index.take(key)
            taken.append((key, task))
        return taken

    def put_back_unjudged(self, key: bytes, task: Task) -> None:
        if (index := self._unjudged.get(task.job)) and index.is_taken(key):
            index.put_back(key, task)

    def remove_unjudged(self, key: bytes) -> bool:
        """False if it was withdrawn."""
        if self._table.get(key) is None:
            return False
        index = self._unjudged[key[1:-_SLOT_BYTES]]
        index.remove(key)
        self._queued -= 1
        self._resized.add(index)
        return True

    def push_later(self, task: Task, due: float, *, revisit: bool = False) -> None:
        index = self._timed[_REVISITS if revisit else _RETRIES]
        index.push(index.prefix + _DUE_SLOT.pack(int(due * 1000) + 1, self.next_number()), task)
        self._resized.add(index)
        self._grown.add(index)
        self._due_changed.set()

    async def next_due(self) -> tuple[bytes, Task]:
        """Waits until a task's time has come. It stays in its index until `remove_due`."""
        while True:
            wait = None
            if heads := [index.peek(_MOST_AHEAD) for index in self._timed.values() if index.waiting]:
                key, task = min(heads, key=lambda head: head[0][1:])
                if (wait := _DUE_SLOT.unpack(key[1:])[0] / 1000 - now()) <= 0:
                    return key, task
            self._due_changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait and wait + 0.001):
                    await self._due_changed.wait()

    def timed(self, after: bytes, most: int) -> list[tuple[bytes, Task]]:
        """The next committed tasks that wait for a time, in key order."""
        for kind in self._timed:
            rows = self._table.scan(kind, max(after, kind)) if kind >= after[:1] else ()
            if found := [(key, TASK.from_row(row)) for key, row in islice(rows, most)]:
                return found
        return []

    def remove_due(self, key: bytes) -> None:
        index = self._timed[key[:1]]
        index.remove(key)
        self._resized.add(index)

    def flush(self) -> None:
        for queue in self._resized:
            if queue.size:
                self._table.put(_SIZE + queue.prefix, _NUMBER.to_row(queue.size))
                continue
            self._table.delete(_SIZE + queue.prefix)
            if isinstance(queue, HostQueue):
                del self._queues[queue.prefix]
                self.on_gone(queue)
            elif queue.prefix.startswith(_UNJUDGED):
                del self._unjudged[queue.prefix[1:]]
        self._resized.clear()
        if self._sequence != self._flushed:
            self._table.put(_SEQUENCE_KEY, _NUMBER.to_row(self._sequence))
            self._flushed = self._sequence

    def committed(self) -> None:
        """What the last flush staged is now on disk, and need not stay in memory."""
        self._share_memory()
        uncommitted = (self._flushed + 1).to_bytes(SEQUENCE_BYTES)
        self._grown = {queue for queue in self._grown if queue.trim(self._ahead, uncommitted)}

    def _share_memory(self) -> None:
        self._ahead = max(1, min(_MOST_AHEAD, _LOADED_TASKS // (len(self._queues) or 1)))

    def _stored(self, key: bytes) -> int:
        row = self._table.get(key)
        return _NUMBER.from_row(row) if row else 0
