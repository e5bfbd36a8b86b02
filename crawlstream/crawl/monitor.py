"""Writes a crawl's pages as they arrive, shows progress, and keeps the processes alive."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from crawlstream.crawl.workers import Workers
from crawlstream.failures import say
from crawlstream.jobs.display import ProgressFormatter, StatusLine
from crawlstream.jobs.files import RecordFile, is_stream
from crawlstream.jobs.records import belongs_to, ends_of, starts_of
from crawlstream.jobs.watch import JobWatcher
from crawlstream.local.broker import LocalBroker
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader

_LAST_PAGES_SECONDS = 10.0
_ORDERS = {
    "paused": "The job is paused. `crawlstream resume` lets it go on.",
    "running": "The job was resumed.",
    "cancelled": "The job was cancelled. Its queued URLs are being given up.",
}


class CrawlMonitor:
    def __init__(
        self,
        cluster: Cluster,
        watcher: JobWatcher,
        reader: Reader,
        file: RecordFile,
        broker: LocalBroker | None,
        workers: Workers,
        on_pages: Callable[[list[bytes]], None] | None = None,
    ) -> None:
        self._on_pages = on_pages
        self._cluster = cluster
        self._topic = cluster.names.pages
        self._watch = watcher
        self._reader = reader
        self._file = file
        self._broker = broker
        self._workers = workers
        self._meter = ProgressFormatter()
        self._ours = belongs_to(watcher.totals.job)
        self._state = "running"
        # A pipe can hold up a write for good.
        self._whole = contextlib.nullcontext if is_stream(file.path) else _uninterrupted

    def step(self, line: StatusLine, timeout: float) -> None:
        watcher = self._watch
        self._copy(timeout)
        if watcher.state != self._state:
            self._state = watcher.state
            if self._state in _ORDERS:
                say(_ORDERS[self._state])
        line.show(self._meter.progress(watcher, time.monotonic()) if watcher.totals.run else "Waiting for the workers")
        self._workers.check(watcher.totals.pages + watcher.totals.unfetched)
        if self._broker and not self._broker.alive():
            say("Kafka died. Starting it again.")
            self._broker.start()

    def finish(self, line: StatusLine, offset: int, on_round: Callable[[], None]) -> None:
        """A job that revisits never does. `on_round` hears when it has all its pages for the first time."""
        watcher, told = self._watch, False
        while True:
            self.step(line, 0.1)
            if watcher.state == "deleted":
                return
            if watcher.finished(offset) and self._has_all():
                if not watcher.revisiting:
                    return
                if watcher.totals.pages and not told:
                    told = True
                    on_round()

    def write_the_rest(self) -> None:
        """Once the workers have stopped."""
        deadline = time.monotonic() + _LAST_PAGES_SECONDS
        while time.monotonic() < deadline:
            positions = self._reader.positions
            if all(positions[tp] >= end for tp, end in self._cluster.end_offsets(positions).items()):
                return
            self._copy(0.1)

    def _copy(self, timeout: float) -> None:
        with self._whole():
            records = self._reader.poll(timeout)
            self._watch.take(records)
            pages = [r.value() or b"" for r in records if r.topic() == self._topic and self._ours(r)]
            self._file.write(pages)
            if self._on_pages:
                self._on_pages(pages)
            self._reader.add(starts_of(self._watch.totals, self._topic))

    def _has_all(self) -> bool:
        ends = ends_of(self._cluster, self._watch.totals, self._topic)
        return all(self._reader.positions[tp] >= end for tp, end in ends.items())


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Puts off a Ctrl-C, so that no page is read but not written, or written in part."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
