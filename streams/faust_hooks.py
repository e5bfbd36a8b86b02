"""The Faust app, with the overrides that leave offsets, tables and shutdown to the `PartitionOwner`.

This module and `faust_consumer.py` hold every use of the private parts of Faust, mode and aiokafka.
docs/architecture.md gives the reason for each.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any, NoReturn, cast

import faust
from faust.app import base
from faust.stores import STORES
from faust.stores.base import SerializedStore
from faust.tables import TableManager
from faust.tables.recovery import Recovery
from faust.transport.drivers import TRANSPORTS
from faust.types import TP

from crawlstream.schemas.errors import InputError
from crawlstream.streams.faust_consumer import GroupThread, HostedApp, Transport
from crawlstream.streams.interfaces import InputRecord
from crawlstream.streams.ownership import Batch
from crawlstream.streams.topology import Topology

log = logging.getLogger(__name__)

_ADVICE = (
    "A worker reads only its own topics. Make it a @processor and run it with `crawlstream process`, "
    "or give it an app of its own with crawlstream.faust_app.CrawlApp"
)


class App(HostedApp):
    """The Faust app. It runs the consumer group, the agents and table recovery, but writes nothing to Kafka.

    Make it with `create`, and set `host` before it starts. It passes rebalances on to the host's `PartitionOwner`.
    """

    _recovering_rebalance = -1

    class BootStrategy(base.BootStrategy):
        """Leaves out the services of Faust that a worker does not use."""

        enable_kafka_producer = False  # all writing is done in our transactions
        enable_web = False  # Faust's server binds every address and serves the tables

    @classmethod
    def create(cls, topology: Topology) -> "App":
        app = cls(
            topology.group,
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
        app.topology = topology
        app.on_partitions_revoked.connect(app._hand_over)
        for table, topic in topology.changelogs.items():
            app.Table(table, changelog_topic=app.raw_topic(topic), recovery_buffer_size=2)
        return app

    def raw_topic(self, name: str) -> Any:
        """Returns a Faust topic whose events each hold a whole `Batch`. Faust keeps no offsets for it."""
        return self.topic(name, key_serializer="raw", value_serializer="raw", acks=False)

    async def batches(self, stream: Any) -> AsyncIterator[Batch]:
        """The events of an agent's stream over a `raw_topic`."""
        async for event in stream.events():
            yield batch_of(event)

    async def process(self, batch: Batch, handle: Callable[[Any, InputRecord], Awaitable[None]]) -> None:
        """Calls `handle` with the partition's processor for each record. Its offset is committed with the result."""
        await self.host.owner.process(batch, handle)

    def run_worker(self) -> NoReturn:
        self.finalize()
        _Worker(self, loglevel=logging.WARNING, loop=self.loop).execute_from_commandline()

    @property
    def group(self) -> "GroupThread":
        """The thread of the consumer, through which the owner seeks, pauses and resumes partitions."""
        return cast(GroupThread, cast(Any, self.consumer)._thread)

    async def on_first_start(self) -> None:
        if additions := self._unusable_additions():
            self.host.die(InputError(f"This app cannot run {' or '.join(additions)}. {_ADVICE}"))
        await self.host.prepare()

    def _unusable_additions(self) -> list[str]:
        """The agents and tables that a user has added, and that need Faust's own offsets or producer."""
        agents = [
            f"the agent {name}"
            for name, agent in self.agents.items()
            if isinstance(agent.channel, faust.Topic) and not self._is_raw_input(agent.channel)
        ]
        return agents + [f"the table {name}" for name in self.tables if name not in self.topology.changelogs]

    def _is_raw_input(self, topic: faust.Topic) -> bool:
        return not topic.acks and bool(topic.topics) and set(topic.topics) <= set(self.topology.inputs)

    def on_rebalance_end(self) -> None:
        """Ignores the end of a recovery that a later rebalance has overtaken."""
        if self._recovering_rebalance == self.rebalancing_count:
            super().on_rebalance_end()
            self.host.owner.recovery_ended()

    async def _hand_over(self, *_: object, **__: object) -> None:
        await self.host.owner.revoked()

    def _crash(self, reason: BaseException) -> None:
        self.host.die(reason)


def batch_of(event: Any) -> Batch:
    """Returns the records that an event of a `raw_topic` holds."""
    return cast(Batch, event.message.value)


class _Worker(faust.Worker):
    """Faust's worker without its signal handlers: its shutdown hands nothing over, and SIGUSR2 opens a debugger."""

    def install_signal_handlers(self) -> None:
        pass

    def on_setup_root_logger(self, logger: logging.Logger, level: int) -> None:
        self.spinner = None

    def on_worker_shutdown(self) -> None:
        started = self._starting_fut
        error = started.exception() if started and started.done() and not started.cancelled() else None
        cast(App, self.app).host.die(error or RuntimeError("Faust stopped by itself"))


class _Recovery(Recovery):
    """Faust's table recovery, limited to the partitions that the owner has newly claimed."""

    def add_active(self, table: Any, tp: TP) -> None:
        """A partition that came straight back is still running, and has nothing to recover."""
        if cast(App, self.app).host.owner.recovering(tp.partition):
            super().add_active(table, tp)


class _Tables(TableManager):
    """Faust's table manager, changed to let the owner claim its partitions before their recovery starts."""

    app: App

    @property
    def recovery(self) -> Recovery:
        if self._recovery is None:
            self._recovery = _Recovery(self.app, self, beacon=self.beacon, loop=self.loop)
        return self._recovery

    async def on_start(self) -> None:
        """Does what Faust's does, without its second of sleep."""
        await self._update_channels()
        await self.recovery.start()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        app = self.app
        this_rebalance = app.rebalancing_count
        numbers = {tp.partition for tp in assigned}
        topics = (*app.topology.inputs, *app.topology.changelogs.values())
        if foreign := sorted({tp.topic for tp in assigned} - set(topics)):
            app.host.die(InputError(f"This app cannot read the topic {foreign[0]}. {_ADVICE}"))
        if assigned != {TP(topic, number) for topic in topics for number in numbers}:
            log.warning("The group's leader did not see every topic. Joining again")
            asyncio.get_running_loop().call_later(1, app.group.rejoin)
            return

        async def recover() -> None:
            await self.recovery.on_rebalance(assigned, revoked, newly_assigned, generation_id)
            app._recovering_rebalance = this_rebalance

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


TRANSPORTS["crawlstream"] = f"{Transport.__module__}:Transport"
STORES["crawlstream"] = f"{__name__}:_Store"
