"""Shows a job's progress and its summary on standard error."""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Self, get_args

import orjson

from crawlstream.agents.policies.budget import FETCHES_PER_PAGE
from crawlstream.agents.policies.changes.edition import RULES_CHANGED, UPGRADED
from crawlstream.failures import say
from crawlstream.jobs.reach import OBSTACLE_ADVICE, inferred, why_small
from crawlstream.jobs.records import read_records
from crawlstream.jobs.session import Session
from crawlstream.jobs.status import hosts_of
from crawlstream.jobs.watch import JobWatcher
from crawlstream.schemas.control import JobReport
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.records import ChangeKind
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader

_RATE_SECONDS = 5.0  # the window over which pages a second are averaged
_SAMPLE_SECONDS = 0.2
_REDRAW_SECONDS = 0.1  # on a terminal
_LINE_SECONDS = 5.0  # in a file or a pipe
_IDLE_SECONDS = 3.0  # after this long without a result, the status line gives a cause
_SEARCHED_FOR_EXAMPLES = 20_000  # records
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
    "action_link": "It may change something. With a read-only account, --follow-actions fetches such links",
    "use_reserved": "Ask the site for a licence, or check that --purpose names what the crawl is for",
    "session_lost": "It seems to log the job out. Leave it out with --exclude",
    "slow_pattern": "Simplify the pattern",
}
_OWN_CAUSES = {RULES_CHANGED: "The job's rules or plugins have changed", UPGRADED: "crawlstream was upgraded"}
_HOSTS_OF_AN_OBSTACLE = 3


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
        """Displays the text, unless the last one was displayed too recently."""
        interval = _REDRAW_SECONDS if self._live else _LINE_SECONDS
        if time.monotonic() - self._shown_at < interval:
            return
        self._shown_at = time.monotonic()
        if self._live:
            self._live.update(text)
        else:
            say(text)


class ProgressFormatter:
    """Turns a job's totals into the text of the status line. It remembers earlier totals, to compute a rate."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()  # times and page counts, oldest first
        self._done = -1  # pages and unfetched URLs
        self._done_changed_at = 0.0

    def progress(self, watcher: JobWatcher, now: float) -> str:
        """Returns the counts, followed by the reason why the job is not advancing, if one is known."""
        totals = watcher.totals
        counts = self._counts(totals, now)
        done = totals.pages + totals.unfetched
        if done != self._done:
            self._done = done
            self._done_changed_at = now
        if watcher.state != "running":
            return f"{counts}; {watcher.state}"
        if totals.fault:
            return f"{counts}; it stands still, since {totals.fault}"
        if watcher.revisiting and not totals.pending:
            return f"{counts}; {counted(totals.scheduled, 'revisit')} scheduled"
        if now - self._done_changed_at < _IDLE_SECONDS:
            return counts
        cause = why_idle(hosts_of(totals.job, watcher.reports))
        return f"{counts}; {cause}" if cause else counts

    def _counts(self, totals: Totals, now: float) -> str:
        rate = self._rate(totals.pages, now)
        decimals = 0 if rate >= 10 else 1
        return (
            f"{counted(totals.pages, 'page')}, {rate:,.{decimals}f} a second, {totals.pending:,} queued, "
            f"{counted(totals.errors, 'error')}, {totals.unfetched:,} unfetched"
        )

    def _rate(self, pages: int, now: float) -> float:
        samples = self._samples
        if not samples or now - samples[-1][0] > _SAMPLE_SECONDS:
            samples.append((now, pages))
        while len(samples) > 1 and now - samples[1][0] > _RATE_SECONDS:
            samples.popleft()
        oldest_time, oldest_pages = samples[0]
        return (pages - oldest_pages) / max(now - oldest_time, 1.0)


def why_idle(hosts: JobReport) -> str | None:
    """Names a domain that is holding the job up, because it is failing or has a long delay."""
    for host in hosts.sickest:
        if host.trouble in _TROUBLES:
            return f"{host.domain} {_TROUBLES[host.trouble]}"
    slowest = max(hosts.busiest, key=lambda host: host.delay, default=None)
    if slowest and slowest.delay >= _IDLE_SECONDS:
        return f"requests to {slowest.domain} start {duration(slowest.delay)} apart"
    return None


def duration(seconds: float) -> str:
    """Formats seconds in the largest unit of which there are at least two."""
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{round(seconds, 3):.3g} s"


def describe_rules(spec: JobSpec) -> str:
    """Returns the line with a job's scope, delay and limits that is printed when it starts."""
    options = spec.options
    text = (
        f"Scope: {options.scope} (links within {_SCOPES[options.scope]}). "
        f"Delay: {options.delay:g} s between requests to a domain."
    )
    limits = {
        "depth {:,}": options.max_depth,
        "{:,} pages": options.max_pages,
        "{:,} pages a domain": options.max_pages_per_domain,
    }
    given = [template.format(value) for template, value in limits.items() if value is not None]
    if given:
        text += f" At most: {', '.join(given)}."
    return text


def examples_of(cluster: Cluster, partitions: int, totals: Totals) -> dict[str, str]:
    """Finds an example for each reason why the job left URLs unfetched: a URL, its detail and any advice."""
    if not totals.reasons:
        return {}
    examples: dict[str, str] = {}
    records = read_records(cluster, partitions, cluster.names.unfetched, totals, lambda loss: None)
    for record in map(orjson.loads, islice(records, _SEARCHED_FOR_EXAMPLES)):
        reason = record["reason"]
        detail = record["detail"] or ""
        advice = f". {_ADVICE[reason]}" if reason in _ADVICE else ""
        examples.setdefault(reason, f"{record['url'][:200]} ({detail[:300]}){advice}")
        if len(examples) == len(totals.reasons):
            break
    return examples


def summarize(headline: str, totals: Totals, examples: Mapping[str, str], options: JobOptions | None = None) -> None:
    """Prints the summary of a job that has ended. `examples` comes from `examples_of`.

    `options` are those of a job that has run to its end. If it was small, the summary then says why.
    """
    say(headline)
    causes = why_small(options, totals) if options else []
    for remark in (*inferred(totals), *causes):
        if remark.kind not in totals.obstacles:  # those have their own lines
            say(remark.message)
    for line in change_lines(totals.changes, totals.change_reasons):
        say(line)
    if totals.errors:
        say(f"{counted(totals.errors, 'page')} had a status of 400 or more.")
    for line in obstacle_lines(totals):
        say(line)
    if totals.spent and totals.dropped > (FETCHES_PER_PAGE - 1) * totals.pages:
        say(
            f"It stopped short of --max-pages: a job fetches at most {FETCHES_PER_PAGE} times that many pages, and "
            f"{totals.dropped:,} were dropped by plugins or --skip-noindex, or lost to errors."
        )
    if totals.reasons:
        say(f"{counted(totals.unfetched, 'URL')} not fetched:")
    for reason, count in sorted(totals.reasons.items(), key=lambda item: -item[1]):
        line = f"  {count:,} {reason}"
        if reason in examples:
            separator = ", such as" if count > 1 else ":"
            line += f"{separator} {examples[reason]}"
        say(line)


def change_lines(changes: Mapping[str, int], reasons: Mapping[str, int]) -> Iterator[str]:
    """Says what a job with --track has written, and how much of that may not be the sites' doing."""
    if not changes:
        return
    counts = ", ".join(f"{changes.get(kind, 0):,} {kind}" for kind in get_args(ChangeKind))
    deletions = [f"{count:,} {reason}" for reason, count in sorted(reasons.items()) if reason not in _OWN_CAUSES]
    yield f"Documents: {counts} ({', '.join(deletions)})." if deletions else f"Documents: {counts}."
    for reason, cause in _OWN_CAUSES.items():
        if reason in reasons:
            updates = counted(reasons[reason], "update")
            yield f"{cause}, so {updates} may not be a site's doing. Their `reason` is {reason}."


def obstacle_lines(totals: Totals) -> Iterator[str]:
    """Says how many pages have each kind of obstacle, on which hosts, and what to do about it."""
    if totals.obstacles:
        yield f"{counted(sum(totals.obstacles.values()), 'page')} had an `obstacle` in place of the content:"
    for kind, count in sorted(totals.obstacles.items(), key=lambda item: -item[1]):
        advice = f". {OBSTACLE_ADVICE[kind]}." if kind in OBSTACLE_ADVICE else ""
        yield f"  {count:,} {kind}{_hosts_with(totals, kind)}{advice}"


def _hosts_with(totals: Totals, kind: str) -> str:
    hosts = Counter({host: entry.kinds[kind] for host, entry in totals.obstacle_hosts.items() if kind in entry.kinds})
    worst = hosts.most_common(_HOSTS_OF_AN_OBSTACLE)
    if not worst:
        return ""
    parts = [f"{count:,} on {host}" for host, count in worst]
    if others := totals.obstacles[kind] - sum(count for _, count in worst):
        parts.append(f"{others:,} more")
    return f" ({', '.join(parts)})"


def wait_for(session: Session, spec: JobSpec, offset: int, on_step: Callable[[], None] = lambda: None) -> JobWatcher:
    """Shows a job's progress until it has finished. `offset` is the `Submission.offset` of the caller's seeds."""
    with Reader(session.cluster) as reader, StatusLine() as line:
        watcher = JobWatcher(session.cluster, session.partitions, spec, reader)
        formatter = ProgressFormatter()
        while not watcher.finished(offset):
            watcher.check_login()
            on_step()
            watcher.take(reader.poll(0.2))
            if watcher.totals.offset >= offset:
                line.show(formatter.progress(watcher, time.monotonic()))
            else:
                line.show("Waiting for a worker")
    return watcher
