"""One owned partition: what is staged for its next transaction, and the commit."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

import msgspec

from crawlstream.schemas.codec import Codec
from crawlstream.streams.claim import Claim
from crawlstream.streams.clock import now
from crawlstream.streams.lease import LEASE_SECONDS, Lease
from crawlstream.streams.names import HOSTS, Names
from crawlstream.streams.staged import ROW_OVERHEAD, StagedTable
from crawlstream.streams.writer import Headers, Record

_OWNER_KEY = b"\0owner"
_LONGEST_INTERVAL, _RECHECK_SECONDS = 1.0, 0.1
_MANY_RECORDS = 10


class _OwnerRow(msgspec.Struct, array_like=True):
    """In every transaction, because an empty one succeeds even for a writer that was fenced."""

    leased: bool = False
    unsure_until: float = 0.0
    positions: dict[str, tuple[str, int]] = {}  # by input topic: its id, and the next offset to read


_OWNER: Codec[_OwnerRow] = Codec(_OwnerRow)


class PartitionProcessor(Protocol):
    """What works on a partition."""

    async def start(self) -> None: ...

    def flush(self) -> None:
        """Stage what is kept in memory: a commit begins."""

    def committed(self) -> None:
        """What the last flush staged is in the tables."""

    def resumed(self) -> None:
        """There may be room, or a lease, again."""

    def busy(self) -> bool:
        """Whether something was done to the outside world whose result is not staged yet."""

    def close(self) -> None: ...


class Pacing:
    """Shared by a worker's partitions: the more there are, the less each may stage and commit."""

    def __init__(self) -> None:
        self.share(1)

    def share(self, partitions: int) -> None:
        self.interval = min(_LONGEST_INTERVAL, max(0.25, partitions / 20))
        self.staged_limit = max(2 * 2**20, min(8 * 2**20, 48 * 2**20 // max(1, partitions)))


class Partition:
    def __init__(self, claim: Claim, names: Names, pacing: Pacing, on_failure: Callable[[Exception], None]) -> None:
        self.number = claim.number
        self.closed = False
        self.commit_started: float | None = None
        self.commits = 0
        self.tables = {name: StagedTable(store, self.changed) for name, store in claim.stores.items()}
        self.record_limits = {topic: info.record_limit for topic, info in claim.topics.items()}
        # By output topic: what is emitted from now on lies at this offset or later.
        self.floors = {topic: claim.ends[topic] for topic in names.outputs}

        stored = self.tables[HOSTS].get(_OWNER_KEY)
        row = _OWNER.from_row(stored) if stored else _OwnerRow()
        # Until then an earlier owner may have done things that it never committed.
        self.unsure_until = claim.fenced_at + LEASE_SECONDS if row.leased else row.unsure_until
        self.positions = {topic: claim.resume_offset(topic, row.positions.get(topic)) for topic in names.inputs}
        self.committed_positions = dict(self.positions)

        self._claim = claim
        self._names = names
        self._pacing = pacing
        self._on_failure = on_failure
        self._lease = Lease()
        self._tenant: PartitionProcessor | None = None
        self._records: list[Record] = []
        self._record_bytes = 0
        self._dirty = False
        self._attention = asyncio.Event()
        self._after_commit = asyncio.Event()
        self._committing = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, tenant: PartitionProcessor) -> None:
        self._mark_synced()
        self._tenant = tenant
        await tenant.start()
        self.spawn(self._commit_when_due())

    def emit(self, topic: str, key: bytes | None, value: bytes, partition: int = -1, headers: Headers = None) -> None:
        self._records.append((topic, self.number if partition < 0 else partition, key, value, headers))
        self._record_bytes += len(value) + ROW_OVERHEAD
        self.changed()

    def consumed(self, topic: str, offset: int) -> None:
        self.positions[topic] = offset + 1
        self.changed()

    def changed(self) -> None:
        if not self._dirty:
            self._dirty = True
            self._attention.set()

    def full(self) -> bool:
        if self._staged_bytes() < self._pacing.staged_limit:
            return False
        self._attention.set()
        return True

    async def room(self) -> None:
        """Back-pressure: waits while Kafka is behind."""
        while not self.closed and self.full():
            await self._after_commit.wait()

    async def rest(self) -> None:
        """Between the steps of a long chore."""
        await asyncio.sleep(0)
        await self.room()

    async def settled(self) -> None:
        """Waits until all that is staged now is in the tables."""
        wanted = self.commits + 1 + self._committing.locked()
        while self.commits < wanted and not self.closed:
            self.changed()
            await self._after_commit.wait()

    def leased(self, moment: float) -> bool:
        """Whether it may act on the outside world now. Asking is what keeps the lease renewed."""
        if self._lease.held(moment):
            return True
        self._attention.set()
        return False

    @property
    def suspended(self) -> bool:
        return not self._lease.open

    async def next_commit(self) -> None:
        await self._after_commit.wait()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs it until the partition closes. If it raises, the partition fails."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    def fail(self, error: Exception) -> None:
        """Drops all that is not committed. It will be done again, by whoever claims the partition next."""
        if not self.closed:
            self.close()
            self._on_failure(error)

    async def suspend(self, patience: float) -> None:
        """Starts nothing more, waits for what has started, and commits the mark that spares a successor its wait."""
        self._lease.open = False
        deadline = now() + patience
        while not self.closed and self._tenant and self._tenant.busy() and now() < deadline:
            await asyncio.sleep(0.02)
        try:
            if not self.closed and (self._dirty or self._lease.recorded or self._committing.locked()):
                await self._commit()
                self._mark_synced()
        except Exception as error:
            self.fail(error)

    def resume(self) -> None:
        self._lease.open = True
        self._attention.set()
        self._notify()

    def close(self) -> None:
        """The caller closes the claim."""
        self.closed = True
        self._lease.open = False
        for task in self._tasks:
            task.cancel()
        if self._tenant:
            self._tenant.close()
        self._after_commit.set()

    async def _commit(self) -> None:
        """The delivery guarantee. One transaction holds everything, and RocksDB is written only after it."""
        async with self._committing:
            if self.closed or self._tenant is None:
                return
            started = self.commit_started = now()
            positions, was_full = dict(self.positions), self.full()
            self._tenant.flush()
            stored = {topic: (self._claim.topics[topic].id, offset) for topic, offset in positions.items()}
            row = _OwnerRow(self._lease.before_commit(started), self.unsure_until, stored)
            self.tables[HOSTS].put(_OWNER_KEY, _OWNER.to_row(row))
            tables = {(self._names.changelogs[name], self.number): t for name, t in self.tables.items() if t.size}
            changes = {place: table.freeze() for place, table in tables.items()}
            records, self._records, self._record_bytes, self._dirty = self._records, [], 0, False
            if was_full:  # the next transaction can be filled meanwhile
                self._notify()

            offsets = await self._claim.commit(records, changes)
            if self.closed:
                return

            for place, table in tables.items():
                table.apply(offsets[place])
            for topic, floor in self.floors.items():
                self.floors[topic] = offsets.get((topic, self.number), floor - 1) + 1
            self._lease.after_commit(started)
            self.committed_positions, self.commit_started = positions, None
            self.commits += 1
            self._tenant.committed()
            self._notify()

    async def _commit_when_due(self) -> None:
        last = 0.0
        while True:
            self._attention.clear()
            moment = now()
            wait = self._seconds_to_commit(moment, last)
            if wait is not None and wait <= 0:
                last = moment
                await self._commit()
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._attention.wait()

    def _seconds_to_commit(self, moment: float, last: float) -> float | None:
        if self._lease.lacking(moment) or self.full():
            return 0
        if self._dirty or self._lease.needs_commit(moment):
            if moment < last + self._pacing.interval:
                return last + self._pacing.interval - moment
            # A transaction costs the broker as much as dozens of pages, and under load nobody waits for this one.
            loaded = len(self._records) >= _MANY_RECORDS and self._tenant is not None and self._tenant.busy()
            return min(_RECHECK_SECONDS, last + _LONGEST_INTERVAL - moment) if loaded else 0
        return 0.25 if self._lease.recorded else None

    def _staged_bytes(self) -> int:
        size = self._record_bytes
        for table in self.tables.values():
            size += table.size
        return size

    def _notify(self) -> None:
        self._after_commit.set()
        self._after_commit = asyncio.Event()
        if self._tenant:
            self._tenant.resumed()

    def _mark_synced(self) -> None:
        for table in () if self.closed else self.tables.values():
            table.store.write((), table.store.offset, synced=True)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self.fail(error)
