"""A processor's page at /metrics. docs/processors.md says what each metric means."""

from collections.abc import Iterator
from concurrent.futures import wait
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from crawlstream.agents.telemetry.metrics import Histogram
from crawlstream.processors.task import ProcessorCounters
from crawlstream.streams.clock import now
from crawlstream.streams.lag import InputLag
from crawlstream.streams.ownership import PartitionOwner
from crawlstream.worker.health import Health

# A prefix of their own keeps these out of the sums in the workers' alerts.
_PREFIX = "crawlstream_processor_"
_LABELS = ("processor",)
_LAG_TIMEOUT = 0.5


class ProcessorMetrics(Collector):
    """Turns the counters and gauges of one process into Prometheus's text format, whenever it is scraped."""

    def __init__(
        self, name: str, counters: ProcessorCounters, owner: PartitionOwner[Any], lag: InputLag, health: Health
    ) -> None:
        self._name = name
        self._counters = counters
        self._owner = owner
        self._lag = lag
        self._health = health
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def page(self) -> bytes:
        """For any thread but the event loop's. If Kafka is slow, the lag is by its last answer."""
        wait([self._lag.refresh()], _LAG_TIMEOUT)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        counters = self._counters
        yield self._counter("records", "Records that were handled, failed ones included.", counters.records)
        yield self._counter("failures", "Records that were set aside.", counters.failures)
        written = CounterMetricFamily(_PREFIX + "written", "Records and seeds written.", labels=(*_LABELS, "topic"))
        for topic, count in counters.written.items():
            written.add_metric([self._name, topic.rpartition(".")[2]], count)
        yield written
        yield self._histogram("call_seconds", "One call of the function.", counters.call_seconds)
        yield self._histogram("commit_seconds", "A transaction and its write to RocksDB.", counters.commit_seconds)
        yield self._histogram("loop_lag_seconds", "How late the event loop ran a timer.", counters.loop_lag)
        owner = self._owner
        yield self._gauge("lag_records", "Offsets that are not handled yet.", sum(self._lag.by_topic().values()))
        yield self._gauge("recovery_remaining_records", "Changelog offsets still to restore.", owner.unrecovered())
        yield self._gauge("partitions_owned", "Partitions that this process runs or restores.", owner.owned())
        yield self._gauge("ready", "1 if /readyz says so.", self._health.readiness_problem(now()) is None)

    def _counter(self, name: str, text: str, value: float) -> Metric:
        family = CounterMetricFamily(_PREFIX + name, text, labels=_LABELS)
        family.add_metric([self._name], value)
        return family

    def _gauge(self, name: str, text: str, value: float) -> Metric:
        family = GaugeMetricFamily(_PREFIX + name, text, labels=_LABELS)
        family.add_metric([self._name], value)
        return family

    def _histogram(self, name: str, text: str, histogram: Histogram) -> Metric:
        family = HistogramMetricFamily(_PREFIX + name, text, labels=_LABELS)
        buckets = list(zip([*map(str, histogram.edges), "+Inf"], histogram.cumulative(), strict=True))
        family.add_metric([self._name], buckets, histogram.sum)
        return family
