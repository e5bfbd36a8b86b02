"""Measures a worker's consumer lag on its input topics, for the metrics."""

import contextlib
from collections.abc import Mapping
from typing import Any, Protocol

from confluent_kafka import KafkaException

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.ownership import PartitionOwner


class ConsumerProgress(Protocol):
    """What the consumer knows beyond the positions that the partitions have reached."""

    # From the first offset up to the second there are only transaction markers and aborted records.
    empty_ranges: Mapping[TopicAndPartition, tuple[int, int]]


class InputLag:
    """Counts the records that a worker's partitions have yet to process. Any thread may call it.

    It asks Kafka for the end offsets itself. The consumer knows them only as of its last fetch, and a worker that is
    held up fetches nothing.
    """

    def __init__(self, cluster: Cluster, owner: PartitionOwner[Any], consumer: ConsumerProgress) -> None:
        self._cluster = cluster
        self._owner = owner
        self._consumer = consumer
        self._ends: dict[TopicAndPartition, int] = {}

    def look_up_ends(self) -> None:
        """Refreshes the end offsets. It blocks, and keeps the previous ones if Kafka does not answer."""
        tps = [(topic, number) for number in list(self._owner.running) for topic in self._owner.topology.inputs]
        with contextlib.suppress(KafkaException):
            self._ends = self._cluster.end_offsets(tps, stable=True)

    def by_topic(self) -> dict[str, int]:
        """Returns the lag of each input topic, as of the last `look_up_ends`."""
        lag = dict.fromkeys(self._owner.topology.inputs, 0)
        for number, (partition, _) in self._owner.running.copy().items():
            for topic in lag:
                position = partition.positions[topic]
                first, end = self._consumer.empty_ranges.get((topic, number), (0, 0))
                if first <= position < end:
                    position = end
                lag[topic] += max(0, self._ends.get((topic, number), 0) - position)
        return lag
