"""The topic that a follower reads: which records it wants, where it starts, and what retention has taken."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import Consumer, KafkaException, Message

from crawlstream.export.bookmarks import Bookmark
from crawlstream.export.request import ExportRequest
from crawlstream.export.retention import RetentionCheck
from crawlstream.export.validation import RecordValidator, one_line
from crawlstream.jobs.records import job_id_of, read_between, starts_of
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.units import counted


class TopicSource:
    """The Kafka side of a follower. It outlives each `GroupMember`, which gets its consumer and start offsets here.

    `generation` is that of the request's job. Records of earlier crawls under the same name are left out.
    """

    def __init__(
        self, session: Session, request: ExportRequest, group: str, generation: int, say: Callable[[str], None]
    ) -> None:
        self.kind = request.kind
        self.group = group
        self.partitions = session.partitions
        self.topic: str = getattr(session.cluster.names, request.kind)
        self.validator = RecordValidator(request.kind, say)
        self._session = session
        self._request = request
        self._say = say
        earlier_crawls = (JobSpec(request.job or "", JobOptions(), each) for each in range(1, generation))
        self._earlier_ids = {spec.id.hex() for spec in earlier_crawls}
        self._counting: threading.Thread | None = None

    def join(self, session_seconds: float) -> Consumer:
        return self._session.cluster.consumer(
            {
                "group.id": self.group,
                # Each rebalance takes every partition from every member, so no file outlives its generation.
                "group.protocol": "classic",
                "partition.assignment.strategy": "range",
                "session.timeout.ms": int(session_seconds * 1000),
                "heartbeat.interval.ms": int(session_seconds * 100),
                "max.poll.interval.ms": int(max(300, session_seconds) * 1000),
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
            }
        )

    def select(self, record: Message, bookmark: Bookmark) -> bytes | None:
        """The record as a line of JSON, or None if it is not wanted. The bookmark counts those of the job."""
        row = self.validator.validate(record)
        if row is None:
            return None
        if self._request.job:
            job_id = job_id_of(record)
            if row.job != self._request.job or job_id in self._earlier_ids:
                return None
            bookmark.count(job_id)
        line = one_line(record)
        return line if self._request.selection.takes(line) else None

    def starts(self, numbers: Sequence[int], stored: Mapping[int, Bookmark]) -> dict[int, int]:
        """The offset at which each of these partitions goes on. `say` hears if retention has passed a bookmark."""
        cluster = self._session.cluster
        partitions = [(self.topic, number) for number in numbers]
        firsts = cluster.first_offsets(partitions)
        ends = cluster.end_offsets(partitions)
        starts = {}
        removed = 0
        for partition in partitions:
            _, number = partition
            wanted = stored[number].offset if number in stored else 0
            if wanted > ends[partition]:
                raise CrawlstreamError(
                    f"Partition {number} of {self.topic} ends at offset {ends[partition]}, but the group "
                    f"{self.group} has read to {wanted}: Kafka has lost records. "
                    "Set the group's offsets, or export to another place"
                )
            starts[number] = max(wanted, firsts[partition])
            if number in stored:
                removed += starts[number] - wanted
        if removed:
            self._say(
                f"Retention has removed up to {counted(removed, 'record')} of {self.topic} before they were read."
            )
        starts_late = any(starts[number] for number in numbers if number not in stored)
        # Bookmarks count the records of one job only, so other jobs' totals say nothing once the export has begun.
        if (removed or starts_late) and (self._request.job or not stored):
            self._count_removed(stored)
        return starts

    def _count_removed(self, stored: Mapping[int, Bookmark]) -> None:
        """Counts in a thread, since that reads all that is left, and retention would take more if the export waited."""
        if self._counting and self._counting.is_alive():
            return
        catalog = self._session.catalog
        catalog.sync()
        specs = [spec for spec in catalog.current.values() if self._request.job in (None, spec.name)]
        retention = RetentionCheck(self._session, self.kind, specs)
        found = Counter[str]()
        for bookmark in stored.values():
            found[bookmark.job] += bookmark.seen
        offsets = {(self.topic, number): bookmark.offset for number, bookmark in stored.items()}

        def count() -> None:
            cluster = self._session.cluster
            try:
                partitions = {partition for totals in retention.totals for partition in starts_of(totals, self.topic)}
                firsts = cluster.first_offsets(partitions)
                starts = {partition: max(first, offsets.get(partition, 0)) for partition, first in firsts.items()}
                ends = cluster.end_offsets(partitions, stable=True)
                found.update(map(job_id_of, read_between(cluster, starts, ends)))
                lines = retention.describe(found)
            except (KafkaException, CrawlstreamError) as error:
                lines = [f"Cannot count what retention has removed: {error}"]
            for line in lines:
                self._say(line)

        if retention.has_reached_a_job():
            self._say(f"Retention has reached records of {self.topic} that this export needs. Counting them.")
            self._counting = threading.Thread(target=count, name="retention", daemon=True)
            self._counting.start()
