"""--revisit: whether a page has changed, whether it is fetched again, and when."""

import math
from hashlib import blake2b
from typing import NamedTuple

from msgspec.structs import replace

from crawlstream.agents.policies.change_rate import after_visit, rank_by_chance
from crawlstream.agents.policies.retry import RETRY_STATUSES
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import SITEMAP, UNDATED, LastVisit, Task
from crawlstream.schemas.options import JobOptions

GONE_STATUSES = (404, 410)
_LONGEST_IN_INTERVALS = 16  # the default of --revisit-max
_FACTOR_IF_CHANGED = 0.5
_FACTOR_IF_UNCHANGED = 1.5
_FACTOR_IF_MISSING = 2
_LONGEST_VALIDATOR = 512
_FINAL_REASONS = ("cancelled", "over_budget", "trap", "action_link", "crashed")


class Visit(NamedTuple):
    """What to remember of a visit, and whether the page has changed. That is None if the visit cannot tell."""

    last: LastVisit | None
    changed: bool | None


def conditional_headers(last: LastVisit | None) -> tuple[tuple[str, str], ...]:
    """The headers that let the server answer 304."""
    if last is None:
        return ()
    headers = (("If-None-Match", last.etag), ("If-Modified-Since", last.modified))
    return tuple((name, value) for name, value in headers if value)


def compare_visits(last: LastVisit | None, response: Response, digest: bytes, *, keep_validators: bool) -> Visit:
    """Compares by `digest`, which is the body's. A first visit cannot tell, nor can a status that usually passes."""
    status = response.status
    headers = response.headers
    if status in RETRY_STATUSES:
        return Visit(last, None)
    if status == 304:
        if last is None:
            return Visit(None, None)
        return Visit(replace(last, etag=_validator(headers.get("etag")) or last.etag), False)
    if status != 200:
        # The body of an error or a redirect often has a clock or a request id in it, so it does not count.
        answer = f"{status} {response.location}".encode(errors="replace")
        digest = blake2b(answer + digest if status < 300 else answer).digest()
    visit = LastVisit(digest[:8], last.interval, history=last.history) if last else LastVisit(digest[:8])
    # A 304 would keep a body that was cut short from ever being read whole.
    if keep_validators and status == 200 and not response.cut and not response.volatile:
        visit = replace(visit, etag=_validator(headers.get("etag")), modified=_validator(headers.get("last-modified")))
    if last is None or not last.digest:
        return Visit(visit, None)
    return Visit(visit, visit.digest != last.digest)


def with_history(last: LastVisit | None, changed: bool | None, now: float) -> Visit:
    """Counts the visit towards the page's rate of change."""
    return Visit(last and replace(last, history=after_visit(last.history, changed, now)), changed)


def should_revisit(options: JobOptions, task: Task, status: int, reason: str | None) -> bool:
    """`status` is 0 if there was no answer, and `reason` then says why."""
    if not options.revisit or task.links_only or task.is_post_of_rule or reason in _FINAL_REASONS:
        return False
    gone = status in GONE_STATUSES
    if _is_source(task):
        # Sitemap indexes and seeds' redirects come to name other URLs, and the old ones must not pile up.
        named_by_site = task.sitemap_depth or (task.parent and not task.depth)
        return not (gone and named_by_site)
    if options.revisit_only:
        return False
    if options.tracks and is_missing(task, status):  # nothing else would tell the change feed of its return
        return reason != "expired" and _interval_if_missing(options, task) < (options.forget_after or math.inf)
    return 0 < status < 400 or (task.revisit and not gone)


def is_missing(task: Task, status: int) -> bool:
    """Whether a page is gone, or has failed with no good visit before that. A source is never missing."""
    if _is_source(task) or 0 < status < 400:
        return False
    return status in GONE_STATUSES or task.is_missing or not task.revisit


def plan_revisit(options: JobOptions, task: Task, changed: bool | None, now: float, *, missing: bool = False) -> Task:
    """The task for the next visit. Its `queued_at` is when that is due."""
    last = task.last_visit or LastVisit(b"")
    if missing:
        interval = _interval_if_missing(options, task)
    else:
        interval = next_interval(options, 0.0 if task.is_missing else last.interval, changed)
    # Without a budget every revisit gets its turn, and they take it in the order in which they came due.
    has_budget = options.max_pages is not None or options.max_pages_per_domain is not None
    return replace(
        task,
        last_visit=replace(last, interval=interval),
        queued_at=now + interval,
        repeat=True,
        revisit=True,
        is_missing=missing,
        attempts=0,
        refetch=False,
        redirects=(),
        bounce_cookies=None,
        staleness=rank_by_chance(last.history, now + interval) if has_budget else UNDATED,
        traced_at=None,  # or the trace would never end
        traceparent=None,
    )


def next_interval(options: JobOptions, interval: float, changed: bool | None) -> float:
    """Shorter for a page that changed and longer for one that did not, from --revisit to --revisit-max."""
    shortest = options.revisit or 0.0
    longest = options.revisit_max or shortest * _LONGEST_IN_INTERVALS
    if changed is not None:
        interval *= _FACTOR_IF_CHANGED if changed else _FACTOR_IF_UNCHANGED
    return max(shortest, min(interval, longest))


def staleness(modified: float | None, now: float) -> int:
    """Ranks a sitemap's entry by its age: five steps for each doubling, and all before the undated."""
    if modified is None:
        return UNDATED
    minutes = max(0.0, now - modified) / 60
    return min(UNDATED - 1, int(5 * math.log2(1 + minutes)))


def _is_source(task: Task) -> bool:
    return task.is_feed_or_sitemap or task.kind == SITEMAP or not task.depth


def _interval_if_missing(options: JobOptions, task: Task) -> float:
    """It grows beyond --revisit-max, so that the pages that stay gone cost next to nothing."""
    last_interval = task.last_visit.interval if task.is_missing and task.last_visit else 0.0
    return max(options.revisit or 0.0, _FACTOR_IF_MISSING * last_interval)


def _validator(header: str | None) -> str | None:
    if not header or len(header) > _LONGEST_VALIDATOR:
        return None
    return header.partition("\n")[0]
