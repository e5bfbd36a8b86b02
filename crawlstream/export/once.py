"""Exports what a topic holds now to one file."""

from collections import Counter
from collections.abc import Callable, Iterator

from crawlstream.export.formats import format_of
from crawlstream.export.losses import Losses
from crawlstream.export.request import Request
from crawlstream.export.screen import Screen, one_line
from crawlstream.jobs.export import Selection, export
from crawlstream.jobs.records import job_id_of, read_between, span_of
from crawlstream.jobs.session import Session
from crawlstream.streams.reader import offset_of, place_of


def export_once(session: Session, request: Request, say: Callable[[str], None], show: Callable[[str], None]) -> int:
    """Returns the number of records written. `show` gets the progress."""
    cluster, kind, job = session.cluster, request.kind, request.job
    session.catalog.sync()
    losses = Losses(session, kind, [session.job(job)] if job else list(session.catalog.current.values()))
    totals = losses.totals[0] if job else None
    if totals and totals.running:
        say(f"The job {job} has not finished. This is what it has so far.")
    starts, ends = span_of(cluster, session.partitions, getattr(cluster.names, kind), totals)
    starts = {place: max(starts[place], first) for place, first in cluster.first_offsets(ends).items()}
    screen, found = Screen(kind, say), Counter[str]()

    def chosen() -> Iterator[bytes]:
        whole = sum(max(0, end - starts[place]) for place, end in ends.items())
        reached, done, taken = dict(starts), 0, 0
        for record in read_between(cluster, starts, ends):
            place, job_id = place_of(record), job_id_of(record)
            done, reached[place] = done + offset_of(record) + 1 - reached[place], offset_of(record) + 1
            if totals is None or job_id == totals.job.hex():
                found[job_id] += 1
                if screen.row_of(record) and request.selection.takes(line := one_line(record)):
                    taken += 1
                    yield line
            show(f"{taken:,} records written, {done / whole:.0%} read")

    count = export(chosen(), Selection(), request.target, lambda _: None, format_of(request.target, kind))
    screen.summarize()
    for line in losses.describe(found):
        say(line)
    return count
