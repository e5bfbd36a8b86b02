"""What one consumer group reads, writes and keeps. The crawl has a topology, and so has each user's processor."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Topology:
    """The Kafka names that a `PartitionOwner` and its partitions work with. All the topics have the same partitions."""

    group: str
    writer: str  # with the prefix before it and a partition's number after it, a transactional id
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    changelogs: Mapping[str, str]  # by table
    offsets_table: str  # the table that also holds the input offsets and the lease
    optional_outputs: tuple[str, ...] = ()  # they need not exist when a partition is claimed
    trimmed_inputs: tuple[str, ...] = ()  # nobody else reads them, so what was processed is deleted
