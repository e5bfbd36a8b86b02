"""Polls Kafka once for all the dashboard's viewers, so that more viewers cause no more load."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from crawlstream.failures import describe_failure
from crawlstream.schemas.errors import CrawlstreamError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0


class Source(Protocol):
    """Something that a `SharedPoller` reads again and again."""

    def read(self) -> tuple[Any, float]:
        """Returns the current value, and the seconds to wait before the next read."""

    def close(self) -> None: ...


class SharedPoller:
    """Reads a source in a background thread, and gives every caller the latest value as JSON.

    The thread starts with the first `get`, and ends after `idle` seconds without one. `timeout` is how long a caller
    waits for the first value, and how overdue a later value may be before it counts as an error.
    """

    def __init__(self, open_source: Callable[[], Source], idle: float = 20.0, timeout: float = 8.0) -> None:

        self._open_source = open_source
        self._idle = idle
        self._patience = timeout
        self._changed = threading.Condition()
        self._running = False
        self._last: bytes | str | None = None  # the value as JSON, or an error message
        self._asked_at = 0.0
        self._due = 0.0  # when the next read should begin

    def get(self) -> bytes:
        """Returns the latest value, or raises CrawlstreamError if the last read failed or is overdue."""
        with self._changed:
            self._asked_at = time.monotonic()
            if not self._running:
                threading.Thread(target=self._run, name="dashboard", daemon=True).start()
                self._running = True
                self._due = self._asked_at
            self._changed.wait_for(lambda: self._last is not None, self._due + self._patience - self._asked_at)
            last = self._last
            if isinstance(last, str):
                raise CrawlstreamError(last)
            if last is None or time.monotonic() > self._due + self._patience:
                raise CrawlstreamError("Kafka has not answered in time")
            return last

    def _run(self) -> None:
        while True:
            try:
                with contextlib.closing(self._open_source()) as source:
                    while self._has_viewers():
                        value, pause = source.read()
                        self._publish(msgspec.json.encode(value), pause)
                        time.sleep(pause)
            except Exception as error:
                if expected := describe_failure(error):
                    message, _ = expected
                else:
                    log.exception("The dashboard's reading failed")
                    message = "The reading failed. The worker's log has the cause"
                self._publish(message, 0)
                time.sleep(_RETRY_SECONDS)
            with self._changed:
                if not self._has_viewers():
                    self._running = False
                    self._last = None
                    return

    def _has_viewers(self) -> bool:
        return time.monotonic() - self._asked_at < self._idle

    def _publish(self, value: bytes | str, pause: float) -> None:
        with self._changed:
            self._last = value
            self._due = time.monotonic() + pause
            self._changed.notify_all()
