"""`crawlstream process --from FILE`: the same tasks and tables as on Kafka, over topics in memory."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from crawlstream.processors.definition import Processor
from crawlstream.processors.files import FileRecord, PrintedRecord
from crawlstream.processors.names import ProcessorNames
from crawlstream.processors.task import ProcessorCounters, ProcessorTask
from crawlstream.schemas.manifest import Partitioner
from crawlstream.streams.memory import MemoryClaim, MemoryRecord, MemoryTopics
from crawlstream.streams.names import Names
from crawlstream.streams.partition import CommitLimits, Partition
from crawlstream.streams.writer import Record


class Trial:
    """Runs a processor over records, from an empty state that is thrown away. `on_output` gets what it writes."""

    def __init__(
        self, processor: Processor, crawl: Names, partitioner: Partitioner, on_output: Callable[[PrintedRecord], None]
    ) -> None:
        self._processor = processor
        self._crawl = crawl
        self._partitioner = partitioner
        self._on_output = on_output
        self._names = ProcessorNames(crawl, processor)
        self._running: dict[int, tuple[_UnbufferedPartition, ProcessorTask]] = {}
        self._failure: Exception | None = None
        self.counters = ProcessorCounters(self._names)

    async def run(self, records: Iterable[FileRecord]) -> None:
        with tempfile.TemporaryDirectory(prefix="crawlstream-") as folder, contextlib.ExitStack() as stack:
            for offset, record in enumerate(records):
                if record.partition not in self._running:
                    await self._start(record.partition, Path(folder), stack)
                partition, task = self._running[record.partition]
                key = None if record.key is None else record.key.encode()
                batch = [MemoryRecord(offset, key, record.value, (), record.timestamp)]
                await partition.consume(self._names.input, batch, task.handle)
                if self._failure:
                    raise self._failure

    async def _start(self, number: int, folder: Path, stack: contextlib.ExitStack) -> None:
        topology = self._names.topology
        claim = MemoryClaim(MemoryTopics(self._crawl), topology, number, folder)
        stack.callback(claim.close)
        partition = _UnbufferedPartition(claim, topology, CommitLimits(), self._failed)
        partition.on_record = self._report
        stack.callback(partition.close)
        task = ProcessorTask(partition, self._processor, self._names, self._partitioner, self.counters)
        await partition.start(task)
        self._running[number] = partition, task

    def _report(self, record: Record) -> None:
        topic = record.topic.removeprefix(self._crawl.prefix + ".")
        key = None if record.key is None else record.key.decode(errors="replace")
        time = datetime.fromtimestamp(record.timestamp / 1000, UTC) if record.timestamp else None
        value: Any = None if record.value is None else msgspec.json.decode(record.value)
        self._on_output(PrintedRecord(topic, key, time, value))

    def _failed(self, error: Exception) -> None:
        self._failure = error


class _UnbufferedPartition(Partition):
    """Hands each record on at once, so that the output is in the order of the file and is not kept in memory."""

    on_record: Callable[[Record], None]

    def emit_record(self, record: Record) -> None:
        self.on_record(record)
