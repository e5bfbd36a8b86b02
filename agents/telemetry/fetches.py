"""All that is noted of a fetch: its counts, its lines in the request log, and its spans."""

import logging

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.stages.gate import Turn
from crawlstream.agents.telemetry.metrics import OTHER_CLASS, STATUS_CLASSES
from crawlstream.agents.telemetry.telemetry import Telemetry
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.messages import Task
from crawlstream.streams.clock import now

log = logging.getLogger(__name__)


def about(job: Job, url: str, traceparent: str | None) -> dict[str, str]:
    """The `extra` of a log line."""
    fields = {"job": job.name, "url": url}
    if traceparent:
        fields["trace_id"], fields["span_id"] = traceparent.split("-")[1:3]
    return fields


class FetchNotes:
    def __init__(self, telemetry: Telemetry, traces: Traces | None) -> None:
        self.requests = telemetry.requests
        self._counts = telemetry.counts
        self._traces = traces

    def ended(self, turn: Turn, task: Task, fetched: Response | None, error: FetchError | None) -> None:
        """With both, `fetched` is the part that arrived."""
        counts, size = self._counts, len(fetched.body) if fetched else 0
        counts.body_bytes += size
        if error:
            counts.fetch_errors[error.reason] += 1
            if error.reason == "timeout":  # the other failures are mostly quick, and would flatter the percentiles
                counts.fetch_seconds.observe(turn.line.job.options.timeout)
        elif fetched:
            counts.responses[STATUS_CLASSES.get(fetched.status // 100, OTHER_CLASS)] += 1
            counts.fetch_seconds.observe(fetched.elapsed)
        if turn.logged:
            turn.logged.ended(fetched.status if fetched else None, error.reason if error else None, size)
        if task.traceparent and self._traces and not turn.probe:
            _trace(self._traces, turn, task, fetched, error)

    def stage_ended(self, name: str, job: Job, task: Task) -> None:
        if task.traceparent and self._traces:
            self._traces.stage(name, job, task, now())


def _trace(traces: Traces, turn: Turn, task: Task, fetched: Response | None, error: FetchError | None) -> None:
    job = turn.line.job
    # Part of the wait for politeness is spent on the open connection, and `elapsed` leaves that out.
    traces.stage("wait", job, task, min(turn.written, now() - fetched.elapsed) if fetched else turn.started)
    attributes: dict[str, str | int] = {"http.request.method": "GET", "crawlstream.attempt": task.attempts + 1}
    failure: str | None = error.reason if error else None
    if turn.address:
        attributes["network.peer.address"] = turn.address
    if fetched:
        attributes |= {"http.response.status_code": fetched.status, "crawlstream.body_bytes": len(fetched.body)}
        failure = failure or (str(fetched.status) if fetched.status >= 400 else None)
    if failure:
        attributes["error.type"] = failure
    if span := traces.fetched(job, task, attributes, failure):
        fields, outcome = about(job, task.url, span), failure or attributes["http.response.status_code"]
        log.info("Fetching %s gave %s, in trace %s", task.url, outcome, fields["trace_id"], extra=fields)
