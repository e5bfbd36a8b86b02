"""The documents that jobs with --track hold: how their URLs are asked for again, and how they are deleted."""

import asyncio
from typing import Any

import orjson
from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.jobs.registry import Jobs
from crawlstream.agents.policies.change_rate import favoured, rank_by_chance
from crawlstream.agents.policies.changes.deletion import JOB_DELETED
from crawlstream.agents.policies.changes.records import for_deletion
from crawlstream.agents.policies.revisit import staleness
from crawlstream.agents.policies.traps import revisions, wasted
from crawlstream.agents.policies.traps.urls import random_tokens
from crawlstream.agents.stages.emit import Emitter
from crawlstream.agents.tables.documents import EDITION, DocumentTable, PageLinks, Tracked, TrapLink
from crawlstream.schemas.messages import Task
from crawlstream.schemas.records import SCHEMA
from crawlstream.schemas.units import rfc3339
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition, TimeSlice

_ROWS_PER_STEP = 200
_RETRY_SECONDS = 5.0


class Documents:
    """One partition's tracked documents, for the admit, changes and complete stages. Only `delete_all` waits."""

    def __init__(self, partition: Partition, jobs: Jobs, table: DocumentTable, emitter: Emitter) -> None:
        self._partition = partition
        self._jobs = jobs
        self._table = table
        self._emitter = emitter
        self._deleting = asyncio.Lock()

    def tracks(self, job: Job, task: Task) -> bool:
        """A document is named by its URL alone, so only a plain GET gives one."""
        is_on = job.options.tracks and not job.deleted and self._jobs.change_topics.record_limit > 0
        return is_on and task.gives_page and task.custom_request is None

    def find(self, job: Job, url: str) -> Tracked | None:
        """One that a deleted job of this name has left behind is deleted first, so that it is created anew."""
        tracked = self._table.find(job, url)
        if tracked and (owner := self._deleted_owner(tracked)):
            self._delete(owner, tracked, JOB_DELETED)
            return None
        return tracked

    def as_revisit(self, job: Job, task: Task) -> Task:
        """If the URL has a document, its task gets the validators, and a rank by how likely a change is."""
        if task.revisit or task.refetch or not self.tracks(job, task):
            return task
        tracked = self.find(job, task.url)
        if tracked is None:
            return task
        history = tracked.visit.history
        leads_to_new_pages = not task.depth and job.options.max_depth != 0
        # A sitemap's date is known only by its rank, so the last visit is ranked in the same way.
        is_dated_later = history is not None and task.staleness <= staleness(history.checked_at, now())
        rank = rank_by_chance(history, now())
        if leads_to_new_pages or is_dated_later:
            rank = favoured(rank)
        carried = task.carried or tracked.task.carried
        return replace(task, revisit=True, last_visit=tracked.visit, staleness=rank, carried=carried)

    def links_behind(self, job: Job, task: Task) -> PageLinks:
        """Those that a page had when it last gave its body."""
        tracked = self.find(job, task.url) if self.tracks(job, task) else None
        return self._table.links(job, tracked) if tracked else PageLinks()

    def note_trap(self, job: Job, task: Task, cause: str) -> None:
        """Documents are revisited whatever the trap rules say, so each crawl would otherwise go on from here."""
        if not task.parent or not self.tracks(job, task):
            return
        if random_tokens(task.url) and not cause.startswith((wasted.NAME, revisions.NAME)):
            return  # a session's URL does not recur
        if not self._table.trap_cause(job, task.url):
            self._table.put_trap(job, task.url, TrapLink(task.parent, now(), cause))

    def delete(self, job: Job, task: Task, reason: str) -> None:
        """Does nothing if the URL has no document."""
        if self.tracks(job, task) and (tracked := self.find(job, task.url)):
            self._delete(job, tracked, reason)

    async def delete_all(self, job: Job) -> None:
        """For a deleted job. It takes the documents of all the deleted crawls of its name."""
        async with self._deleting:  # so that a year of nightly crawls does not read the same rows side by side
            time_slice = TimeSlice(self._partition)
            after = b""
            while rows := self._table.scan(job, after, _ROWS_PER_STEP):
                while not self._jobs.change_topics.record_limit:
                    if await asyncio.to_thread(self._jobs.change_topics.ensure):
                        await asyncio.sleep(_RETRY_SECONDS)
                for _, tracked in rows:
                    await time_slice.yield_if_over()
                    self.find(job, tracked.task.url)  # which deletes it, unless a later job has made it its own
                after = rows[-1][0]
            after = b""
            while after := self._table.delete_traps(job, after, _ROWS_PER_STEP):
                await time_slice.yield_if_over()

    def common_fields(self, job: Job, task: Task, moment: float) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "id": self._emitter.new_id(job),
            "job": job.name,
            "url": task.url,
            "seed": task.seed,
            "meta": orjson.Fragment(task.meta) if task.meta else None,
            "at": rfc3339(moment),
        }

    def room(self, job: Job, url: str) -> int:
        """The bytes that a change or a document may have."""
        return self._emitter.room_under(self._jobs.change_topics.record_limit) - len(job.name.encode()) - len(url)

    def _deleted_owner(self, tracked: Tracked) -> Job | None:
        owner = self._jobs.by_id.get(tracked.task.job)
        return owner if owner and owner.deleted else None

    def _delete(self, job: Job, tracked: Tracked, reason: str) -> None:
        url = tracked.task.url
        moment = now()
        edition = EDITION.unpack(self._table.packed_edition(job, tracked))
        records = for_deletion(self.common_fields(job, tracked.task, moment), edition, reason, self.room(job, url))
        self._emitter.change(job, url, records, moment)
        self._table.delete(job, tracked)
