"""Frees what a job no longer needs: the waits of one that has ended, all of a deleted one, and forgotten URLs."""

import asyncio
from collections.abc import Callable
from itertools import islice

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.stages.delay_queue import Later
from crawlstream.agents.stages.robots import LOOKUP_KEY, OWN_COPY_KEY
from crawlstream.agents.tables.counters import PURSE_KEY, Accounts
from crawlstream.agents.tables.duplicates import forget_original
from crawlstream.agents.tables.hosts import STAY_KEY
from crawlstream.agents.tables.seen import SEEN_ROW, URL_KEY_BYTES, forgotten
from crawlstream.schemas.control import CLEANED, CLEANED_KEY
from crawlstream.streams.clock import now
from crawlstream.streams.names import HOSTS, SEEN
from crawlstream.streams.partition import Partition
from crawlstream.streams.staged import StagedTable

_ROWS_PER_STEP = 500
_LEAST_SECONDS, _MOST_SECONDS = 10.0, 6 * 3600.0  # between two searches for forgotten URLs


class Cleanup:
    """Each chore can be cut off anywhere, and is then done again by the next owner."""

    def __init__(self, partition: Partition, accounts: Accounts, later: Later) -> None:
        self._partition = partition
        self._seen, self._hosts = partition.tables[SEEN], partition.tables[HOSTS]
        self._accounts = accounts
        self._later = later
        self._ending: set[Job] = set()
        self._forgetting: set[Job] = set()

    def job_changed(self, job: Job) -> None:
        if job.ended and job not in self._ending and not self._cleaned(job):
            self._ending.add(job)
            self._partition.spawn(self._end(job))
        if job.options.forget_after and not job.ended and job not in self._forgetting:
            self._forgetting.add(job)
            self._partition.spawn(self._forget(job))

    def _cleaned(self, job: Job) -> bool:
        row = self._hosts.get(CLEANED_KEY + job.id)
        return row is not None and CLEANED.from_row(row) == job.state

    async def _end(self, job: Job) -> None:
        while not self._cleaned(job):
            state = job.state
            await self._partition.settled()
            await self._later.hasten(job)
            if state == "deleted":
                while self._accounts.of(job).queues:  # the scheduler empties them
                    await asyncio.sleep(0.1)
                await self._partition.settled()
                await self._drop(self._seen, job.id)
                for kind in STAY_KEY, LOOKUP_KEY, OWN_COPY_KEY, PURSE_KEY:
                    await self._drop(self._hosts, kind + job.id)
            self._hosts.put(CLEANED_KEY + job.id, CLEANED.to_row(state))
        self._ending.remove(job)

    async def _forget(self, job: Job) -> None:
        def is_old(key: bytes, row: bytes) -> bool:
            if old := len(key) == URL_KEY_BYTES and forgotten(job, SEEN_ROW.from_row(row), now()):
                forget_original(self._seen, job.id, key)
            return old

        took = 0.0
        while (limit := job.options.forget_after) and not job.ended:
            await asyncio.sleep(max(_LEAST_SECONDS, min(limit, _MOST_SECONDS), 20 * took))
            started = now()
            await self._drop(self._seen, job.id, is_old)
            took = now() - started
        self._forgetting.remove(job)

    async def _drop(
        self, table: StagedTable, prefix: bytes, chosen: Callable[[bytes, bytes], bool] = lambda key, row: True
    ) -> None:
        after = b""
        while rows := list(islice(table.scan(prefix, after), _ROWS_PER_STEP)):
            for after, row in rows:
                if chosen(after, row):
                    table.delete(after)
            await self._partition.rest()
