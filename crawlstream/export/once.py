"""Exports what a topic holds now to one file."""

import contextlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable

from crawlstream.export.formats import format_of
from crawlstream.export.losses import Losses
from crawlstream.export.request import Request
from crawlstream.export.screen import Screen, one_line
from crawlstream.jobs.export import Selection, export
from crawlstream.jobs.records import job_id_of, read_between, span_of
from crawlstream.jobs.session import Session
from crawlstream.streams.reader import offset_of, topic_partition_of


def export_once(session: Session, request: Request, say: Callable[[str], None], show: Callable[[str], None]) -> int:
    """Returns the number of records written. `show` gets the progress."""
    if request.job:
        session.job(request.job)  # a wrong name must not begin a file
    with contextlib.closing(stored_records(session, request, say, show)) as records:
        return write_records(records, request)


def write_records(records: Iterable[bytes], request: Request) -> int:
    """The target is replaced only if they all arrive."""
    target = request.target
    form = request.items.format_of(target) if request.items else format_of(target, request.kind)
    return export(records, Selection(), target, lambda _: None, form)


def stored_records(
    session: Session, request: Request, say: Callable[[str], None], show: Callable[[str], None]
) -> Generator[bytes, None, None]:
    """Those that the topic holds now. At their end it says what was damaged or lost."""
    cluster, kind, job = session.cluster, request.kind, request.job
    session.catalog.sync()
    losses = Losses(session, kind, [session.job(job)] if job else list(session.catalog.current.values()))
    totals = losses.totals[0] if job else None
    if totals and totals.running:
        say(f"The job {job} has not finished. This is what it has so far.")
    starts, ends = span_of(cluster, session.partitions, getattr(cluster.names, kind), totals)
    starts = {place: max(starts[place], first) for place, first in cluster.first_offsets(ends).items()}
    screen, found = Screen(kind, say), Counter[str]()

    whole = sum(max(0, end - starts[place]) for place, end in ends.items())
    reached, done, taken = dict(starts), 0, 0
    for record in read_between(cluster, starts, ends):
        place, job_id = topic_partition_of(record), job_id_of(record)
        done, reached[place] = done + offset_of(record) + 1 - reached[place], offset_of(record) + 1
        if totals is None or job_id == totals.job.hex():
            found[job_id] += 1
            if screen.row_of(record) and request.selection.takes(line := one_line(record)):
                taken += 1
                yield line
        show(f"{taken:,} records written, {done / whole:.0%} read")
    screen.summarize()
    for loss in losses.describe(found):
        say(loss)
