"""Takes new URLs past the plugins' URL hooks. They wait on disk meanwhile, since Admit cannot."""

import asyncio
from typing import TYPE_CHECKING

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.services import Services
from crawlstream.agents.stages.complete import Settle
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.tables.frontier import Frontier, slot_of
from crawlstream.agents.tables.seen import QUEUED, SEEN_ROW, seen_key
from crawlstream.schemas.messages import Task
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.names import SEEN
from crawlstream.streams.partition import Partition

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins, UrlVerdict

_PER_BATCH = 64
_MOST_WEIGHT = 100


class Judge:
    """With no URL hook it lets through what an earlier owner left waiting."""

    def __init__(
        self, partition: Partition, services: Services, frontier: Frontier, accounts: Accounts, settle: Settle
    ) -> None:
        self._plugins = services.plugins if services.plugins and services.plugins.has_url_hooks else None
        self.needed = self._plugins is not None
        self._partition = partition
        self._seen = partition.tables[SEEN]
        self._jobs = services.jobs.known
        self._only_job = services.only_job
        self._frontier = frontier
        self._accounts = accounts
        self._settle = settle
        self._serving: set[Job] = set()
        self._asking: dict[Job, list[asyncio.Task[UrlVerdict]]] = {}

    def waiting(self, job_id: bytes) -> None:
        job = self._jobs[job_id]
        if job not in self._serving and self._has_work(job):
            self._serving.add(job)
            self._partition.spawn(self._serve(job))

    def job_changed(self, job: Job) -> None:
        for question in self._asking.get(job, ()) if job.halted else ():
            question.cancel()
        self.waiting(job.id)

    def _has_work(self, job: Job) -> bool:
        runs = job.ended or (not job.halted and self._only_job in (None, job.name))
        return runs and self._frontier.unjudged(job.id) > 0

    async def _serve(self, job: Job) -> None:
        while self._has_work(job):
            batch = self._frontier.take_unjudged(job.id, _PER_BATCH)
            if self._plugins and not job.ended and not self._accounts.of(job).spent:
                await self._ask(self._plugins, job, batch)
            else:  # the scheduler has the reason for those that are no longer wanted
                for key, task in batch:
                    self._frontier.remove_unjudged(key)
                    self._queue(job, key, task)
            await self._partition.rest()
        self._serving.remove(job)

    async def _ask(self, plugins: "Plugins", job: Job, batch: list[tuple[bytes, Task]]) -> None:
        """The answers are used together and in order, so that a host's URLs go by weight, not by the hook's speed."""
        questions = self._asking[job] = [asyncio.create_task(plugins.check_url(job.name, task)) for _, task in batch]
        try:
            await asyncio.wait(questions)
        finally:
            del self._asking[job]
            for question in questions:
                question.cancel()
        for (key, task), question in zip(batch, questions, strict=True):
            if question.cancelled() or job.halted:
                self._frontier.put_back_unjudged(key, task)
            elif self._frontier.remove_unjudged(key):  # or it was found nearer a seed, and waits anew
                reason, detail, weight = question.result()
                if reason:
                    self._settle.refused(job, task, reason, detail)
                else:
                    task.weight = max(-_MOST_WEIGHT, min(job.weight_of(task.url) + (weight or 0), _MOST_WEIGHT))
                    self._queue(job, key, task)

    def _queue(self, job: Job, key: bytes, task: Task) -> None:
        slot = self._frontier.push(origin_of(task.url), task)
        if row := self._seen.get(row_key := seen_key(job, task)):
            seen = SEEN_ROW.from_row(row)
            if seen.state == QUEUED and seen.slot == slot_of(key):
                seen.slot = slot
                self._seen.put(row_key, SEEN_ROW.to_row(seen))
