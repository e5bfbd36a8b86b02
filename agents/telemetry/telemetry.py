"""A worker's means of reporting."""

from dataclasses import dataclass, field

from crawlstream.agents.telemetry.metrics import WorkerCounters
from crawlstream.agents.telemetry.request_log import RequestLog
from crawlstream.agents.telemetry.traces import Tracer


@dataclass
class Telemetry:
    """What the settings have turned on. The rest is None, so that the stages can skip it."""

    metrics: WorkerCounters = field(default_factory=WorkerCounters)
    request_log: RequestLog | None = None
    tracer: Tracer | None = None
