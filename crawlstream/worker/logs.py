"""Sets up a worker's log, which goes to standard error as text or as JSON lines."""

import json
import logging
import sys
import threading
from typing import Any

from crawlstream.failures import describe_failure
from crawlstream.schemas.units import rfc3339

log = logging.getLogger(__name__)

# These log every retry during an outage of Kafka, which the worker reports once in its own words.
_NOISY_LIBRARIES = ("aiokafka", "faust", "mode")
_EXTRA_FIELDS = ("job", "url", "trace_id", "span_id")  # passed to a logging call in `extra`


class JsonFormatter(logging.Formatter):
    """Formats a record as one line of JSON, for `--log-format json`. `worker` is the worker's name."""

    def __init__(self, worker: str) -> None:
        super().__init__()
        self._worker = worker

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": rfc3339(record.created),
            "level": record.levelname.lower(),
            "worker": self._worker,
            "logger": record.name,
        }
        line |= {name: getattr(record, name) for name in _EXTRA_FIELDS if hasattr(record, name)}
        line["message"] = record.getMessage()
        if record.exc_info and record.exc_info[0]:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)  # it writes ASCII only, so nothing in it can steer a terminal


def set_up_logging(log_format: str = "text", worker: str = "") -> None:
    """Adjusts the root logger that Faust has set up. Faust's `-l info` or `-l debug` shows the libraries' logs."""
    # The `faust` command has turned these into loggers.
    sys.stdout = sys.__stdout__
    sys.stderr = sys.__stderr__
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    if log_format == "json":
        formatter = JsonFormatter(worker)
        _log_uncaught_exceptions()
    root = logging.getLogger()
    for handler in root.handlers:
        handler.setLevel(logging.NOTSET)
        handler.setFormatter(formatter)
    if root.getEffectiveLevel() >= logging.WARNING:
        for name in _NOISY_LIBRARIES:
            logging.getLogger(name).setLevel(logging.ERROR)
        for handler in root.handlers:
            handler.addFilter(_is_worth_logging)
    if root.getEffectiveLevel() == logging.WARNING:
        logging.getLogger("crawlstream").setLevel(logging.INFO)
        # mode names a service's logger after the module of its class.
        for name in ("crawlstream.streams.faust_hooks", "crawlstream.streams.faust_consumer"):
            logging.getLogger(name).setLevel(logging.WARNING)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Drops the noisy libraries' errors, unless they carry the traceback of an unforeseen exception.

    Faust restarts an agent that raises, so its log is the only place where that exception shows.
    """
    if record.name.partition(".")[0] not in _NOISY_LIBRARIES or record.levelno >= logging.CRITICAL:
        return True
    error = record.exc_info[1] if record.exc_info else None
    return isinstance(error, Exception) and not isinstance(error, OSError) and describe_failure(error) is None


def _log_uncaught_exceptions() -> None:
    """Sends to the log what Python would print by itself, so that every line is JSON."""

    def uncaught(error: Any) -> None:
        if not isinstance(error.exc_value, SystemExit):
            log.error("An exception was not caught", exc_info=error.exc_value)

    logging.captureWarnings(True)
    threading.excepthook = uncaught
    sys.unraisablehook = uncaught
    sys.excepthook = lambda _, error, __: log.critical("The worker failed", exc_info=error)
