"""What a Partition is given: its input records, the log that it commits to, and the processor that works on it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from crawlstream.streams.cluster import TopicAndPartition
from crawlstream.streams.store import Store
from crawlstream.streams.topics import TopicInfo
from crawlstream.streams.writer import Changes, Record

InputHeaders = Sequence[tuple[str, bytes | None]]


class InputRecord(Protocol):
    """A record of an input topic."""

    offset: int
    key: bytes | None
    value: bytes | None
    headers: InputHeaders
    timestamp: int  # in milliseconds


class PartitionLog(Protocol):
    """Where a partition commits to: a Claim on Kafka, or a MemoryClaim."""

    number: int
    topics: dict[str, TopicInfo]
    stores: dict[str, Store]
    ends: dict[str, int]
    fenced_at: float

    def resume_offset(self, topic: str, stored: tuple[str, int] | None) -> int: ...

    async def commit(
        self, records: Sequence[Record], changes: Mapping[TopicAndPartition, Changes]
    ) -> dict[TopicAndPartition, int]: ...


class PartitionProcessor(Protocol):
    """The application's work on one partition, as a Kafka Streams task is. The Partition calls these."""

    async def start(self) -> None: ...

    def flush(self) -> None:
        """A commit begins, so what is kept in memory must be staged."""

    def committed(self) -> None:
        """What the last flush staged is in the tables."""

    def resume(self) -> None:
        """There may be room, or a lease, again."""

    def is_busy(self) -> bool:
        """Whether something was done to the outside world whose result is not staged yet."""

    def close(self) -> None: ...
