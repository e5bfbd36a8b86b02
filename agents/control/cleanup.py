"""Frees what a job no longer needs: the waits of one that has ended, all of a deleted one, and forgotten URLs."""

import asyncio
from collections.abc import Callable
from itertools import islice

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.jobs.registry import Jobs
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.stages.retry import Requeuer
from crawlstream.agents.tables import counters, hosts, logins, robots
from crawlstream.agents.tables.counters import JobCounters
from crawlstream.agents.tables.duplicates import forget_original
from crawlstream.agents.tables.hook_queue import HookQueue
from crawlstream.agents.tables.seen import CARRIED_SUFFIX, SEEN_ROW, URL_KEY_BYTES
from crawlstream.schemas.control import CLEANED, CLEANED_KEY
from crawlstream.streams.clock import now
from crawlstream.streams.names import HOSTS, SEEN
from crawlstream.streams.partition import Partition
from crawlstream.streams.staged import StagedTable

# The rows of the `hosts` table that belong to one job start with one of these, and then its id.
_PREFIXES_OF_JOBS = (
    hosts.JOB_DOMAIN_PREFIX,
    logins.LOGIN_PREFIX,
    robots.REQUEST_PREFIX,
    robots.OWN_FILE_PREFIX,
    robots.TDMREP_PREFIX,
    counters.PERMITS_PREFIX,
)
_ROWS_PER_STEP = 500
_POLL_SECONDS = 0.05
_SHORTEST_SWEEP_INTERVAL = 10.0
_LONGEST_SWEEP_INTERVAL = 6 * 3600.0
_MOST_SHARE_OF_TIME = 0.05


class Cleanup:
    """Each clean-up can be cut off anywhere, and is then done again by the partition's next owner."""

    def __init__(
        self,
        partition: Partition,
        jobs: Jobs,
        counters: JobCounters,
        hook_queue: HookQueue,
        requeuer: Requeuer,
        documents: Documents,
    ) -> None:
        self._partition = partition
        self._jobs = jobs
        self._documents = documents
        self._seen = partition.tables[SEEN]
        self._hosts = partition.tables[HOSTS]
        self._counters = counters
        self._hook_queue = hook_queue
        self._requeuer = requeuer
        self._ending: set[Job] = set()
        self._sweeping: set[Job] = set()

    def job_changed(self, job: Job) -> None:
        if job.ended and job not in self._ending and not self._is_cleaned(job):
            self._ending.add(job)
            self._partition.spawn(self._end(job))
        if job.options.forget_after and not job.ended and job not in self._sweeping:
            self._sweeping.add(job)
            self._partition.spawn(self._sweep_forgotten(job))

    async def free_last_crawl(self, job: Job) -> None:
        """Frees the rows of the crawl that this one has replaced, or a nightly crawl would keep every night's."""
        last = self._jobs.by_id.get(job.last_crawl_id)
        if last and not self._counters.state(last).queues:
            await self._delete_rows_of(last)

    def _is_cleaned(self, job: Job) -> bool:
        row = self._hosts.get(CLEANED_KEY + job.id)
        return row is not None and CLEANED.from_row(row) == job.state

    async def _end(self, job: Job) -> None:
        """It goes round again if a cancelled job is deleted meanwhile."""
        while not self._is_cleaned(job):
            state = job.state
            await self._partition.wait_for_commit()
            while self._hook_queue.size_of(job.id):  # the URL hooks let them through
                await asyncio.sleep(_POLL_SECONDS)
            await self._requeuer.requeue_all(job)
            if state == "deleted":
                await self._delete_rows_of(job)
                await self._documents.delete_all(job)
            self._hosts.put(CLEANED_KEY + job.id, CLEANED.to_row(state))
        self._ending.remove(job)

    async def _delete_rows_of(self, job: Job) -> None:
        await self._partition.wait_for_commit()  # by which the scheduler has met the queues that were just filled
        while self._counters.state(job).queues:  # it empties them
            await asyncio.sleep(_POLL_SECONDS)
        await self._partition.wait_for_commit()  # a scan sees only committed rows
        await self._delete(self._seen, job.id)
        for prefix in _PREFIXES_OF_JOBS:
            await self._delete(self._hosts, prefix + job.id)

    async def _sweep_forgotten(self, job: Job) -> None:
        """Dedup ignores a forgotten URL by itself. This only frees its rows."""

        def forget(key: bytes, row: bytes) -> bool:
            is_forgotten = len(key) == URL_KEY_BYTES and SEEN_ROW.from_row(row).is_forgotten(job, now())
            if is_forgotten:
                forget_original(self._seen, job.id, key)
                if job.carries:
                    self._seen.delete(key + CARRIED_SUFFIX)
            return is_forgotten

        took = 0.0
        while job.options.forget_after and not job.ended:
            interval = min(job.options.forget_after, _LONGEST_SWEEP_INTERVAL)
            await asyncio.sleep(max(_SHORTEST_SWEEP_INTERVAL, interval, took / _MOST_SHARE_OF_TIME))
            started = now()
            await self._delete(self._seen, job.id, forget)
            took = now() - started
        self._sweeping.remove(job)

    async def _delete(
        self, table: StagedTable, prefix: bytes, should_delete: Callable[[bytes, bytes], bool] | None = None
    ) -> None:
        after = b""
        while rows := list(islice(table.scan(prefix, after), _ROWS_PER_STEP)):
            for key, row in rows:
                if should_delete is None or should_delete(key, row):
                    table.delete(key)
            after = rows[-1][0]
            await self._partition.yield_to_others()
