"""The last word on the `status` topic: each job's totals and each partition's report."""

import contextlib
import time
from collections.abc import Collection, Iterable, Mapping

from confluent_kafka import Message

from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import ANSWER_KEY, REPORT, REPORT_KEY, Report
from crawlstream.schemas.jobs import TOTALS, Totals
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, topic_partition_of

_FIRST_WINDOW, _WIDENING = 256, 32


class StatusSnapshot:
    """`wanted` has the keys to look for, by partition."""

    def __init__(self, wanted: Mapping[TopicAndPartition, Collection[bytes]]) -> None:
        self.totals: dict[bytes, Totals] = {}
        self.reports: dict[int, Report] = {}
        self._wanted = wanted

    def read_back(self, cluster: Cluster, ends: Mapping[TopicAndPartition, int]) -> None:
        """In ever wider steps, since all that came after the last compaction can be long."""
        missing = {place: set(keys) for place, keys in self._wanted.items()}
        width = _FIRST_WINDOW
        while ends := {place: end for place, end in ends.items() if end and missing[place]}:
            starts = {place: max(0, end - width) for place, end in ends.items()}
            with Reader(cluster) as reader:
                reader.add(starts)
                window = [
                    record
                    for record in reader.read_to(ends)
                    if record.key() in missing[place := topic_partition_of(record)] and offset_of(record) < ends[place]
                ]
            for record in reversed(window):
                keys, key = missing[topic_partition_of(record)], record.key() or b""
                if key in keys and self.take(record):
                    keys.remove(key)
            ends, width = starts, width * _WIDENING

    def take(self, record: Message) -> bool:
        """Whether it was one that is wanted."""
        key, place = record.key() or b"", topic_partition_of(record)
        if key in self._wanted.get(place, ()):
            with contextlib.suppress(UnreadableRecordError):
                if key == REPORT_KEY:
                    self.reports[place[1]] = REPORT.from_record(record.value())
                else:
                    self.totals[key] = TOTALS.from_record(record.value())
                return True
        return False

    def take_any(self, record: Message) -> Totals | None:
        """Wanted or not, since a new job's totals can be read before its definition. Returns them, if it held any."""
        key = record.key() or b""
        with contextlib.suppress(UnreadableRecordError):
            if key == REPORT_KEY:
                self.reports[topic_partition_of(record)[1]] = REPORT.from_record(record.value())
            elif key != ANSWER_KEY:
                totals = self.totals[key] = TOTALS.from_record(record.value())
                return totals
        return None


def readable_ends(
    cluster: Cluster, places: Iterable[TopicAndPartition], timeout: float | None
) -> dict[TopicAndPartition, int]:
    """Their ends. What an open transaction still hides after `timeout` seconds is left out; with None, nothing is."""
    ends = cluster.end_offsets(places)
    started = time.monotonic()
    while timeout is not None:
        stable = cluster.end_offsets(ends, stable=True)
        if all(stable[place] >= end for place, end in ends.items()):
            break
        if time.monotonic() - started > timeout:
            return stable
        time.sleep(0.02)
    return ends
