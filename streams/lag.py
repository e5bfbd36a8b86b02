"""How far a worker is behind its inputs. It may be asked from any thread."""

import contextlib
from collections.abc import Mapping
from typing import Any, Protocol

from confluent_kafka import KafkaException

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.ownership import PartitionOwner


class Polled(Protocol):
    # From the first offset up to the second there are only transaction markers and aborted records.
    empty_ranges: Mapping[TopicAndPartition, tuple[int, int]]


class InputLag:
    """The consumer knows the ends only as of its last fetch, and a worker that is held up makes none."""

    def __init__(self, cluster: Cluster, owner: PartitionOwner[Any], consumer: Polled) -> None:
        self._cluster = cluster
        self._owner = owner
        self._consumer = consumer
        self._ends: dict[TopicAndPartition, int] = {}

    def look_up_ends(self) -> None:
        """It blocks. While Kafka does not answer, the last ends stand."""
        tps = [(topic, number) for number in list(self._owner.running) for topic in self._cluster.names.inputs]
        with contextlib.suppress(KafkaException):
            self._ends = self._cluster.end_offsets(tps, stable=True)

    def by_topic(self) -> dict[str, int]:
        lag = dict.fromkeys(self._cluster.names.inputs, 0)
        for number, (partition, _) in self._owner.running.copy().items():
            for topic in lag:
                position = partition.positions[topic]
                first, end = self._consumer.empty_ranges.get((topic, number), (0, 0))
                if first <= position < end:
                    position = end
                lag[topic] += max(0, self._ends.get((topic, number), 0) - position)
        return lag
