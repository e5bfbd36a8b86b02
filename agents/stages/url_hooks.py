"""Runs the plugins' `filter_url` and `score_url` on new URLs, between the admit stage and the frontier."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.jobs.registry import Jobs
from crawlstream.agents.stages.complete import Completions
from crawlstream.agents.stages.errors import CrashGuard, InternalErrors
from crawlstream.agents.tables.counters import JobCounters
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.agents.tables.hook_queue import HookQueue
from crawlstream.agents.tables.seen import QUEUED, SeenTable, seen_key
from crawlstream.schemas.messages import Refusal, Task
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.partition import Partition

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins

_BATCH_SIZE = 64
_MOST_WEIGHT = 100


class UrlHooks:
    """Drains the HookQueue, with a task for each job. With no `plugins` it lets through what an earlier owner left."""

    def __init__(
        self,
        partition: Partition,
        jobs: Jobs,
        plugins: "Plugins | None",
        hook_queue: HookQueue,
        frontier: Frontier,
        seen: SeenTable,
        counters: JobCounters,
        completions: Completions,
        errors: InternalErrors,
        crash_guard: CrashGuard,
    ) -> None:
        self._partition = partition
        self._jobs = jobs
        self._plugins = plugins
        self._hook_queue = hook_queue
        self._frontier = frontier
        self._seen = seen
        self._counters = counters
        self._completions = completions
        self._errors = errors
        self._crash_guard = crash_guard
        self._draining: set[Job] = set()
        self._calls: dict[Job, list[asyncio.Task[Task | Refusal]]] = {}

    async def run(self) -> None:
        while True:
            if job := self._jobs.get(await self._hook_queue.nonempty.get()):
                self._start_draining(job)

    def job_changed(self, job: Job) -> None:
        if job.halted:
            for call in self._calls.get(job, ()):
                call.cancel()
        self._start_draining(job)

    def _start_draining(self, job: Job) -> None:
        if job not in self._draining and self._has_work(job):
            self._draining.add(job)
            self._partition.spawn(self._drain(job))

    def _has_work(self, job: Job) -> bool:
        runs = job.ended or (not job.halted and self._jobs.runs_here(job))
        return runs and self._hook_queue.size_of(job.id) > 0

    async def _drain(self, job: Job) -> None:
        while self._has_work(job):
            batch = self._hook_queue.take(job.id, _BATCH_SIZE)
            if self._plugins and not job.ended and not self._counters.state(job).budget_spent:
                await self._check_batch(self._plugins, job, batch)
            else:  # the scheduler has the reason for those that are no longer wanted
                for sort_key, task in batch:
                    self._hook_queue.withdraw(job.id, sort_key)
                    self._move_to_frontier(job, sort_key, task)
            await self._partition.yield_to_others()
        self._draining.remove(job)

    async def _check_batch(self, plugins: "Plugins", job: Job, batch: list[tuple[bytes, Task]]) -> None:
        """The answers are used together and in order, so that a host's URLs go by weight, not by the hook's speed."""
        calls = self._calls[job] = [asyncio.create_task(self._check(plugins, job, task)) for _, task in batch]
        try:
            await asyncio.wait(calls)
        finally:
            del self._calls[job]
            for call in calls:
                call.cancel()
        for (sort_key, task), call in zip(batch, calls, strict=True):
            if call.cancelled() or job.halted:
                self._hook_queue.put_back(sort_key, task)
            elif self._hook_queue.withdraw(job.id, sort_key):  # otherwise it was found nearer a seed, and waits anew
                outcome = call.result()
                if isinstance(outcome, Refusal):
                    self._completions.end_as_filtered(job, task, outcome)
                else:
                    self._move_to_frontier(job, sort_key, outcome)

    async def _check(self, plugins: "Plugins", job: Job, task: Task) -> Task | Refusal:
        """The task with its weight, or why it is not to be fetched."""
        key = seen_key(job, task)
        if crashed := self._crash_guard.refusal(key, task):
            return crashed
        try:
            with await self._crash_guard.watch(self._partition, key, task) as watch:
                watch.begin()
                verdict = await plugins.check_url(job.name, task)
        except Exception as error:
            return self._errors.report(job, task, error)
        if verdict.reason:
            return Refusal(verdict.reason, verdict.detail)
        weight = job.url_filter.weight_of(task.url) + (verdict.weight or 0)
        return replace(task, weight=max(-_MOST_WEIGHT, min(weight, _MOST_WEIGHT)))

    def _move_to_frontier(self, job: Job, old_sort_key: bytes, task: Task) -> None:
        [sort_key] = self._frontier.push(origin_of(task.url), [task])
        key = seen_key(job, task)
        seen = self._seen.get(key)
        if seen and seen.state == QUEUED and seen.sort_key == old_sort_key:
            self._seen.put(key, replace(seen, sort_key=sort_key))
