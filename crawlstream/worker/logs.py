"""A worker's log, on standard error."""

import json
import logging
import sys
import threading
from typing import Any

from crawlstream.schemas.units import rfc3339

log = logging.getLogger(__name__)

# They report each retry of what we ride out, or end on, with a message of our own.
_NOISY = ("aiokafka", "faust", "mode")
_SUBJECTS = ("job", "url", "trace_id", "span_id")  # a line gives them as `extra`


class JsonFormatter(logging.Formatter):
    def __init__(self, worker: str) -> None:
        super().__init__()
        self._worker = worker

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": rfc3339(record.created), "level": record.levelname.lower(), "worker": self._worker}
        line["logger"] = record.name
        line |= {name: getattr(record, name) for name in _SUBJECTS if hasattr(record, name)}
        line["message"] = record.getMessage()
        if record.exc_info and record.exc_info[0]:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)  # it writes ASCII only, so nothing in it can steer a terminal


def set_up_logging(log_format: str = "text", worker: str = "") -> None:
    """Faust has set up the root logger by now. Its `-l info` or `-l debug` lets the libraries speak too."""
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # the `faust` command turns them into loggers
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    if log_format == "json":
        formatter = JsonFormatter(worker)
        _log_what_python_prints()
    root = logging.getLogger()
    for handler in root.handlers:
        handler.setLevel(logging.NOTSET)
        handler.setFormatter(formatter)
    if root.getEffectiveLevel() >= logging.WARNING:
        for name in _NOISY:
            logging.getLogger(name).setLevel(logging.CRITICAL)
    if root.getEffectiveLevel() == logging.WARNING:
        logging.getLogger("crawlstream").setLevel(logging.INFO)
        # mode names a service's logger after the module of its class.
        logging.getLogger("crawlstream.streams.faust_hooks").setLevel(logging.WARNING)


def _log_what_python_prints() -> None:
    def uncaught(error: Any) -> None:
        if not isinstance(error.exc_value, SystemExit):
            log.error("An exception was not caught", exc_info=error.exc_value)

    logging.captureWarnings(True)
    threading.excepthook = sys.unraisablehook = uncaught
    sys.excepthook = lambda _, error, __: log.critical("The worker failed", exc_info=error)
