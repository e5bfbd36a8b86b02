"""The totals of the jobs whose progress comes to this partition, and their events."""

import asyncio
from collections.abc import Callable

import orjson

from crawlstream.agents.jobs.job import Job, Jobs
from crawlstream.agents.policies.budget import grant
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.jobs import TOTALS, Progress, Totals
from crawlstream.schemas.messages import Message, Permits
from crawlstream.schemas.records import SCHEMA, Event, EventName, OffsetRange
from crawlstream.schemas.units import rfc3339
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.names import HOSTS
from crawlstream.streams.partition import Partition

_TOTALS = b"t"
_PAST_ALL_OFFSETS = 2**62


class Ledger:
    def __init__(
        self, partition: Partition, cluster: Cluster, partitions: int, jobs: Jobs, send: Callable[[int, Message], None]
    ) -> None:
        self._partition = partition
        self._table = partition.tables[HOSTS]
        self._cluster = cluster
        self._partitions = partitions
        self._jobs = jobs
        self._send = send
        self._changed: dict[Job, Totals] = {}
        self._finishing: set[Job] = set()

    def start(self) -> None:
        for key, row in self._table.scan(_TOTALS):
            if job := self._jobs.known.get(key[1:]):
                self._finish_if_settled(job, TOTALS.from_row(row))

    def job_changed(self, job: Job) -> None:
        """Gives the operator's order its event."""
        if partition_of(job.name, self._partitions) != self._partition.number:
            return
        if (totals := self._totals(job)).state == job.state:
            return
        before, totals.state, self._changed[job] = totals.state, job.state, totals
        self._partition.changed()
        if not job.ended:
            self._announce(job, "paused" if job.halted else "resumed", totals.run, totals)
            return
        if not (totals.running or job.deleted):  # it has a last run, so that `finished` is its last event
            totals.run, totals.running = totals.run + 1, True
            self._announce(job, "started", totals.run, totals)
        if totals.running and before != "cancelled":
            self._announce(job, "cancelled", totals.run, totals)
        totals.holds = {}
        if job.deleted:  # what it had queued gets no answer, and all progress counts as read
            totals.pending, totals.scheduled, totals.offset = 0, 0, _PAST_ALL_OFFSETS
        self._finish_if_settled(job, totals)

    def add(self, job: Job, progress: Progress, offset: int) -> None:
        if job.deleted:
            return
        totals = self._changed[job] = self._totals(job)
        if totals.begins_run(progress):
            self._announce(job, "started", totals.run + 1, totals)
        totals.add(progress, offset)
        if job.ended:
            totals.holds = {}
        self._finish_if_settled(job, totals)

    def flush(self) -> None:
        for job, totals in self._changed.items():
            if job.options.max_pages is not None and not job.ended:
                for partition, count in grant(totals, job.options.max_pages, self._partitions).items():
                    self._send(partition, Permits(job.id, count))
            self._table.put(_TOTALS + job.id, TOTALS.to_row(totals))
            self._partition.emit(self._cluster.names.status, job.id, TOTALS.to_record(totals))
        self._changed = {}

    def _totals(self, job: Job) -> Totals:
        if job in self._changed:
            return self._changed[job]
        row = self._table.get(_TOTALS + job.id)
        return TOTALS.from_row(row) if row else Totals(job.id)

    def _settled(self, job: Job, totals: Totals) -> bool:
        """A `cancel` can overtake the seeds that it is meant for."""
        order = self._jobs.catalog.orders.get(job.id)
        return totals.settled and (order is None or totals.offset >= order.offset)

    def _finish_if_settled(self, job: Job, totals: Totals) -> None:
        if totals.running and self._settled(job, totals) and job not in self._finishing:
            self._finishing.add(job)
            self._partition.spawn(self._finish(job))

    async def _finish(self, job: Job) -> None:
        while self._settled(job, totals := self._totals(job)):
            counts = totals.pages, totals.unfetched
            starts = {(topic, n): start for topic, found in totals.starts.items() for n, start in found.items()}
            ends = await self._readable_ends(list(starts))
            totals = self._totals(job)
            if self._settled(job, totals) and counts == (totals.pages, totals.unfetched):
                totals.running = False
                totals.ranges = [OffsetRange(*place, starts[place], ends[place]) for place in sorted(starts)]
                self._changed[job] = totals
                self._announce(job, "finished", totals.run, totals)
                break
        self._finishing.remove(job)

    async def _readable_ends(self, places: list[TopicAndPartition]) -> dict[TopicAndPartition, int]:
        """Waits, since a transaction that is still open can hide the job's last page."""
        ends = await asyncio.to_thread(self._cluster.end_offsets, places)
        while True:
            stable = await asyncio.to_thread(self._cluster.end_offsets, places, stable=True)
            if all(stable[place] >= end for place, end in ends.items()):
                return ends
            await asyncio.sleep(0.05)

    def _announce(self, job: Job, name: EventName, run: int, totals: Totals) -> None:
        ranges = (totals.ranges or None) if name == "finished" else None
        event = Event(SCHEMA, job.name, run, name, rfc3339(now()), totals.pages, totals.unfetched, ranges)
        self._partition.emit(self._cluster.names.events, job.name.encode(), orjson.dumps(event), headers=job.headers)
