"""An OTLP/HTTP receiver on loopback, which decodes the protobuf that it is sent."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    start: float
    end: float
    attributes: dict
    links: list  # of traces and spans
    error: str
    resource: dict


class Collector:
    def __init__(self):
        self.spans = spans = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                spans.extend(_decode(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def env(self, delay_ms=200):
        """The start of a command that sends here."""
        endpoint = f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:{self._server.server_port}/v1/traces"
        return "env", endpoint, f"OTEL_BSP_SCHEDULE_DELAY={delay_ms}", "no_proxy=127.0.0.1"

    def trace(self, trace):
        """In the order in which they began."""
        return sorted((span for span in self.spans if span.trace == trace), key=lambda span: (span.start, span.end))


def _decode(body):
    for group in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
            times = span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9
            links = [(link.trace_id.hex(), link.span_id.hex()) for link in span.links]
            yield Span(span.name, *ids, *times, _values(span), links, span.status.message, _values(group.resource))


def _values(owner):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in owner.attributes}
