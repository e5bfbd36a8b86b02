"""Opens the request log and the tracer, if the settings ask for them."""

from collections.abc import Callable
from typing import NoReturn

from crawlstream.agents.telemetry.request_log import RequestLog
from crawlstream.agents.telemetry.telemetry import Telemetry
from crawlstream.agents.telemetry.traces import Tracer
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.settings import Settings


def open_telemetry(settings: Settings, worker: str, die: Callable[[BaseException], NoReturn]) -> Telemetry:
    return Telemetry(
        request_log=RequestLog(settings.request_log, worker, die) if settings.request_log else None,
        tracer=_tracer(settings.trace_sample, worker) if settings.trace_sample else None,
    )


def _tracer(share: float, worker: str) -> Tracer:
    try:
        from crawlstream.agents.telemetry.otlp import OtlpTracer
    except ImportError as error:
        raise InputError(f"--trace-sample needs the otel extra: pip install 'crawlstream[otel]' ({error})") from None
    try:
        return OtlpTracer(share, worker)
    except (ValueError, RuntimeError, OSError) as error:
        raise InputError(f"--trace-sample cannot use the OTEL_* variables: {error}") from None
