"""Whether a page has changed, whether it is fetched again, and when."""

import math
from hashlib import blake2b

from msgspec.structs import replace

from crawlstream.agents.policies.retry import RETRY_STATUSES
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import SITEMAP, UNDATED, LastVisit, Task
from crawlstream.schemas.options import JobOptions

CEILING_FACTOR = 16
_SHORTEN, _LENGTHEN = 0.5, 1.5
_LONGEST_VALIDATOR = 512
GONE = (404, 410)
_FINAL_REASONS = ("cancelled", "over_budget", "trap")


def conditions(history: LastVisit | None) -> dict[str, str]:
    """The headers that let the server answer 304."""
    sent = {"If-None-Match": history.etag, "If-Modified-Since": history.modified} if history else {}
    return {name: value for name, value in sent.items() if value}


def compare(
    last: LastVisit | None, fetched: Response, digest: bytes, *, watched: bool
) -> tuple[LastVisit | None, bool | None]:
    """What to remember, and whether it has changed. A passing failure says nothing of either."""
    status, headers = fetched.status, fetched.headers
    if status in RETRY_STATUSES or (status == 304 and last is None):
        return last, None
    if last and status == 304:
        return replace(last, etag=_validator(headers.get("etag")) or last.etag), False
    if status != 200:
        digest = blake2b(f"{status} {fetched.location}".encode(errors="replace") + digest * (status < 300)).digest()
    history = LastVisit(digest[:8], last.interval if last else 0.0)
    # A 304 would keep a body that was cut short from ever being read whole.
    if watched and status == 200 and not (fetched.cut or fetched.volatile):
        history.etag, history.modified = _validator(headers.get("etag")), _validator(headers.get("last-modified"))
    return history, last.digest != history.digest if last and last.digest else None


def wanted(options: JobOptions, task: Task, status: int, reason: str | None) -> bool:
    """`status` is 0 if there was no answer."""
    if not options.revisit or task.links_only or reason in _FINAL_REASONS:
        return False
    if task.is_source or task.kind == SITEMAP or not task.depth:
        # Sitemap indexes and redirects come to name other URLs, and those must not pile up.
        return not (status in GONE and (task.sitemap_depth or (task.parent and not task.depth)))
    return not options.revisit_only and (0 < status < 400 or (task.revisit and status not in GONE))


def next_interval(options: JobOptions, last: float, changed: bool | None) -> float:
    least = options.revisit or 0.0
    interval = last if changed is None else last * (_SHORTEN if changed else _LENGTHEN)
    return max(least, min(interval, options.revisit_max or least * CEILING_FACTOR))


def staleness(modified: float | None, now: float) -> int:
    """A rank by age: five steps for each doubling, and all before the undated."""
    if modified is None:
        return UNDATED
    return min(UNDATED - 1, int(5 * math.log2(1 + max(0.0, now - modified) / 60)))


def _validator(value: str | None) -> str | None:
    return value.partition("\n")[0] if value and len(value) <= _LONGEST_VALIDATOR else None
