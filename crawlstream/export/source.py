"""The topic that a follower reads: which records it wants, where it starts, and what retention has taken."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import Consumer, KafkaException, Message

from crawlstream.export.bookmarks import Bookmark
from crawlstream.export.losses import Losses
from crawlstream.export.request import Request
from crawlstream.export.screen import Screen, one_line
from crawlstream.jobs.records import job_id_of, read_between, starts_of
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.units import counted


class Source:
    def __init__(
        self, session: Session, request: Request, group: str, generation: int, say: Callable[[str], None]
    ) -> None:
        self.kind, self.group, self.partitions = request.kind, group, session.partitions
        self.topic: str = getattr(session.cluster.names, request.kind)
        self.screen = Screen(request.kind, say)
        self._session = session
        self._request = request
        self._say = say
        self._earlier = {JobSpec(request.job or "", JobOptions(), each).id.hex() for each in range(1, generation)}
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

    def choose(self, record: Message, mark: Bookmark) -> bytes | None:
        """The record, if it is wanted."""
        if (row := self.screen.row_of(record)) is None:
            return None
        if self._request.job:
            if row.job != self._request.job or (job_id := job_id_of(record)) in self._earlier:
                return None
            mark.count(job_id)
        return line if self._request.selection.takes(line := one_line(record)) else None

    def starts(self, numbers: Sequence[int], stored: Mapping[int, Bookmark]) -> dict[int, int]:
        """Where these partitions go on. It says so if that is past their bookmarks."""
        cluster, places = self._session.cluster, [(self.topic, number) for number in numbers]
        firsts, ends = cluster.first_offsets(places), cluster.end_offsets(places)
        starts, gone = {}, 0
        for place in places:
            number = place[1]
            wanted = stored[number].offset if number in stored else 0
            if wanted > ends[place]:
                raise CrawlstreamError(
                    f"Partition {number} of {self.topic} ends at offset {ends[place]}, but the group {self.group} has "
                    f"read to {wanted}: Kafka has lost records. Set the group's offsets, or export to another place"
                )
            starts[number] = max(wanted, firsts[place])
            gone += starts[number] - wanted if number in stored else 0
        if gone:
            self._say(f"Retention has removed up to {counted(gone, 'record')} of {self.topic} before they were read.")
        # Bookmarks count the records of one job only, so other jobs' totals say nothing once the export has begun.
        if (gone or any(starts[n] for n in numbers if n not in stored)) and (self._request.job or not stored):
            self._count_losses(stored)
        return starts

    def _count_losses(self, stored: Mapping[int, Bookmark]) -> None:
        """In a thread: it reads all that is left, and meanwhile retention would take more."""
        if self._counting and self._counting.is_alive():
            return
        catalog, job = self._session.catalog, self._request.job
        catalog.sync()
        losses = Losses(self._session, self.kind, [s for s in catalog.current.values() if job in (None, s.name)])
        found = Counter[str]()
        for mark in stored.values():
            found[mark.job] += mark.seen
        offsets = {(self.topic, number): mark.offset for number, mark in stored.items()}

        def count() -> None:
            cluster = self._session.cluster
            try:
                places = {place for totals in losses.totals for place in starts_of(totals, self.topic)}
                starts = {p: max(first, offsets.get(p, 0)) for p, first in cluster.first_offsets(places).items()}
                found.update(map(job_id_of, read_between(cluster, starts, cluster.end_offsets(places, stable=True))))
                lines = losses.describe(found)
            except (KafkaException, CrawlstreamError) as error:
                lines = [f"Cannot count what retention has removed: {error}"]
            for line in lines:
                self._say(line)

        if losses.suspected():
            self._say(f"Retention has reached records of {self.topic} that this export needs. Counting them.")
            self._counting = threading.Thread(target=count, name="losses", daemon=True)
            self._counting.start()
