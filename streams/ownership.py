"""Which partitions this worker owns: claim, recover, run, hand over. Faust reports the group's moves here."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from confluent_kafka import KafkaException

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.claim import Claim, claim_partitions
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster, TopicAndPartition, describe_error, is_forbidden
from crawlstream.streams.names import TABLES
from crawlstream.streams.partition import Pacing, Partition, PartitionProcessor
from crawlstream.streams.store import DamagedStoreError, store_options

log = logging.getLogger(__name__)

T = TypeVar("T", bound=PartitionProcessor)
InputHeaders = Sequence[tuple[str, bytes | None]]

_HANDOVER_SECONDS = 2.0  # every worker's partitions stand still until the slowest has let go
_RECOVERY_STALL_SECONDS = 20.0
_MOST_FAILURES = 8  # of one partition, with no commit between them
_STEP_SECONDS = 0.01


class InputRecord(Protocol):
    offset: int
    key: bytes | None
    value: bytes | None
    headers: InputHeaders


@dataclass
class Batch:
    """One poll's records of one partition."""

    topic: str
    partition: int
    start: int  # no record from this offset up to the first of `records` is left out
    records: Sequence[InputRecord]


class Group(Protocol):
    """What the consumer does for us."""

    async def read_from(self, positions: Mapping[TopicAndPartition, int]) -> None: ...

    def rejoin(self) -> None: ...


class PartitionOwner(Generic[T]):
    def __init__(
        self,
        cluster: Cluster,
        folder: Path,
        partitions: int,
        new_tenant: Callable[[Partition], T],
        group: Group,
        on_fatal: Callable[[BaseException], None],
    ) -> None:
        self.ready = False
        self.moved_at = now()  # when it was last ready, or last restored something
        self.running: dict[int, tuple[Partition, T]] = {}
        self._cluster = cluster
        self._folder = folder
        self._options = store_options(partitions * len(TABLES))
        self._new_tenant = new_tenant
        self._group = group
        self._on_fatal = on_fatal
        self._pacing = Pacing()
        self._claims: dict[int, Claim] = {}
        self._generation = -1
        self._round: asyncio.Task[None] | None = None
        self._recovered = asyncio.Event()
        self._failures: dict[int, int] = {}
        self._stopping = False
        self._lost_work = False

    async def revoked(self) -> None:
        """Running partitions are only suspended, since most of them come straight back."""
        if self._stopping:
            # Joining again would cut the drain short, or leave a dead member for the others to wait out.
            await asyncio.Event().wait()
        await self._suspend(_HANDOVER_SECONDS)

    def assigned(self, numbers: set[int], generation: int, recover: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Returns at once: no heartbeat is sent while the consumer waits for this."""
        if self._stopping:
            return
        missed_a_generation = generation - self._generation not in (0, 1)
        self._generation = generation
        for number in list(self.running):
            if number not in numbers or missed_a_generation:
                self._release(number)
        self._pacing.share(len(numbers))
        for partition, _ in self.running.values():
            partition.resume()
        self._round = asyncio.create_task(self._take(sorted(numbers - set(self.running)), recover))

    def recovery_ended(self) -> None:
        self._recovered.set()

    def recovering(self, number: int) -> Claim | None:
        return None if number in self.running else self._claims.get(number)

    def owned(self) -> int:
        return len(self._claims)

    def unrecovered(self) -> int:
        """The changelog offsets that are still to be restored. For any thread."""
        claims = list(self._claims.values())
        return sum(
            max(0, end - claim.stores[table].offset) for claim in claims for table, end in claim.barriers.items()
        )

    def restore(self, table: str, batch: Batch) -> None:
        claim = self.recovering(batch.partition)
        # A batch from before a seek, or after one that Faust dropped, must not leave a hole.
        if claim is None or batch.start > (store := claim.stores[table]).offset + 1:
            return
        held = store.offset
        if (last := batch.records[-1].offset) > held:
            try:
                store.write(((r.key, r.value) for r in batch.records if r.offset > held and r.key), last, synced=False)
            except Exception as error:
                self._failed(batch.partition, error)
            self.moved_at = now()

    async def feed(self, batch: Batch, handle: Callable[[T, InputRecord], Awaitable[None]]) -> None:
        """Hands each unread record to `handle`, which must not wait between its first write and its return."""
        if batch.partition not in self.running:
            return
        partition, tenant = self.running[batch.partition]
        try:
            if batch.start > (position := partition.positions[batch.topic]):
                await self._group.read_from({(batch.topic, batch.partition): position})
                return
            rested = now()
            for record in batch.records:
                if now() - rested > _STEP_SECONDS:
                    await partition.rest()
                    rested = now()
                if record.offset >= position and not partition.closed:
                    await handle(tenant, record)
                    partition.consumed(batch.topic, record.offset)
            await partition.room()
        except Exception as error:
            partition.fail(error)

    async def stop(self, patience: float) -> bool:
        """Drains and commits for good. Returns whether every partition's work reached Kafka."""
        self._stopping = True
        await self._suspend(patience)
        for partition, _ in self.running.values():
            partition.close()
        return not self._lost_work

    def positions(self) -> dict[TopicAndPartition, int]:
        """How far the inputs are read, as committed."""
        return {(t, n): at for n, (p, _) in self.running.items() for t, at in p.committed_positions.items()}

    def close(self) -> None:
        for number in list(self._claims):
            self._release(number)

    async def _suspend(self, patience: float) -> None:
        self.ready = False
        if self._round:
            self._round.cancel()
            await asyncio.wait([self._round])
        for number in set(self._claims) - set(self.running):
            self._release(number)
        await asyncio.gather(*(partition.suspend(patience) for partition, _ in self.running.values()))

    async def _take(self, numbers: list[int], recover: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            await self._claim(numbers)
            self._recovered.clear()
            await recover()
            if not await self._wait_for_recovery(numbers):
                log.warning("Recovery did not reach the end of the changelogs. Starting it again")
                self._group.rejoin()
                return
            for number in numbers:
                await self._run(number)
            positions = {(t, n): at for n, (p, _) in self.running.items() for t, at in p.positions.items()}
            await self._group.read_from(positions)
            self.moved_at = now()
            self.ready = all(number in self.running for number in numbers)
            log.info(
                "Ready, with %s", f"partitions {sorted(self.running)}" if self.running else "no partition: a spare"
            )
        except Exception as error:
            self._on_fatal(error)

    async def _claim(self, numbers: list[int]) -> None:
        while numbers:
            try:
                claims = await claim_partitions(self._cluster, numbers, self._folder, self._options)
            except KafkaException as error:
                if is_forbidden(error):
                    raise
                log.warning("Cannot claim partitions %s yet: %s", numbers, describe_error(error))
                await asyncio.sleep(1)
            else:
                self._claims |= {claim.number: claim for claim in claims}
                log.info("Recovering partitions %s", numbers)
                return

    async def _wait_for_recovery(self, numbers: list[int]) -> bool:
        started = now()
        while now() - max(started, self.moved_at) < _RECOVERY_STALL_SECONDS:
            try:
                await asyncio.wait_for(self._recovered.wait(), 1)
            except TimeoutError:
                continue
            # Faust logs a failure to apply a batch and goes on, so its word is not enough.
            return all(number in self._claims and self._claims[number].recovered for number in numbers)
        return False

    async def _run(self, number: int) -> None:
        partition = None
        try:
            partition = Partition(
                self._claims[number], self._cluster.names, self._pacing, partial(self._failed, number)
            )
            tenant = self._new_tenant(partition)
            await partition.start(tenant)
            self.running[number] = partition, tenant
        except Exception as error:
            self._failed(number, error)
        finally:
            if partition and number not in self.running:
                partition.close()

    def _failed(self, number: int, error: Exception) -> None:
        worked = number in self.running and self.running[number][0].commits > 0
        self._failures[number] = 1 if worked else self._failures.get(number, 0) + 1
        self._release(number)
        self.ready = False
        self._lost_work = self._stopping
        if isinstance(error, KafkaException) and not is_forbidden(error):
            cause = describe_error(error)
        elif isinstance(error, DamagedStoreError):
            cause = f"a local table is damaged ({error})"
        else:
            self._on_fatal(error)
            return
        if self._failures[number] >= _MOST_FAILURES:
            self._on_fatal(CrawlstreamError(f"Partition {number} failed {_MOST_FAILURES} times in a row: {cause}"))
        log.warning("Partition %d drops what it has not committed, and is claimed anew: %s", number, cause)
        self._group.rejoin()

    def _release(self, number: int) -> None:
        if number in self.running:
            self.running.pop(number)[0].close()
        if number in self._claims:
            self._claims.pop(number).close()
