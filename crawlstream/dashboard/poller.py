"""One reading of Kafka for all viewers. It starts with the first, and ends when nobody has asked for a while."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from crawlstream.failures import explain
from crawlstream.schemas.errors import CrawlstreamError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0


class Source(Protocol):
    def read(self) -> tuple[Any, float]:
        """What it sees now, and the seconds until it should look again."""

    def close(self) -> None: ...


class SharedPoller:
    def __init__(self, open_source: Callable[[], Source], idle: float = 20.0, timeout: float = 8.0) -> None:
        """`timeout` is how long a viewer waits for the first reading, and how late a later one may be."""
        self._open_source = open_source
        self._idle = idle
        self._patience = timeout
        self._changed = threading.Condition()
        self._running = False
        self._last: bytes | str | None = None  # JSON, or why there is none
        self._asked_at = self._due = 0.0

    def get(self) -> bytes:
        with self._changed:
            self._asked_at = time.monotonic()
            if not self._running:
                threading.Thread(target=self._run, name="dashboard", daemon=True).start()
                self._running, self._due = True, self._asked_at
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
                    while self._wanted():
                        value, pause = source.read()
                        self._publish(msgspec.json.encode(value), pause)
                        time.sleep(pause)
            except Exception as error:
                if (known := explain(error)) is None:
                    log.exception("The dashboard's reading failed")
                self._publish(known[0] if known else "The reading failed. The worker's log has the cause", 0)
                time.sleep(_RETRY_SECONDS)
            with self._changed:
                if not self._wanted():
                    self._running, self._last = False, None
                    return

    def _wanted(self) -> bool:
        return time.monotonic() - self._asked_at < self._idle

    def _publish(self, value: bytes | str, pause: float) -> None:
        with self._changed:
            self._last, self._due = value, time.monotonic() + pause
            self._changed.notify_all()
