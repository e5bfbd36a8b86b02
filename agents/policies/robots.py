"""What the outcome of a request for robots.txt means (RFC 9309, 2.3.1)."""

from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import RobotsAnswer, Task

UNREACHABLE = "robots_unreachable"
WITHHELD = "withheld"  # there may be rules, for whoever has the right credentials
# These say the same of every URL on the origin, so its URLs get them as their own reason.
_OF_THE_ORIGIN = ("private_address", "dns_error", "connect_error", "tls_error", *LOCAL_REASONS)


def from_response(task: Task, fetched: Response) -> RobotsAnswer:
    """A redirect that comes here is one that could not be followed, and counts as no file."""
    if 200 <= fetched.status < 300:
        return RobotsAnswer(task.job, task.robots_origin, fetched.body)
    if fetched.status >= 500 or fetched.status in (408, 429):
        return RobotsAnswer(
            task.job, task.robots_origin, reason=UNREACHABLE, detail=f"{task.url} gave {fetched.status}"
        )
    return RobotsAnswer(task.job, task.robots_origin, detail=WITHHELD if fetched.status in (401, 403) else None)


def from_error(task: Task, error: FetchError) -> RobotsAnswer:
    if error.reason in _OF_THE_ORIGIN and not task.redirects:
        return RobotsAnswer(task.job, task.robots_origin, reason=error.reason, detail=error.detail)
    return RobotsAnswer(task.job, task.robots_origin, reason=UNREACHABLE, detail=f"{task.url}: {error.detail}")
