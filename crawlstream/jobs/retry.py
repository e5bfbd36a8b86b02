"""`retry`: finds a job's failures in its records, and sends each back to its owner."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from crawlstream.jobs import definition
from crawlstream.jobs.records import read_records
from crawlstream.jobs.session import Session
from crawlstream.jobs.submission import Submission
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.messages import Retry
from crawlstream.schemas.urls import origin_of

PASSING_REASONS = (
    *("dns_error", "connect_error", "tls_error", "timeout", "bad_response"),
    *("robots_unreachable", "host_down", "proxy_error"),
)
REASONS = (
    *PASSING_REASONS,
    *("blocked", "robots_disallowed", "private_address", "over_budget", "trap", "expired", "bad_sitemap"),
    *("setup_error", "plugin_error", "filtered", "dropped"),
)
# No queued URL ended with one of these, or its job cannot go on.
_FINAL_REASONS = ("invalid_seed", "duplicate", "url_too_long", "too_many_redirects", "cancelled")
_HOLD = "retry"  # always the same, so that the next `retry` closes that of one that was cut off


class Failures(NamedTuple):
    reasons: frozenset[str]
    statuses: frozenset[int]


class Retried(NamedTuple):
    spec: JobSpec
    retries: list[Retry]
    before: Totals
    offset: int  # the job's progress before this offset includes them all


class _Outcome(msgspec.Struct, gc=False):
    """Of a page or an unfetched URL."""

    id: str
    url: str
    seed: str
    meta: msgspec.Raw
    depth: int
    parent: str | None
    reason: str | None = None
    status: int = 0


def choose_failures(reasons: Sequence[str] = (), statuses: Sequence[str] = ()) -> Failures:
    """From lists with commas, as typed. With neither, every passing kind."""
    if not (reasons or statuses):
        from crawlstream.agents.policies.retry import RETRY_STATUSES  # its imports would slow every command's start

        return Failures(frozenset(PASSING_REASONS), RETRY_STATUSES)
    return Failures(
        frozenset(map(_reason, _words(reasons))), frozenset(code for word in _words(statuses) for code in _codes(word))
    )


def retry(session: Session, name: str, wanted: Failures, on_loss: Callable[[str], None] = lambda loss: None) -> Retried:
    spec, partitioner = session.job(name), session.partitioner
    definition.check_not_cancelled(session.catalog, spec)
    [totals] = read_totals(session.cluster, session.partitions, [spec], exact=True)
    orders = _find(session, spec, totals, wanted, on_loss)
    if not orders and _HOLD not in totals.holds:
        return Retried(spec, orders, totals, totals.offset)
    with Submission(session.cluster, partitioner, spec, _HOLD) as submission:
        for _ in submission.send((partitioner.of(origin_of(order.url))[1], order) for order in orders):
            pass
    return Retried(spec, orders, totals, submission.offset)


def _find(
    session: Session, spec: JobSpec, totals: Totals, wanted: Failures, on_loss: Callable[[str], None]
) -> list[Retry]:
    """Only URLs that have failed are kept in memory, so a topic is read again to see what came after."""
    names, decode = session.cluster.names, msgspec.json.Decoder(_Outcome).decode
    latest: dict[str, tuple[int, Retry | None]] = {}

    def read(topic: str) -> None:
        for each in map(decode, read_records(session.cluster, session.partitions, topic, totals, on_loss)):
            failed = each.reason in wanted.reasons or each.status in wanted.statuses
            if each.reason in _FINAL_REASONS or not (failed or each.url in latest):
                continue
            number = int(each.id.rpartition("-")[2])  # a URL's owner numbers the records of both topics in turn
            if number > latest.get(each.url, (0, None))[0]:
                latest[each.url] = number, _order(spec, each) if failed else None

    options = spec.options
    repeats = (
        totals.run > 1 or _HOLD in (*totals.closed_holds, *totals.holds) or options.revisit or options.forget_after
    )
    if wanted.reasons & totals.reasons.keys():
        read(names.unfetched)
    if (wanted.statuses and totals.errors) or (latest and repeats):
        read(names.pages)
        if repeats and any(order and order.status for _, order in latest.values()):
            read(names.unfetched)
    return [order for _, order in latest.values() if order]


def _order(spec: JobSpec, failure: _Outcome) -> Retry:
    meta = None if (text := bytes(failure.meta)) == b"null" else text
    return Retry(
        spec.id, failure.url, failure.seed, meta, failure.depth, failure.parent, failure.reason, failure.status
    )


def _words(texts: Iterable[str]) -> list[str]:
    return [word for text in texts for word in re.split(r"[,\s]+", text.strip(", ").lower())]


def _reason(word: str) -> str:
    reason = word.replace("-", "_")
    if reason not in REASONS:
        start = f"{reason} cannot be retried. " if reason in _FINAL_REASONS else ""
        raise InputError(f"{start}--reason must be one of {', '.join(REASONS)}, not {word!r}")
    return reason


def _codes(word: str) -> Iterable[int]:
    if not re.fullmatch("[45]([0-9][0-9x]|xx)", word):
        raise InputError(f"--status must be statuses from 400 to 599, such as 429,5xx, not {word!r}")
    return range(int(word.replace("x", "0")), int(word.replace("x", "9")) + 1)
