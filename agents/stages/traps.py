"""Binds the trap rules, in policies/traps/, to their rows in the `seen` table."""

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.traps import detector, posts
from crawlstream.agents.tables.documents import DocumentTable
from crawlstream.agents.tables.traps import TrapTable
from crawlstream.schemas.messages import Task
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable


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
        earlier_cause = self._documents.trap_cause(job, task.url) if job.options.tracks else None
        return earlier_cause or detector.cause(TrapTable(self._seen, job.id, job.dedup, domain), task)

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
