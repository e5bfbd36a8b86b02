"""Records for processors to read, and one partition of a processor over topics in memory."""

import json

from crawlstream.processors.names import STATE, ProcessorNames
from crawlstream.processors.task import ProcessorCounters, ProcessorTask
from crawlstream.schemas.columns import columns_of
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.schemas.records import Page
from crawlstream.streams.memory import MemoryClaim, MemoryRecord, MemoryTopics
from crawlstream.streams.names import Names
from crawlstream.streams.partition import CommitLimits, Partition
from tests.export.samples import record

PARTITIONS = 4
RECORD_LIMIT = 1_000_000


def page(number=0, **fields):
    return record(number, **dict.fromkeys(_NULLABLE) | fields)


_NULLABLE = {column.name for column in columns_of(Page)} - json.loads(record()).keys()


class RunningProcessor:
    """Partition 0 of a processor, on a loop with a fake clock."""

    def __init__(self, processor, loop, folder):
        self.run = loop.run_until_complete
        self.names = ProcessorNames(Names("crawl"), processor)
        self.topics = MemoryTopics(Names("crawl"))
        self.partition = None
        self._processor = processor
        self._folder = folder
        self.restart()

    def restart(self):
        """What is not committed is lost."""
        self.close()
        self._claim = MemoryClaim(self.topics, self.names.topology, 0, self._folder)
        self.partition = Partition(self._claim, self.names.topology, CommitLimits(), self._raise)
        self.partition.record_limits = dict.fromkeys(self.partition.record_limits, RECORD_LIMIT)
        partitioner = Partitioner(Manifest(1, PARTITIONS, "", "", "", "test\nco.uk"))
        counters = ProcessorCounters(self.names)
        self.task = ProcessorTask(self.partition, self._processor, self.names, partitioner, counters)
        self.run(self.partition.start(self.task))

    def close(self):
        if self.partition:
            self.partition.close()
            self._claim.close()

    async def consume(self, value, seconds=1, key=b"key"):
        offset = self.partition.positions[self.names.input]
        record = MemoryRecord(offset, key, value, (), round(seconds * 1000))
        await self.partition.consume(self.names.input, [record], self.task.handle)

    def feed(self, value, seconds=1, key=b"key"):
        """`value` is bytes, None for a tombstone, or anything else as JSON."""
        self.run(self.consume(value if isinstance(value, bytes | None) else json.dumps(value).encode(), seconds, key))

    def commit(self):
        self.run(self.partition.wait_for_commit())

    def records(self, name):
        self.commit()
        return [(number, each) for number in range(PARTITIONS) for each in self.topics.records[f"crawl.{name}", number]]

    def values(self, name):
        return [each.value and json.loads(each.value) for _, each in self.records(name)]

    def stored_keys(self):
        """Those of the state's rows and of its expiry index, in RocksDB."""
        self.commit()
        self.commit()
        return [key for key, _ in self.partition.tables[STATE].store.scan(b"s") if key[:1] in (b"s", b"x")]

    def _raise(self, error):
        raise error
