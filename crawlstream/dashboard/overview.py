"""Follows the ends of `jobs` and `status`, which say all but who the workers are."""

import time
from typing import Any

from confluent_kafka import Message

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.dashboard.members import describe_workers, read_group
from crawlstream.dashboard.rates import Rates
from crawlstream.dashboard.summary import summarize
from crawlstream.jobs.snapshot import StatusSnapshot
from crawlstream.jobs.watch import status_keys, totals_partition_of
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.version import __version__
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, topic_partition_of

_SECONDS = 1.0
_LONGEST_DRAIN = 1.0
# Offsets of `status` that are read for the chart's past: in one partition, and in all.
_PAST, _WHOLE_PAST = 3000, 24_000


class Overview:
    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._catalog = Catalog(cluster)
        self._rates = Rates()
        self._latest = StatusSnapshot({})
        self._reader: Reader | None = None

    def read(self) -> tuple[dict[str, Any], float]:
        group = read_group(self._cluster)  # first, since a consumer that has lost Kafka is merely silent
        reader, deadline = self._reader or self._start(), time.monotonic() + _LONGEST_DRAIN
        while time.monotonic() < deadline and (records := reader.poll(0.005)):
            for record in records:
                self._take(record)
        now, latest = time.time(), self._latest
        return {
            "at": rfc3339(now),
            "version": __version__,
            "prefix": self._cluster.names.prefix,
            **summarize(self._catalog, latest, self._rates, now),
            **describe_workers(group, latest.reports, self._partitions),
        }, _SECONDS

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _take(self, record: Message) -> None:
        if topic_partition_of(record) == self._catalog.place:
            self._catalog.take([record])
        elif totals := self._latest.take_any(record):
            self._rates.note(totals.job, totals.pages, _time_of(record), time.time())

    def _start(self) -> Reader:
        cluster, catalog, topic = self._cluster, self._catalog, self._cluster.names.status
        # The ends come first: the job of any totals before them is then in the catalog.
        ends = cluster.end_offsets(((topic, number) for number in range(self._partitions)), stable=True)
        catalog.sync()
        specs = list(catalog.current.values())
        self._latest = StatusSnapshot(status_keys(topic, self._partitions, specs, reports=True))
        self._latest.read_back(cluster, ends)
        ledgers = {(topic, totals_partition_of(spec, self._partitions)) for spec in specs}
        width = min(_PAST, _WHOLE_PAST // max(1, len(ledgers)))
        starts = {tp: max(0, end - width) if tp in ledgers else end for tp, end in ends.items()}
        reader = self._reader = Reader(cluster)
        reader.add(starts | {catalog.place: catalog.position})
        self._recall(reader, ends, cut={tp for tp in ledgers if starts[tp]})
        return reader

    def _recall(self, reader: Reader, ends: dict[TopicAndPartition, int], cut: set[TopicAndPartition]) -> None:
        """So that the chart has a past when the page opens."""
        rates, now = self._rates, time.time()
        for record in reader.read_to(ends):
            tp, moment = topic_partition_of(record), min(now, _time_of(record))
            if tp in cut:
                cut.remove(tp)
                rates.unknown_before(moment)
            if tp == self._catalog.place:
                self._catalog.take([record])
            elif totals := self._latest.take_any(record):
                rates.recall(totals.job, totals.pages, moment)
        for job, totals in self._latest.totals.items():
            rates.start_at(job, totals.pages, now)


def _time_of(record: Message) -> float:
    return record.timestamp()[1] / 1000
