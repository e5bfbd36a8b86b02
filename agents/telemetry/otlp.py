"""Sends spans by OTLP over HTTP. Only this file imports OpenTelemetry, and only --trace-sample imports this file."""

import logging
import math
import os

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from crawlstream.agents.telemetry.traces import TRACE_HEADER, Span
from crawlstream.schemas.version import __version__

log = logging.getLogger(__name__)

_QUEUED_SPANS = 8192  # one commit can end thousands
_QUIET_SECONDS = 60.0
_KINDS = {"internal": trace.SpanKind.INTERNAL, "client": trace.SpanKind.CLIENT}
_W3C = TraceContextTextMapPropagator()


class OtlpTracer:
    """A Tracer for the collector that the OTEL_* variables name. A thread sends, and drops what it cannot."""

    def __init__(self, share: float, worker: str) -> None:
        self.share = share
        sdk_log = logging.getLogger("opentelemetry")
        sdk_log.handlers = [_RateLimitedWarnings(logging.WARNING)]
        sdk_log.propagate = False
        # Whatever gets here was sampled before, at no cost in the SDK.
        self._provider = TracerProvider(ALWAYS_ON, _resource(worker), shutdown_on_exit=False)
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=size))
        self._tracer = self._provider.get_tracer("crawlstream", __version__)

    def sampled(self, traceparent: str) -> bool | None:
        context = _span_of(traceparent)
        return context.trace_flags.sampled if context.is_valid else None

    def record(self, span: Span) -> str | None:
        links = [trace.Link(_span_of(span.link))] if span.link else None
        made = self._tracer.start_span(
            span.name, _context(span.parent), _KINDS[span.kind], span.attributes, links, int(span.start * 1e9)
        )
        if not made.is_recording():  # OTEL_SDK_DISABLED
            return None
        if span.error:
            made.set_status(trace.StatusCode.ERROR, span.error)
        made.end(int(span.end * 1e9))
        headers: dict[str, str] = {}
        _W3C.inject(headers, trace.set_span_in_context(made))
        return headers[TRACE_HEADER]

    def close(self) -> None:
        self._provider.shutdown()


class _RateLimitedWarnings(logging.Handler):
    """Passes on only some of the SDK's log, which has a line for every failed try and every dropped span."""

    _next_at = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        if record.created >= self._next_at:
            self._next_at = record.created + _QUIET_SECONDS
            quotes_headers = record.name == "opentelemetry.util.re"  # which hold the collector's key
            cause = "OTEL_EXPORTER_OTLP_HEADERS is not valid" if quotes_headers else record.getMessage()
            log.warning("Traces may be lost, and the crawl goes on. OpenTelemetry says: %s", cause)


def _resource(worker: str) -> Resource:
    resource = Resource.create({"service.version": __version__, "service.instance.id": worker})
    named = not str(resource.attributes["service.name"]).startswith("unknown_service")
    return resource if named else resource.merge(Resource({"service.name": "crawlstream"}))


def _context(traceparent: str | None) -> Context:
    return _W3C.extract({TRACE_HEADER: traceparent}, Context()) if traceparent else Context()


def _span_of(traceparent: str) -> trace.SpanContext:
    return trace.get_current_span(_context(traceparent)).get_span_context()
