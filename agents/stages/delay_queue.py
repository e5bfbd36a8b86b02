"""Moves retries and revisits into their queues when their time has come."""

import asyncio

from crawlstream.agents.jobs.job import Job, Jobs
from crawlstream.agents.policies.revisit import wanted
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.tables.frontier import Frontier, is_revisit
from crawlstream.agents.tables.seen import SEEN_ROW, seen_key
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.messages import Task
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.names import SEEN
from crawlstream.streams.partition import Partition

_PER_STEP = 200


class Later:
    def __init__(
        self, partition: Partition, jobs: Jobs, frontier: Frontier, accounts: Accounts, traces: Traces | None
    ) -> None:
        self._partition = partition
        self._seen = partition.tables[SEEN]
        self._jobs = jobs.known
        self._frontier = frontier
        self._accounts = accounts
        self._traces = traces

    async def run(self) -> None:
        while True:
            for _ in range(_PER_STEP):
                self._release(*await self._frontier.next_due())
            await self._partition.rest()

    async def hasten(self, job: Job) -> None:
        """Ends the wait of all the committed tasks of a job that has ended."""
        while self._frontier.unjudged(job.id):  # the judge lets them through
            await asyncio.sleep(0.05)
        after = b""
        while found := self._frontier.timed(after, _PER_STEP):
            for after, task in found:
                if task.job == job.id:
                    self._release(after, task)
            await self._partition.rest()

    def _release(self, key: bytes, task: Task) -> None:
        self._frontier.remove_due(key)
        if is_revisit(key):
            job = self._jobs[task.job]
            self._accounts.tally(job).scheduled -= 1
            if job.ended or not self._still_wanted(job, task):
                return
            self._accounts.tally(job).pending += 1
            task.seeded_at = task.queued_at = now()  # like a new seed, it is a reason to try a host that had failed
            if self._traces:
                self._traces.sample("revisit", job, (task,))
        self._frontier.push(origin_of(task.url), task)

    def _still_wanted(self, job: Job, task: Task) -> bool:
        row = self._seen.get(key := seen_key(job, task))
        if not row or (seen := SEEN_ROW.from_row(row)).due != task.queued_at:
            return False
        if wanted(job.options, task, 0, None) and not self._accounts.of(job).spent:
            return True
        seen.due = 0.0
        self._seen.put(key, SEEN_ROW.to_row(seen))
        return False
