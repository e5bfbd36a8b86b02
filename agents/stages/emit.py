"""Builds and stages the records of `pages`, `links` and `unfetched`, and counts them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.stages.records import Findings, common_fields, page_fields, unfetched_fields
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.telemetry.metrics import WorkerCounters
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Task
from crawlstream.schemas.record_size import dumps, fit_links, fit_page
from crawlstream.schemas.units import rfc3339
from crawlstream.streams.names import Names
from crawlstream.streams.partition import Partition

__all__ = ["Draft", "Findings", "Outputs"]

_FRAMING = 1024  # Kafka's own bytes around a record, and what compression may add


class Draft(NamedTuple):
    """A page's records, before they are staged."""

    page: dict[str, Any]
    links: bytes | None
    status: int


class Outputs:
    def __init__(
        self,
        partition: Partition,
        names: Names,
        accounts: Accounts,
        next_number: Callable[[], int],
        counts: WorkerCounters,
        traces: Traces | None,
    ) -> None:
        self._number = partition.number
        self._names = names
        self._accounts = accounts
        self._next_number = next_number
        self._counts = counts
        self._traces = traces
        self._limits = {topic: limit - limit // 200 - _FRAMING for topic, limit in partition.record_limits.items()}

    def page(
        self, job: Job, task: Task, fetched: Response, document: Document, fetched_at: float, findings: Findings
    ) -> None:
        self.stage(job, task, self.draft(job, task, fetched, document, fetched_at, findings))

    def draft(
        self, job: Job, task: Task, fetched: Response, document: Document, fetched_at: float, findings: Findings
    ) -> Draft:
        record, links = self._common(job, task), None
        record["fetched_at"] = rfc3339(fetched_at)
        if document.links:
            links, cut = fit_links(record | {"links": document.links}, self._limits[self._names.links] - len(task.url))
            if cut and "links" not in document.truncated:
                document.truncated.append("links")
        record |= page_fields(job, fetched, document, findings)
        return Draft(record, links, fetched.status)

    def fits(self, task: Task, record: dict[str, Any]) -> bool:
        """Cuts it as `stage` would. Only a plugin can make one that is still too large."""
        limit = self._limits[self._names.pages] - len(task.url)
        return len(fit_page(record, limit)) <= limit

    def stage(self, job: Job, task: Task, draft: Draft) -> None:
        names, url, status = self._names, task.url, draft.status
        if draft.links:
            self._accounts.emit(job, names.links, url, draft.links, task.traceparent)
        page = fit_page(draft.page, self._limits[names.pages] - len(url))
        self._accounts.emit(job, names.pages, url, page, task.traceparent)
        self._counts.pages += 1
        if task.traceparent and self._traces:
            self._traces.staged(job, task, "page")
        tally = self._accounts.tally(job)
        tally.pages += 1
        tally.errors += status >= 400
        tally.statuses[status] = tally.statuses.get(status, 0) + 1

    def unfetched(self, job: Job, task: Task, reason: str, detail: str | None) -> None:
        record = self._common(job, task) | unfetched_fields(task, reason, detail)
        self._accounts.emit(job, self._names.unfetched, task.url, dumps(record), task.traceparent)
        self._counts.unfetched[reason] += 1
        if task.traceparent and self._traces:
            self._traces.staged(job, task, reason)
        reasons = self._accounts.tally(job).reasons
        reasons[reason] = reasons.get(reason, 0) + 1

    def _common(self, job: Job, task: Task) -> dict[str, Any]:
        return common_fields(f"{job.id.hex()}-{self._number}-{self._next_number()}", job, task)
