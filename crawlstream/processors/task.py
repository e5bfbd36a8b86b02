"""A processor at work on one partition. `crawlstream process` runs this code both on Kafka and on a file."""

import asyncio
import logging
from typing import Any

from crawlstream.agents.telemetry.metrics import DELAY_EDGES, Histogram
from crawlstream.failures import printable
from crawlstream.processors.call import Call
from crawlstream.processors.context import Context
from crawlstream.processors.decoding import decoder_for
from crawlstream.processors.definition import Processor
from crawlstream.processors.failures import failed_record, summary_of
from crawlstream.processors.names import STATE, ProcessorNames
from crawlstream.processors.table import StateTable
from crawlstream.processors.timeouts import call_within
from crawlstream.schemas.manifest import Partitioner
from crawlstream.streams.clock import now
from crawlstream.streams.interfaces import InputRecord
from crawlstream.streams.partition import Partition
from crawlstream.streams.topics import record_room

log = logging.getLogger(__name__)

_ALWAYS_LOGGED = 10


class ProcessorCounters:
    """What all the partitions of one process have done. Work that is done again after a fault counts again."""

    def __init__(self, names: ProcessorNames) -> None:
        self.records = 0
        self.failures = 0
        self.written = dict.fromkeys((*names.outputs.values(), names.seeds), 0)
        self.call_seconds = Histogram(*DELAY_EDGES)
        self.commit_seconds = Histogram(*DELAY_EDGES)
        self.loop_lag = Histogram(*DELAY_EDGES)


class ProcessorTask:
    """Calls the function for each record of a partition, and stages either what it wrote or why it failed."""

    def __init__(
        self,
        partition: Partition,
        processor: Processor,
        names: ProcessorNames,
        partitioner: Partitioner,
        counters: ProcessorCounters,
    ) -> None:
        self._partition = partition
        self._processor = processor
        self._names = names
        self._partitioner = partitioner
        self._counters = counters
        self._decode = decoder_for(processor.reads)
        self._table = StateTable(partition.tables[STATE])
        self._calling = False
        self._flushed_at = 0.0

    async def handle(self, record: InputRecord) -> None:
        partition = self._partition
        # A call that began during a handover would not be committed, and the next owner would make it again.
        while partition.suspended and not partition.closed:
            await partition.next_commit()
        if partition.closed:
            return
        self._table.advance(record.timestamp)
        call = Call(partition, self._table, self._names.changelog)
        error = await self._try_function(record, call)
        if partition.closed:
            return
        if call.table_error:
            raise call.table_error

        # Nothing waits from here on, so this is in the same transaction as the record's offset.
        self._counters.records += 1
        if error is not None:
            self._set_aside(record, error)
            return
        call.stage()
        for written in call.records:
            self._counters.written[written.topic] += 1

    async def _try_function(self, record: InputRecord, call: Call) -> BaseException | None:
        """Returns what it raised, which may even be SystemExit."""
        started = now()
        self._calling = True
        try:
            value = self._decode(record.value)
            number = self._partition.number
            context = Context(self._processor, self._names, self._partitioner, call, number, record, _job_of(value))
            await call_within(self._processor.timeout, self._processor.function, value, context)
            context.state._write_back()
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | GeneratorExit) or _is_being_cancelled():
                raise
            return error
        finally:
            call.ended = True
            self._calling = False
            self._counters.call_seconds.observe(now() - started)
        return None

    def _set_aside(self, record: InputRecord, error: BaseException) -> None:
        names = self._names
        number = self._partition.number
        room = record_room(self._partition.record_limits[names.failed])
        key, value = failed_record(self._processor.name, names.input, number, record, error, at=now(), room=room)
        self._partition.emit(names.failed, key, value)
        self._counters.failures += 1
        count = self._counters.failures
        if count <= _ALWAYS_LOGGED or count.bit_count() == 1:  # a flood must not fill the log
            place = f"Offset {record.offset} of {names.input} [{number}]"
            log.warning("%s goes to %s (%d so far): %s", place, names.failed, count, printable(summary_of(error)))

    # What the Partition calls: see PartitionProcessor.

    async def start(self) -> None:
        self._table.free_expired()

    def flush(self) -> None:
        self._flushed_at = now()
        self._table.flush()

    def committed(self) -> None:
        self._counters.commit_seconds.observe(now() - self._flushed_at)
        self._table.free_expired()

    def resume(self) -> None:
        pass

    def is_busy(self) -> bool:
        return self._calling

    def close(self) -> None:
        pass


def _job_of(value: Any) -> str | None:
    """The job of one of the crawl's records."""
    return getattr(value, "job", None) or None


def _is_being_cancelled() -> bool:
    """Tells our own cancellation from that of a task which the function awaited."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
