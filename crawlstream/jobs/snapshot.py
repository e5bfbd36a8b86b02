"""Reads the compacted `status` topic, which holds each job's latest totals and each partition's latest report."""

import contextlib
import time
from collections.abc import Collection, Iterable, Mapping

from confluent_kafka import Message

from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import ANSWER_KEY, REPORT, REPORT_KEY, Report
from crawlstream.schemas.jobs import TOTALS, Totals
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, topic_partition_of

_FIRST_WINDOW = 256  # offsets
_WINDOW_GROWTH = 32


class StatusSnapshot:
    """The newest totals by job id and reports by partition, out of the `status` records that it was given.

    `wanted` lists the keys to look for in each partition of the topic, as `status_keys` returns them.
    """

    def __init__(self, wanted: Mapping[TopicAndPartition, Collection[bytes]]) -> None:
        self.totals: dict[bytes, Totals] = {}
        self.reports: dict[int, Report] = {}
        self._wanted = wanted

    def read_back(self, cluster: Cluster, ends: Mapping[TopicAndPartition, int]) -> None:
        """Reads backwards from `ends`, in growing windows, until it has the newest record of each wanted key.

        Reading from the start would be slow, because the part of the topic that is not compacted yet can be long.
        """
        missing = {tp: set(keys) for tp, keys in self._wanted.items()}
        width = _FIRST_WINDOW
        while True:
            ends = {tp: end for tp, end in ends.items() if end and missing[tp]}
            if not ends:
                return
            starts = {tp: max(0, end - width) for tp, end in ends.items()}
            window = []
            with Reader(cluster) as reader:
                reader.add(starts)
                for record in reader.read_to(ends):
                    tp = topic_partition_of(record)
                    if record.key() in missing[tp] and offset_of(record) < ends[tp]:
                        window.append(record)
            for record in reversed(window):
                keys = missing[topic_partition_of(record)]
                key = record.key() or b""
                if key in keys and self.take(record):
                    keys.remove(key)
            ends = starts
            width *= _WINDOW_GROWTH

    def take(self, record: Message) -> bool:
        """Stores a record if its key is wanted and it is readable. Returns whether it did."""
        key = record.key() or b""
        tp = topic_partition_of(record)
        if key in self._wanted.get(tp, ()):
            with contextlib.suppress(UnreadableRecordError):
                if key == REPORT_KEY:
                    self.reports[tp[1]] = REPORT.from_record(record.value())
                else:
                    self.totals[key] = TOTALS.from_record(record.value())
                return True
        return False

    def take_any(self, record: Message) -> Totals | None:
        """Stores a record even if its key is not wanted, and returns the totals in it, if any.

        The dashboard needs this, because a new job's totals can arrive before its definition.
        """
        key = record.key() or b""
        with contextlib.suppress(UnreadableRecordError):
            if key == REPORT_KEY:
                self.reports[topic_partition_of(record)[1]] = REPORT.from_record(record.value())
            elif key != ANSWER_KEY:
                self.totals[key] = TOTALS.from_record(record.value())
                return self.totals[key]
        return None


def readable_ends(
    cluster: Cluster, tps: Iterable[TopicAndPartition], timeout: float | None
) -> dict[TopicAndPartition, int]:
    """Returns the end offsets of these partitions, once open transactions no longer hide records before them.

    After `timeout` seconds it returns the last stable offsets instead. With no timeout it returns the end offsets at
    once, and the caller's read does the waiting.
    """
    ends = cluster.end_offsets(tps)
    if timeout is None:
        return ends
    started = time.monotonic()
    while True:
        stable = cluster.end_offsets(ends, stable=True)
        if all(stable[tp] >= end for tp, end in ends.items()):
            return ends
        if time.monotonic() - started > timeout:
            return stable
        time.sleep(0.02)
