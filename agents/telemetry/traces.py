"""The spans of sampled URLs. Each URL has a trace of its own, so a trace is small however large the crawl.

A URL may wait for days and change workers, so no span stays open: each is recorded when its stage ends, as a child of
the first. The task carries that one's context, and the time at which its present stage began.
"""

import logging
from collections.abc import Mapping
from random import random
from typing import Literal, NamedTuple, Protocol

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.messages import SITEMAP, Task
from crawlstream.streams.clock import now
from crawlstream.streams.interfaces import InputHeaders

log = logging.getLogger(__name__)

TRACE_HEADER = "traceparent"
_LONGEST_URL = 2000

Attributes = Mapping[str, str | int]


class Span(NamedTuple):
    """A stage of one URL that has ended."""

    name: str
    start: float
    end: float
    attributes: Attributes
    parent: str | None = None  # this and `link` are W3C traceparents
    link: str | None = None
    error: str | None = None
    kind: Literal["internal", "client"] = "internal"


class Tracer(Protocol):
    """Where spans go. OtlpTracer is the one that a worker uses."""

    share: float

    def sampled(self, traceparent: str) -> bool | None:
        """What somebody else decided. None if it is not valid."""

    def record(self, span: Span) -> str | None:
        """Returns its traceparent. It never waits."""

    def close(self) -> None:
        """Sends what is left. It blocks."""


def log_fields(job: Job, url: str, traceparent: str | None) -> dict[str, str]:
    """The `extra` of a log line about a URL."""
    fields = {"job": job.name, "url": url}
    if traceparent:
        fields["trace_id"], fields["span_id"] = traceparent.split("-")[1:3]
    return fields


class Traces:
    """One partition's spans. A method returns the task to go on with, which is the one given unless it is traced."""

    def __init__(self, tracer: Tracer | None, partition: int) -> None:
        self._tracer = tracer
        self._partition = partition
        self._staged: list[Span] = []
        self._committing: list[Span] = []

    def seed(self, job: Job, task: Task, headers: InputHeaders) -> Task:
        """Whoever sent the seed with a trace context has decided whether it is sampled."""
        if self._tracer is None:
            return task
        parent = (dict(headers).get(TRACE_HEADER) or b"").decode(errors="replace")
        sampled = self._tracer.sampled(parent) if parent else None
        if sampled is None:
            return self.sample("seed", job, task)
        return self._begin("seed", job, task, parent=parent) if sampled else task

    def sample(self, name: str, job: Job, task: Task, found_on: Task | None = None) -> Task:
        """Begins a trace, for the share of tasks that --trace-sample gives."""
        if self._tracer is None or random() >= self._tracer.share:
            return task
        return self._begin(name, job, task, link=found_on.traceparent if found_on else None)

    def links(self, job: Job, tasks: list[Task], found_on: Task) -> list[Task]:
        if self._tracer is None:
            return tasks
        return [self.sample("link", job, task, found_on) for task in tasks]

    def queued(self, job: Job, tasks: list[Task]) -> list[Task]:
        if self._tracer is None:
            return tasks
        traced = []
        for task in tasks:
            # Sitemaps and the `retry` command's tasks have had no chance yet to be sampled.
            if (task.kind == SITEMAP or task.repeat) and not task.redirects:
                task = self.sample("sitemap" if task.kind == SITEMAP else "retry", job, task)
            traced.append(self.admitted(job, task, "queued"))
        return traced

    def admitted(self, job: Job, task: Task, outcome: str) -> Task:
        return self.stage_ended("admit", job, task, attributes={"crawlstream.outcome": outcome})

    def stage_ended(
        self, name: str, job: Job, task: Task, end: float | None = None, attributes: Attributes | None = None
    ) -> Task:
        if self._tracer is None or not task.traceparent:
            return task
        span = self._span(name, job, task, now() if end is None else end, attributes or {})
        self._tracer.record(span)
        return replace(task, traced_at=span.end)

    def fetched(
        self, job: Job, task: Task, began: float, address: str, response: Response | None, error: FetchError | None
    ) -> Task:
        """Ends the `wait` span at the time when the request `began`, and records the `fetch` span."""
        if self._tracer is None or not task.traceparent:
            return task
        task = self.stage_ended("wait", job, task, began)
        attributes: dict[str, str | int] = {
            "http.request.method": task.request.method,
            "crawlstream.attempt": task.attempts + 1,
        }
        failure: str | None = error.reason if error else None
        if address:
            attributes["network.peer.address"] = address
        if response:
            attributes["http.response.status_code"] = response.status
            attributes["crawlstream.body_bytes"] = len(response.body)
            if not failure and response.status >= 400:
                failure = str(response.status)
        if failure:
            attributes["error.type"] = failure
        span = self._span("fetch", job, task, now(), attributes)._replace(error=failure, kind="client")
        if traceparent := self._tracer.record(span):
            fields = log_fields(job, task.url, traceparent)
            outcome = failure or attributes["http.response.status_code"]
            log.info("Fetching %s gave %s, in trace %s", task.url, outcome, fields["trace_id"], extra=fields)
        return replace(task, traced_at=span.end)

    def staged(self, job: Job, task: Task, outcome: str) -> None:
        """The task's output record waits for the next transaction, whose end also ends the trace."""
        if self._tracer and task.traceparent:
            attributes = self._attributes(job, task) | {"crawlstream.outcome": outcome}
            moment = now()
            self._staged.append(Span("commit", moment, moment, attributes, task.traceparent))

    def flush(self) -> None:
        self._committing = self._staged
        self._staged = []

    def committed(self) -> None:
        self._end_commits(self._committing, None)

    def close(self) -> None:
        for spans in (self._committing, self._staged):
            self._end_commits(spans, "the partition was given up before its commit was confirmed")

    def _begin(self, name: str, job: Job, task: Task, parent: str | None = None, link: str | None = None) -> Task:
        assert self._tracer is not None
        moment = now()
        attributes = self._attributes(job, task) | {"crawlstream.depth": task.depth}
        traceparent = self._tracer.record(Span(name, moment, moment, attributes, parent, link))
        return replace(task, traceparent=traceparent, traced_at=moment)

    def _span(self, name: str, job: Job, task: Task, end: float, attributes: Attributes) -> Span:
        start = min(end, task.traced_at or end)  # another machine's clock may be ahead
        return Span(name, start, end, self._attributes(job, task) | dict(attributes), task.traceparent)

    def _end_commits(self, spans: list[Span], error: str | None) -> None:
        if self._tracer:
            for span in spans:
                self._tracer.record(span._replace(end=now(), error=error))
        spans.clear()

    def _attributes(self, job: Job, task: Task) -> dict[str, str | int]:
        url = task.url[:_LONGEST_URL]
        return {"url.full": url, "crawlstream.job": job.name, "crawlstream.partition": self._partition}
