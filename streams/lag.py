"""Measures a worker's consumer lag on its input topics, for the metrics."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from confluent_kafka import KafkaException

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.ownership import PartitionOwner

log = logging.getLogger(__name__)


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
        self._thread = ThreadPoolExecutor(1, "lag")
        self._lock = threading.Lock()
        self._lookup: Future[None] | None = None

    def refresh(self) -> Future[None]:
        """Asks for the end offsets, unless it is asking already. If Kafka does not answer, the previous ones stand."""
        with self._lock:
            if self._lookup is None or self._lookup.done():
                self._lookup = self._thread.submit(self._look_up_ends)
            return self._lookup

    def _look_up_ends(self) -> None:
        tps = [(topic, number) for number in list(self._owner.running) for topic in self._owner.topology.inputs]
        try:
            self._ends = self._cluster.end_offsets(tps, stable=True)
        except KafkaException:
            pass
        except Exception:
            log.exception("The lag could not be read")

    def by_topic(self) -> dict[str, int]:
        """Returns the lag of each input topic, as of the last `refresh`."""
        lag = dict.fromkeys(self._owner.topology.inputs, 0)
        for number, (partition, _) in self._owner.running.copy().items():
            for topic in lag:
                position = partition.positions[topic]
                first, end = self._consumer.empty_ranges.get((topic, number), (0, 0))
                if first <= position < end:
                    position = end
                lag[topic] += max(0, self._ends.get((topic, number), 0) - position)
        return lag
