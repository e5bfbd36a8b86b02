"""Binds the trap rules, in policies/traps/, to their rows in the `seen` table."""

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.traps import detector, posts, wasted
from crawlstream.agents.tables.documents import DocumentTable
from crawlstream.agents.tables.traps import TrapTable
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Task
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable

_HTML_TYPES = ("text/html", "application/xhtml+xml")


class Traps:
    """Trap detection for one partition. `cause` is asked before a fetch, and `learn` is shown the page after it."""

    def __init__(self, seen: StagedTable) -> None:
        self._seen = seen
        self._documents = DocumentTable(seen)

    def cause(self, job: Job, domain: str, task: Task) -> str | None:
        """Why the task's URL is a trap and must not be fetched, or None if it may be. Nothing is written."""
        if task.custom_request:
            return posts.cause(task)
        if detector.is_exempt(task):
            return None
        stats = TrapTable(self._seen, job.id, job.dedup, domain)
        earlier = self._documents.trap_cause(job, task.url) if job.options.tracks else None
        if earlier and earlier.startswith(wasted.NAME) and wasted.is_cleared(stats, wasted.shape_of_task(task)):
            earlier = None
        return earlier or detector.cause(stats, task)

    def note_cut(self, job: Job, domain: str, task: Task, cause: str) -> None:
        """Keeps a task that was cut for its shape, which `learn_shape` gives back if that proves wrong."""
        shape = wasted.shape_of_task(task) if cause.startswith(wasted.NAME) else None
        if shape and not job.deleted:
            TrapTable(self._seen, job.id, job.dedup, domain).keep_cut(shape.name, task)

    def learn_shape(
        self, job: Job, domain: str, task: Task, response: Response, document: Document, original: str | None
    ) -> list[Task]:
        """Learns from any response, before its links are admitted. Returns the tasks that it shows were wrongly cut."""
        if job.deleted or not job.options.traps or task.links_only:
            return []
        canonical = document.canonical
        if canonical and (canonical == task.url or job.dedup.key(canonical) == job.dedup.key(task.url)):
            canonical = None
        page = wasted.Fetched(
            status=response.status,
            is_html=document.content_type in _HTML_TYPES,
            body=document.body,
            links=[response.location] if response.location else document.follow,
            noindex=document.says_noindex,
            canonical=canonical,
            original=original,
            has_data=bool(document.items_digest),
        )
        stats = TrapTable(self._seen, job.id, job.dedup, domain)
        cleared = wasted.learn(stats, task, page)
        cut = stats.take_cut(cleared.name) if cleared else []
        return [replace(each, repeat=True) for each in cut]

    def learn(self, job: Job, domain: str, task: Task, document: Document, duplicate: bool) -> bytes:
        """Learns from a fetched page, and returns what its links are to carry in `Task.link_context`.

        Call it before the page's links are admitted, since the rules ask which of them the job has already seen.
        """
        if job.deleted or detector.is_ordinary(task, document.title):
            return b""
        return detector.learn(
            TrapTable(self._seen, job.id, job.dedup, domain),
            domain,
            task,
            title=document.title or "",
            body=document.body,
            links=document.follow,
            data=document.items_digest,
            duplicate=duplicate,
            now=now(),
        )
