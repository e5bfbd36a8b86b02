"""A worker's means of reporting. What is off is None, so that the stages can skip it."""

from dataclasses import dataclass, field

from crawlstream.agents.telemetry.counts import Counts
from crawlstream.agents.telemetry.requests import RequestLog
from crawlstream.agents.telemetry.traces import Tracer


@dataclass
class Telemetry:
    counts: Counts = field(default_factory=Counts)
    requests: RequestLog | None = None
    tracer: Tracer | None = None
