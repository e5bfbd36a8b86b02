"""A worker's means of reporting. What is off is None, so that the stages can skip it."""

from dataclasses import dataclass, field

from crawlstream.agents.telemetry.metrics import WorkerCounters
from crawlstream.agents.telemetry.request_log import RequestLog
from crawlstream.agents.telemetry.traces import Tracer


@dataclass
class Telemetry:
    counts: WorkerCounters = field(default_factory=WorkerCounters)
    requests: RequestLog | None = None
    tracer: Tracer | None = None
