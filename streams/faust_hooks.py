"""Every use of the private parts of Faust, mode and aiokafka. docs/architecture.md gives the reason for each."""

import asyncio
import dataclasses
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NoReturn, Protocol, cast

import aiokafka
import faust
from aiokafka.errors import IllegalStateError, KafkaError
from faust.app import base
from faust.stores import STORES
from faust.stores.base import SerializedStore
from faust.tables import TableManager
from faust.tables.recovery import Recovery
from faust.transport.drivers import TRANSPORTS
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from crawlstream.streams.clock import now
from crawlstream.streams.cluster import TopicAndPartition
from crawlstream.streams.names import Names
from crawlstream.streams.ownership import Batch, PartitionOwner

log = logging.getLogger(__name__)

# A fetch that waits at the broker leaves out partitions whose last records were still unread, so waits are
# short while records flow. They are long otherwise, to keep an idle worker idle.
_BUSY_WAIT_MS, _IDLE_WAIT_MS, _BUSY_SECONDS = 100, 1000, 2.0


class Host(Protocol):
    """The worker process that the app runs in."""

    owner: PartitionOwner[Any]

    async def prepare(self) -> None:
        """Runs before the consumer starts, and sets `owner`."""

    def consumer_settings(self) -> dict[str, Any]: ...

    def die(self, error: BaseException) -> NoReturn: ...


class App(faust.App):
    host: Host
    names: Names
    _recovering_round = -1

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False  # all writing is done in our transactions
        enable_web = False  # Faust's server binds every address and serves the tables

    @classmethod
    def create(cls, names: Names) -> "App":
        app = cls(
            names.group,
            broker="crawlstream://",
            store="crawlstream://",
            TableManager=_Tables,
            Worker=_Worker,
            canonical_url="http://crawlstream",  # a static member that returns must present the same one
            table_standby_replicas=0,
            topic_disable_leader=True,
            topic_allow_declare=False,
            stream_buffer_maxsize=8,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            worker_redirect_stdouts=False,
        )
        app.names = names
        app.on_partitions_revoked.connect(app._hand_over)
        for table, topic in names.changelogs.items():
            app.Table(table, changelog_topic=app.raw_topic(topic), recovery_buffer_size=2)
        return app

    def raw_topic(self, name: str) -> Any:
        """Each event's value is a Batch. Faust keeps no offsets for it."""
        return self.topic(name, key_serializer="raw", value_serializer="raw", acks=False)

    def run_worker(self) -> NoReturn:
        self.finalize()
        _Worker(self, loglevel=logging.WARNING, loop=self.loop).execute_from_commandline()

    @property
    def group(self) -> "GroupThread":
        return cast(GroupThread, cast(Any, self.consumer)._thread)

    async def on_first_start(self) -> None:
        await self.host.prepare()

    def on_rebalance_end(self) -> None:
        if self._recovering_round == self.rebalancing_count:
            super().on_rebalance_end()
            self.host.owner.recovery_ended()

    async def _hand_over(self, *_: object, **__: object) -> None:
        await self.host.owner.revoked()

    def _crash(self, reason: BaseException) -> None:
        self.host.die(reason)


def batch_of(event: Any) -> Batch:
    return cast(Batch, event.message.value)


class _Worker(faust.Worker):
    """Faust's shutdown takes seconds and hands nothing over, and its SIGUSR2 opens a debugger."""

    def install_signal_handlers(self) -> None:
        pass

    def on_setup_root_logger(self, logger: logging.Logger, level: int) -> None:
        self.spinner = None

    def on_worker_shutdown(self) -> None:
        started = self._starting_fut
        error = started.exception() if started and started.done() and not started.cancelled() else None
        cast(App, self.app).host.die(error or RuntimeError("Faust stopped by itself"))


class GroupThread(driver.AIOKafkaConsumerThread):
    """The consumer's thread. A partition is read only between a seek of ours and the next rebalance."""

    app: App
    polled_at = heard_at = 0.0
    empty_ranges: Mapping[TopicAndPartition, tuple[int, int]] = MappingProxyType({})
    _busy_at = 0.0
    _next: dict[TopicAndPartition, int]

    async def read_from(self, positions: Mapping[TopicAndPartition, int]) -> None:
        await self._call(self._seek_paused, positions)
        self.resume(positions)

    def resume(self, tps: Iterable[TopicAndPartition]) -> None:
        self._soon(lambda consumer: consumer.resume(*self._assigned(tps)))

    def pause(self, tps: Iterable[TopicAndPartition]) -> None:
        self._soon(lambda consumer: consumer.pause(*self._assigned(tps)))

    def rejoin(self) -> None:
        self._soon(lambda consumer: consumer._coordinator.request_rejoin())

    async def report(self, positions: Mapping[TopicAndPartition, int]) -> bool:
        """Commits group offsets, which only lag tools read."""
        offsets = {aiokafka.TopicPartition(*tp): offset for tp, offset in positions.items()}
        try:
            await self._call(self._ensure_consumer().commit, offsets)
        except (KafkaError, IllegalStateError):
            return False
        return True

    async def leave(self) -> None:
        if self._consumer is not None:
            await self._call(self._consumer._coordinator._maybe_leave_group)

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        await self._call(self._seek_paused, partitions)

    async def poll(self) -> list[Batch]:
        return cast(list[Batch], await self._call(self._poll))

    async def on_start(self) -> None:
        self._next = {}
        await super().on_start()
        coordinator = self._ensure_consumer()._coordinator
        beat = coordinator._do_heartbeat

        async def noted_beat() -> bool:
            if answered := bool(await beat()):
                self.heard_at = now()
            return answered

        coordinator._do_heartbeat = noted_beat

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._ensure_consumer().pause(*self._assigned(assigned))
        self.heard_at = self._busy_at = now()
        await super().on_partitions_assigned(assigned, generation_id)

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        return aiokafka.AIOKafkaConsumer(
            client_id="crawlstream",
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=_BUSY_WAIT_MS,
            fetch_max_bytes=4 * 2**20,
            max_partition_fetch_bytes=512 * 1024,
            max_poll_records=5000,
            max_poll_interval_ms=2**31 - 1,  # the watchdog has that job
            consumer_timeout_ms=1000,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=30_000,
            request_timeout_ms=40_000,
            retry_backoff_ms=100,
            **self.app.host.consumer_settings(),
        )

    async def _poll(self) -> list[Batch]:
        consumer = self._ensure_consumer()
        self.polled_at = now()
        busy = self.app.rebalancing or self.polled_at - self._busy_at < _BUSY_SECONDS
        consumer._fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS if busy else _IDLE_WAIT_MS
        try:
            fetched = await consumer.getmany(timeout_ms=1000)
        except KafkaError as error:
            if not error.retriable:
                raise
            log.warning("Reading from Kafka failed, and is tried again: %r", error)
            await asyncio.sleep(0.5)
            return []
        batches = []
        for tp, records in fetched.items():
            batches.append(Batch(tp.topic, tp.partition, self._next[tp], records))
            self._next[tp], self._busy_at = records[-1].offset + 1, now()
        if assignment := consumer._subscription.subscription.assignment:
            # The consumer steps over transaction markers, and our own positions cannot.
            self.empty_ranges = {
                tp: (start, state.position)
                for tp, start in self._next.items()
                if (state := assignment.state_value(tp)) and state.has_valid_position and not state.paused
            }
        return batches

    def _seek_paused(self, positions: Mapping[Any, int]) -> None:
        consumer = self._ensure_consumer()
        for tp in self._assigned(positions):
            consumer.pause(tp)
            consumer.seek(tp, positions[tp])
            self._next[tp] = positions[tp]

    def _assigned(self, tps: Iterable[TopicAndPartition]) -> list[aiokafka.TopicPartition]:
        return list(self._ensure_consumer().assignment() & {aiokafka.TopicPartition(*tp) for tp in tps})

    def _soon(self, action: Callable[[Any], object]) -> None:
        cast(Any, self.thread_loop).call_soon_threadsafe(action, self._ensure_consumer())

    async def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        # mode's own call queue has two workers, which a waiting poll and a commit can both hold.
        async def run() -> Any:
            result = function(*arguments)
            return await result if asyncio.iscoroutine(result) else result

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), cast(Any, self.thread_loop)))


class _Consumer(driver.Consumer):
    app: App
    _thread: GroupThread

    def _new_consumer_thread(self) -> GroupThread:
        return GroupThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:
        """One message for each partition and poll, since Faust spends four tasks on a message."""
        if not self.flow_active:
            await self.can_resume_flow.wait()
        for batch in await self._thread.poll():
            tp = TP(batch.topic, batch.partition)
            self._read_offset.pop(tp, None)  # or Faust drops what is read again after a seek
            record = dataclasses.replace(cast(Any, batch.records[-1]), key=b"", value=batch)
            yield tp, self._to_message(tp, record)

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        """Recovery ends at our barrier, whatever was written after it."""
        tables = {topic: table for table, topic in self.app.names.changelogs.items()}
        claims = {tp: self.app.host.owner.recovering(tp.partition) for tp in partitions}
        return {tp: claim.barriers[tables[tp.topic]] + 1 for tp, claim in claims.items() if claim}

    async def earliest_offsets(self, *partitions: TP) -> Mapping[TP, int]:
        return dict.fromkeys(partitions, 0)

    def resume_partitions(self, tps: Iterable[TP]) -> None:
        """Recovery may resume changelogs only. The inputs open when the owner knows their offsets."""
        self._thread.resume([tp for tp in tps if self._is_changelog_tp(tp)])

    def pause_partitions(self, tps: Iterable[TP]) -> None:
        self._thread.pause(list(tps))

    async def perform_seek(self) -> None:
        pass

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue already holds up the poll."""

    async def verify_all_partitions_active(self) -> None:
        """It would report paused partitions as stuck."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Recovery(Recovery):
    def add_active(self, table: Any, tp: TP) -> None:
        """A partition that came straight back is still running, and has nothing to recover."""
        if cast(App, self.app).host.owner.recovering(tp.partition):
            super().add_active(table, tp)


class _Tables(TableManager):
    app: App

    @property
    def recovery(self) -> Recovery:
        if self._recovery is None:
            self._recovery = _Recovery(self.app, self, beacon=self.beacon, loop=self.loop)
        return self._recovery

    async def on_start(self) -> None:
        """As Faust's, without its second of sleep."""
        await self._update_channels()
        await self.recovery.start()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        app, this_round = self.app, self.app.rebalancing_count
        numbers = {tp.partition for tp in assigned}
        topics = (*app.names.inputs, *app.names.changelogs.values())
        if assigned != {TP(topic, number) for topic in topics for number in numbers}:
            log.warning("The group's leader did not see every topic. Joining again")
            asyncio.get_running_loop().call_later(1, app.group.rejoin)
            return

        async def recover() -> None:
            await self.recovery.on_rebalance(assigned, revoked, newly_assigned, generation_id)
            app._recovering_round = this_round

        app.host.owner.assigned(numbers, generation_id, recover)


class _Store(SerializedStore[bytes, bytes]):
    """What Faust's recovery sees of a table. The owner opens, reads and writes the RocksDB behind it."""

    app: App

    def persisted_offset(self, tp: TP) -> int:
        claim = self.app.host.owner.recovering(tp.partition)
        return claim.stores[self.table_name].offset if claim else -1

    def apply_changelog_batch(self, batch: Iterable[Any], to_key: Any, to_value: Any) -> None:
        for event in batch:
            self.app.host.owner.restore(self.table_name, batch_of(event))

    def reset_state(self) -> None:
        self._refuse()

    def _refuse(self, *_: object) -> Iterator[Any]:
        raise TypeError(f"The table {self.table_name} is used through its partition's transaction only")

    _get = _set = _del = _contains = _size = _clear = _iterkeys = _itervalues = _iteritems = _refuse  # type: ignore[assignment]
    backup_partition = restore_backup = _refuse  # type: ignore[assignment]


TRANSPORTS["crawlstream"] = f"{__name__}:_Transport"
STORES["crawlstream"] = f"{__name__}:_Store"
