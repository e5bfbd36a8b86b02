"""Keeps one URL from costing more than itself: when our code raises on it, and when it crashes the process."""

import asyncio
import logging
import mmap
import os
import struct
from pathlib import Path
from typing import Self

from crawlstream.agents.jobs.catalog import BaseCatalog
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.telemetry.metrics import WorkerCounters
from crawlstream.agents.telemetry.traces import log_fields
from crawlstream.schemas.codec import FormatError
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.messages import Refusal, Task
from crawlstream.streams.partition import Partition
from crawlstream.streams.store import DamagedStoreError, UnusableStoreError

log = logging.getLogger(__name__)

CRASHES_TO_GIVE_UP = 3
_pack_time = struct.Struct(">d").pack

KEY_BYTES = 32
_SLOTS = 8192
_EMPTY = bytes(KEY_BYTES)


class CrashJournal:
    """A local file that names the tasks that a worker is handling, so that its next start can tell what it died on.

    It is mapped into memory: a write costs no system call, and outlives the process however that ends. `left_behind`
    has the keys that the file held when it was opened.
    """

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


class InternalErrors:
    """Turns an exception that nobody foresaw into a reason for one URL, a logged traceback and a metric.

    Left alone it would end the partition's owner, and then every next owner on the same URL.
    """

    def __init__(self, metrics: WorkerCounters) -> None:
        self._metrics = metrics

    def report(self, job: Job, task: Task, error: Exception) -> Refusal:
        self.raise_if_fatal(error)
        self._metrics.internal_errors += 1
        fields = log_fields(job, task.url, task.traceparent)
        log.error("Handling %s failed in a way that is not foreseen", task.url, exc_info=error, extra=fields)
        # The exception's own text may quote a secret, so only the log gets it.
        return Refusal(
            "internal_error", f"crawlstream raised {type(error).__name__}; the worker's log has the traceback"
        )

    @staticmethod
    def raise_if_fatal(error: Exception) -> None:
        """A table that cannot be read or written is no fault of the URL's, and must fail the partition."""
        if isinstance(error, DamagedStoreError | UnusableStoreError | FormatError):
            raise error


class CrashGuard:
    """Sets aside a URL whose handling kills the process, as a crash in a parser's C code or in a plugin does.

    The journal names the tasks in hand when a worker dies. Its next start reports them on the `jobs` topic, so every
    worker has the count. Most are bystanders, so a task's last try runs apart from the other suspects.
    """

    def __init__(self, journal: CrashJournal, catalog: BaseCatalog) -> None:
        self._journal = journal
        self._catalog = catalog
        self._last_try = asyncio.Lock()

    def report_last_crash(self) -> None:
        """For a worker's start. It blocks."""
        if suspects := self._journal.left_behind:
            log.warning("The last worker with these tables died while it handled %d URLs", len(suspects))
            self._catalog.report_crash(suspects)
        self._journal.clear()

    def refusal(self, seen_key: bytes, task: Task) -> Refusal | None:
        crashes = self._catalog.crashes
        if crashes and crashes.get(_journal_key(seen_key, task), 0) >= CRASHES_TO_GIVE_UP:
            return Refusal("crashed", f"a worker died while handling it, {CRASHES_TO_GIVE_UP} times")
        return None

    async def watch(self, partition: Partition, seen_key: bytes, task: Task) -> "CrashWatch":
        """Waits if the task is a suspect. Use the result in a `with` block, at once."""
        key = _journal_key(seen_key, task)
        crashes = self._catalog.crashes.get(key, 0)
        if crashes:  # so that another crash does not undo what was done since the last
            await partition.wait_for_commit()
        if crashes < CRASHES_TO_GIVE_UP - 1:
            return CrashWatch(self._journal, key, None)
        await self._last_try.acquire()
        return CrashWatch(self._journal, key, self._last_try)


class CrashWatch:
    """One try of one task. From `begin` until `end`, or the end of its block, a crash counts against the task.

    Waits for a host or for the browser are left out, or a worker that is killed would blame all its slow hosts.
    """

    __slots__ = ("_journal", "_key", "_lock", "_offset")

    def __init__(self, journal: CrashJournal, key: bytes, held_lock: asyncio.Lock | None) -> None:
        self._journal = journal
        self._key = key
        self._lock = held_lock
        self._offset: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        if self._lock:
            self._lock.release()

    def begin(self) -> None:
        if self._offset is None:
            self._offset = self._journal.add(self._key)

    def end(self) -> None:
        if self._offset is not None:
            self._journal.remove(self._offset)
            self._offset = None


def _journal_key(seen_key: bytes, task: Task) -> bytes:
    """With the time of its seed, so that the `retry` command gives a URL a clean record."""
    return seen_key + _pack_time(task.seeded_at)
