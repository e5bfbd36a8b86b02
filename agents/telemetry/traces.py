"""The spans of sampled URLs. Each URL has a trace of its own, so a trace is small however large the crawl.

A URL may wait for days and change workers, so no span stays open: each is recorded when its stage ends, as a child of
the first. The task carries that one's context, and the time at which its present stage began.
"""

from collections.abc import Iterable, Mapping
from random import random
from typing import Literal, NamedTuple, Protocol

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.messages import SITEMAP, Task
from crawlstream.streams.clock import now
from crawlstream.streams.ownership import InputHeaders

TRACE_HEADER = "traceparent"
_LONGEST_URL = 2000

Attributes = Mapping[str, str | int]


class Span(NamedTuple):
    name: str
    start: float
    end: float
    attributes: Attributes
    parent: str | None = None  # these two are W3C traceparents
    link: str | None = None
    error: str | None = None
    kind: Literal["internal", "client"] = "internal"


class Tracer(Protocol):
    share: float

    def sampled(self, traceparent: str) -> bool | None:
        """What somebody else decided. None if it is not valid."""

    def record(self, span: Span) -> str | None:
        """Returns its traceparent. It never waits."""

    def close(self) -> None:
        """Sends what is left. It blocks."""


class Traces:
    """One partition's. The methods that take one task of a trace are for tasks that have a `traceparent`."""

    def __init__(self, tracer: Tracer, partition: int) -> None:
        self._tracer = tracer
        self._partition = partition
        self._staged: list[Span] = []
        self._committing: list[Span] = []

    def seed(self, job: Job, task: Task, headers: InputHeaders) -> None:
        """Whoever sent it with a trace context has decided whether it is sampled."""
        parent = (dict(headers).get(TRACE_HEADER) or b"").decode(errors="replace")
        if (sampled := self._tracer.sampled(parent) if parent else None) is None:
            self.sample("seed", job, (task,))
        elif sampled:
            self._begin("seed", job, task, parent=parent)

    def sample(self, name: str, job: Job, tasks: Iterable[Task], found_on: Task | None = None) -> None:
        share = self._tracer.share
        for task in tasks:
            if random() < share:
                self._begin(name, job, task, link=found_on.traceparent if found_on else None)

    def queued(self, job: Job, tasks: Iterable[Task]) -> None:
        for task in tasks:
            # These two have had no chance yet to be sampled.
            if (task.kind == SITEMAP or task.repeat) and not task.redirects:
                self.sample("sitemap" if task.kind == SITEMAP else "retry", job, (task,))
            if task.traceparent:
                self.admitted(job, task, "queued")

    def admitted(self, job: Job, task: Task, outcome: str) -> None:
        self.stage("admit", job, task, now(), {"crawlstream.outcome": outcome})

    def stage(self, name: str, job: Job, task: Task, end: float, attributes: Attributes | None = None) -> None:
        self._tracer.record(self._next(name, job, task, end, attributes or {}))

    def fetched(self, job: Job, task: Task, attributes: Attributes, error: str | None) -> str | None:
        """Returns the span's traceparent."""
        span = self._next("fetch", job, task, now(), attributes)
        return self._tracer.record(span._replace(error=error, kind="client"))

    def staged(self, job: Job, task: Task, outcome: str) -> None:
        """Its output record waits for the next transaction."""
        moment, attributes = now(), self._about(job, task) | {"crawlstream.outcome": outcome}
        self._staged.append(Span("commit", moment, moment, attributes, task.traceparent))

    def flush(self) -> None:
        self._committing, self._staged = self._staged, []

    def committed(self) -> None:
        self._end_commits(self._committing, None)

    def close(self) -> None:
        for spans in self._committing, self._staged:
            self._end_commits(spans, "the partition was given up before its commit was confirmed")

    def _begin(self, name: str, job: Job, task: Task, parent: str | None = None, link: str | None = None) -> None:
        moment, attributes = now(), self._about(job, task) | {"crawlstream.depth": task.depth}
        task.traceparent = self._tracer.record(Span(name, moment, moment, attributes, parent, link))
        task.traced_at = moment

    def _next(self, name: str, job: Job, task: Task, end: float, attributes: Attributes) -> Span:
        start, task.traced_at = min(end, task.traced_at or end), end  # another machine's clock may be ahead
        return Span(name, start, end, self._about(job, task) | dict(attributes), task.traceparent)

    def _end_commits(self, spans: list[Span], error: str | None) -> None:
        for span in spans:
            self._tracer.record(span._replace(end=now(), error=error))
        spans.clear()

    def _about(self, job: Job, task: Task) -> dict[str, str | int]:
        url = task.url[:_LONGEST_URL]
        return {"url.full": url, "crawlstream.job": job.name, "crawlstream.partition": self._partition}
