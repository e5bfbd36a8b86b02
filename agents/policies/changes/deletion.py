"""What an answer says of a tracked document. A deletion is something that the site said, never a failure to see."""

from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from crawlstream.schemas.obstacles import SOFT_404

JOB_DELETED = "job_deleted"
ROBOTS_DISALLOWED = "robots_disallowed"

_BY_STATUS = {404: "not_found", 410: "gone"}
_PERMANENT_REDIRECTS = (301, 308)
_NOINDEX = frozenset({"noindex", "none"})


def deletion_reason(status: int, obstacle: str | None, robots: Collection[str], *, leads_away: bool) -> str | None:
    """None if the answer does not say that the page is gone. `leads_away` is for a redirect."""
    if obstacle:  # challenges and login pages mostly say noindex, but of themselves
        return SOFT_404 if obstacle == SOFT_404 else None
    if status in _PERMANENT_REDIRECTS:
        return "moved" if leads_away else None
    if (200 <= status < 300 or status == 304) and not _NOINDEX.isdisjoint(robots):
        return "noindex"
    return _BY_STATUS.get(status)


def speaks_for_page(status: int, obstacle: str | None) -> bool:
    """Whether what an answer reserves is the page's own, and not that of an error or a wall in front of it."""
    if obstacle:
        return obstacle == SOFT_404
    return 200 <= status < 300 or status in (304, *_PERMANENT_REDIRECTS, *_BY_STATUS)


def promises_return(url: str, location: str) -> bool:
    """Whether the redirect's target is told where the visitor came from, as a login or a consent page is."""
    page = urlsplit(url)
    target = urlsplit(location)
    if target.path == page.path and target.query == page.query:
        return False
    own_names = {unquote(page.path), unquote(url)}
    values = (unquote(parameter.partition("=")[2]) for parameter in target.query.split("&"))
    return any(value in own_names or value.partition("?")[0] in own_names for value in values)
