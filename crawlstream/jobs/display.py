"""Shows a job's progress and its summary on standard error."""

import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Self

import orjson

from crawlstream.failures import say
from crawlstream.jobs.records import read_records
from crawlstream.jobs.session import Session
from crawlstream.jobs.status import hosts_of
from crawlstream.jobs.watch import JobWatcher
from crawlstream.schemas.control import JobReport
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader

_RATE_SECONDS = 5.0
_REDRAW_SECONDS, _LINE_SECONDS = 0.1, 5.0
_IDLE_SECONDS = 3.0
_SEARCHED_FOR_EXAMPLES = 20_000
_SCOPES = {
    "host": "each seed's host",
    "domain": "each seed's domain",
    "prefix": "each seed's folder",
    "any": "any site",
}
_TROUBLES = {"down": "is down, and is probed until it answers", "refusing": "refuses requests, and is given time"}
_ADVICE = {
    "private_address": "Name its network in --allow-networks",
    "blocked": "See `crawlstream blocks`",
    "tls_error": "If you trust the site, give --no-verify-tls",
}


class StatusLine:
    """One line that is redrawn on a terminal. Elsewhere it is printed anew every few seconds."""

    def __init__(self) -> None:
        self._live = None
        self._shown_at = time.monotonic()
        if sys.stderr.isatty():
            from rich.console import Console  # slow to import, and needed on a terminal only
            from rich.status import Status

            console = Console(stderr=True, markup=False, highlight=False)
            self._live = Status("", console=console) if console.is_interactive else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at >= (_REDRAW_SECONDS if self._live else _LINE_SECONDS):
            self._shown_at = time.monotonic()
            if self._live:
                self._live.update(text)
            else:
                say(text)


class ProgressFormatter:
    """Words for a job's totals, with its recent rate."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._moved = -1, 0.0  # the count of answers, and when it was reached

    def progress(self, watcher: JobWatcher, now: float) -> str:
        """With the reason why nothing moves, if that is so and one is known."""
        totals = watcher.totals
        words = self.describe(totals, now)
        if self._moved[0] != totals.pages + totals.unfetched:
            self._moved = totals.pages + totals.unfetched, now
        if watcher.state != "running":
            return f"{words}; {watcher.state}"
        if watcher.revisiting and not totals.pending:
            return f"{words}; {counted(totals.scheduled, 'revisit')} scheduled"
        cause = why_idle(hosts_of(totals.job, watcher.reports)) if now - self._moved[1] >= _IDLE_SECONDS else None
        return f"{words}; {cause}" if cause else words

    def describe(self, totals: Totals, now: float) -> str:
        samples = self._samples
        if not samples or now - samples[-1][0] > 0.2:
            samples.append((now, totals.pages))
        while len(samples) > 1 and now - samples[1][0] > _RATE_SECONDS:
            samples.popleft()
        rate = (totals.pages - samples[0][1]) / max(now - samples[0][0], 1.0)
        return (
            f"{counted(totals.pages, 'page')}, {rate:,.{0 if rate >= 10 else 1}f} a second, {totals.pending:,} queued, "
            f"{counted(totals.errors, 'error')}, {totals.unfetched:,} unfetched"
        )


def why_idle(hosts: JobReport) -> str | None:
    for host in hosts.sickest:
        if host.trouble in _TROUBLES:
            return f"{host.domain} {_TROUBLES[host.trouble]}"
    slowest = max(hosts.busiest, key=lambda host: host.delay, default=None)
    if slowest and slowest.delay >= _IDLE_SECONDS:
        return f"requests to {slowest.domain} start {duration(slowest.delay)} apart"
    return None


def duration(seconds: float) -> str:
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{round(seconds, 3):.3g} s"


def describe_rules(spec: JobSpec) -> str:
    options = spec.options
    limits = {
        "depth {:,}": options.max_depth,
        "{:,} pages": options.max_pages,
        "{:,} pages a domain": options.max_pages_per_domain,
    }
    most = ", ".join(form.format(value) for form, value in limits.items() if value is not None)
    return (
        f"Scope: {options.scope} (links within {_SCOPES[options.scope]}). "
        f"Delay: {options.delay:g} s between requests to a domain." + (f" At most: {most}." if most else "")
    )


def examples_of(cluster: Cluster, partitions: int, totals: Totals) -> dict[str, str]:
    """One URL and detail for each reason."""
    found: dict[str, str] = {}
    if totals.reasons:
        records = read_records(cluster, partitions, cluster.names.unfetched, totals, lambda loss: None)
        for record in map(orjson.loads, islice(records, _SEARCHED_FOR_EXAMPLES)):
            advice = f". {_ADVICE[record['reason']]}" if record["reason"] in _ADVICE else ""
            found.setdefault(record["reason"], f"{record['url'][:200]} ({(record['detail'] or '')[:300]}){advice}")
            if len(found) == len(totals.reasons):
                break
    return found


def summarize(headline: str, totals: Totals, examples: Mapping[str, str]) -> None:
    say(headline)
    if totals.errors:
        say(f"{counted(totals.errors, 'page')} had a status of 400 or more.")
    if totals.left_scope:
        say(
            f"{counted(totals.left_scope, 'seed')} redirected to another domain, where only that one page was "
            "fetched. To crawl it, give its URL as the seed."
        )
    if totals.reasons:
        say(f"{counted(totals.unfetched, 'URL')} not fetched:")
    for reason, count in sorted(totals.reasons.items(), key=lambda item: -item[1]):
        example = f"{', such as' if count > 1 else ':'} {examples[reason]}" if reason in examples else ""
        say(f"  {count:,} {reason}{example}")


def wait_for(session: Session, spec: JobSpec, offset: int, on_step: Callable[[], None] = lambda: None) -> JobWatcher:
    """`offset` is that of the caller's submission."""
    with Reader(session.cluster) as reader, StatusLine() as line:
        watcher, meter = JobWatcher(session.cluster, session.partitions, spec, reader), ProgressFormatter()
        while not watcher.finished(offset):
            on_step()
            watcher.take(reader.poll(0.2))
            counting = watcher.totals.offset >= offset
            line.show(meter.progress(watcher, time.monotonic()) if counting else "Waiting for a worker")
    return watcher
