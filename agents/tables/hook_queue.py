"""The tasks that wait for the plugins' URL hooks, in the `frontier` table.

0x04 + job id + sort key  -> Task
"""

import asyncio
from collections.abc import Sequence

from crawlstream.agents.tables.disk_queue import TASK, DiskQueue, QueueGroup, SequenceNumbers
from crawlstream.agents.tables.frontier import SORT_KEY_BYTES, new_sort_keys
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable

_PREFIX = b"\4"


class HookQueue(QueueGroup[DiskQueue]):
    """A queue for each job, between the admit stage, which cannot wait, and the URL hooks, which may be slow."""

    def __init__(self, table: StagedTable, sequence: SequenceNumbers) -> None:
        super().__init__(table, sequence, (_PREFIX,), DiskQueue)
        self.nonempty: asyncio.Queue[bytes] = asyncio.Queue()  # tells the URL hooks which jobs have a task again

    @property
    def size(self) -> int:
        """For any thread."""
        return sum(queue.size for queue in list(self._queues.values()))

    def size_of(self, job_id: bytes) -> int:
        return self._size(_PREFIX + job_id)

    async def load(self) -> None:
        await super().load()
        for prefix in self._queues:
            self.nonempty.put_nowait(prefix.removeprefix(_PREFIX))

    def push(self, tasks: Sequence[Task]) -> list[bytes]:
        """Queues tasks of one job, and returns their sort keys."""
        sort_keys = new_sort_keys(tasks, self._sequence)
        queue = self._queue_to_push_to(_PREFIX + tasks[0].job)
        if not queue.waiting:
            self.nonempty.put_nowait(tasks[0].job)
        for sort_key, task in zip(sort_keys, tasks, strict=True):
            queue.push(queue.prefix + sort_key, task)
        return sort_keys

    def has(self, job_id: bytes, sort_key: bytes) -> bool:
        queue = self._queues.get(_PREFIX + job_id)
        return queue is not None and queue.has(queue.prefix + sort_key)

    def take(self, job_id: bytes, most: int) -> list[tuple[bytes, Task]]:
        """The job's first tasks, with their sort keys. Each keeps its row until it is withdrawn."""
        queue = self._queues[_PREFIX + job_id]
        taken = []
        for _ in range(min(most, queue.waiting)):
            key, task = queue.peek(most)
            queue.take(key)
            taken.append((key[-SORT_KEY_BYTES:], task))
        return taken

    def put_back(self, sort_key: bytes, task: Task) -> None:
        queue = self._queues.get(_PREFIX + task.job)
        if queue and queue.is_taken(queue.prefix + sort_key):
            queue.put_back(queue.prefix + sort_key, task)

    def withdraw(self, job_id: bytes, sort_key: bytes) -> Task | None:
        """Removes and returns the task with this sort key, whether it waits or was taken. None if it is gone."""
        queue = self._queues.get(_PREFIX + job_id)
        if queue is None:
            return None
        row = self._table.get(queue.prefix + sort_key)
        if row is None:
            return None
        self._remove(queue, queue.prefix + sort_key)
        return TASK.from_row(row)
