"""The recheck stage: a crawl afresh with --track asks for every URL that has a document, whether or not it is linked.

The progress stage orders it of every partition once the seeds are written. It counts as one pending task until it ends.
"""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.actions import has_credentials
from crawlstream.agents.policies.scope import NO_SCOPE, folder_of, in_scope, place_of, scope_of
from crawlstream.agents.stages.admit import Admitter
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.tables.counters import JobCounters
from crawlstream.agents.tables.documents import DocumentTable, Tracked
from crawlstream.agents.tables.seen import SeenTable, seen_key
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import Task
from crawlstream.schemas.patterns import PatternTimeoutError
from crawlstream.schemas.urls import origin_of, seed_url
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

_ROWS_PER_STEP = 100
_POLL_SECONDS = 1.0


class Rechecker:
    """Walks a job's documents in steps. Each step stores how far it came, so the partition's next owner goes on."""

    def __init__(
        self,
        partition: Partition,
        partitioner: Partitioner,
        table: DocumentTable,
        seen: SeenTable,
        counters: JobCounters,
        documents: Documents,
        admitter: Admitter,
        free_last_crawl: Callable[[Job], Awaitable[None]],
    ) -> None:
        self._partition = partition
        self._partitioner = partitioner
        self._table = table
        self._seen = seen
        self._counters = counters
        self._documents = documents
        self._admitter = admitter
        self._free_last_crawl = free_last_crawl

    def begin(self, job: Job) -> None:
        self._table.set_recheck_position(job, b"")
        self._counters.progress(job).pending += 1
        self.resume(job)

    def resume(self, job: Job) -> None:
        position = self._table.recheck_position(job)
        if position is not None:
            self._partition.spawn(self._run(job, position))

    async def _run(self, job: Job, position: bytes) -> None:
        while not job.ended:
            if job.fault:  # its options, or its topics, are not to be had
                await asyncio.sleep(_POLL_SECONDS)
                continue
            rows = self._table.scan(job, position, _ROWS_PER_STEP)
            if not rows:
                await self._free_last_crawl(job)
                break
            for _, tracked in rows:
                self._ask_for(job, tracked)
            position = rows[-1][0]
            self._table.set_recheck_position(job, position)
            await self._partition.yield_to_others()
        self._table.set_recheck_position(job, None)
        self._counters.progress(job).pending -= 1

    def _ask_for(self, job: Job, tracked: Tracked) -> None:
        task = replace(tracked.task, job=job.id, seeded_at=now())
        if not self._documents.tracks(job, task) or self._seen.get(seen_key(job, task)):
            return
        seed = seed_url(task.seed)
        if current := self._seen.seed(job, seed):
            task = replace(task, seed=current.seed, meta=current.meta, priority=current.priority)
        is_entry_elsewhere = task.depth and task.scope == NO_SCOPE
        if tracked.scope_option != job.options.scope and not is_entry_elsewhere:
            task = replace(task, scope=self._new_scope(job, task, seed))
        is_held = self._documents.find(job, task.url) is not None
        if is_held and self._is_wanted(job, task) and not self._would_leak_credentials(job, task, seed):
            self._admitter.offer(job, task)

    def _new_scope(self, job: Job, task: Task, seed: str) -> str:
        """For a document from a crawl with another --scope. The seed may not have shown yet whether it is a folder."""
        options = job.options
        if options.scope == "prefix" and job.infers_scope:
            is_below = in_scope(options, place_of(seed), task.url, self._partitioner, any_www=True)
            if is_below or folder_of(seed).count("/") == 1:
                return place_of(seed)
        return scope_of(options, seed, self._partitioner)

    def _is_wanted(self, job: Job, task: Task) -> bool:
        """A URL that the job's options now keep out is not asked for. Its document stays, as the site said nothing."""
        options = job.options
        if options.max_depth is not None and task.depth > options.max_depth:
            return False
        is_link = task.depth and task.scope != NO_SCOPE  # a feed's entries are fetched wherever they are
        if is_link and not in_scope(options, task.scope, task.url, self._partitioner, any_www=job.infers_scope):
            return False
        try:
            return job.url_filter.rule_against(task.url) is None
        except PatternTimeoutError:
            return False

    def _would_leak_credentials(self, job: Job, task: Task, seed: str) -> bool:
        """Credentials go to the site of a task's seed, which may have been a seed only of an earlier crawl."""
        domain_of = self._partitioner.domain_of
        if not has_credentials(job.options) or domain_of(origin_of(seed)) != domain_of(origin_of(task.url)):
            return False
        if job.options.scope == "any":
            return self._seen.get(seen_key(job, Task(job.id, seed))) is None
        return not self._seen.has_scope(job, scope_of(job.options, seed, self._partitioner))
