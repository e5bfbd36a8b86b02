"""Shows a job's progress until it has finished."""

import time
from collections.abc import Callable

from crawlstream.jobs.display import Meter, StatusLine
from crawlstream.jobs.session import Session
from crawlstream.jobs.watch import Watch
from crawlstream.schemas.jobs import JobSpec
from crawlstream.streams.reader import Reader


def wait_for(session: Session, spec: JobSpec, offset: int, on_step: Callable[[], None] = lambda: None) -> Watch:
    """`offset` is that of the caller's submission."""
    with Reader(session.cluster) as reader, StatusLine() as line:
        watch, meter = Watch(session.cluster, session.partitions, spec, reader), Meter()
        while not watch.finished(offset):
            on_step()
            watch.take(reader.poll(0.2))
            counting = watch.totals.offset >= offset
            line.show(meter.progress(watch, time.monotonic()) if counting else "Waiting for a worker")
    return watch
