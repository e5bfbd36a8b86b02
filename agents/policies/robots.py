"""What the outcome of a request for robots.txt means for its origin (RFC 9309, 2.3.1)."""

from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import Refusal, RobotsAnswer, Task

ROBOTS_KEPT_SECONDS = 86400.0
WITHHELD = "withheld"  # an answer's detail: there may be rules, for whoever has the right credentials
_UNREACHABLE = "robots_unreachable"
# These would be the same for every URL on the origin, so its URLs get them as their own reason.
_ORIGIN_REASONS = ("private_address", "dns_error", "connect_error", "tls_error", *LOCAL_REASONS)


def answer_from_response(task: Task, response: Response) -> RobotsAnswer:
    """A redirect that comes here is one that could not be followed, and counts as no file."""
    status = response.status
    if 200 <= status < 300:
        return RobotsAnswer(task.job, task.robots_origin, response.body)
    if status >= 500 or status in (408, 429):
        return RobotsAnswer(task.job, task.robots_origin, reason=_UNREACHABLE, detail=f"{task.url} gave {status}")
    return RobotsAnswer(task.job, task.robots_origin, detail=WITHHELD if status in (401, 403) else None)


def answer_from_error(task: Task, error: FetchError) -> RobotsAnswer:
    if error.reason in _ORIGIN_REASONS and not task.redirects:
        return RobotsAnswer(task.job, task.robots_origin, reason=error.reason, detail=error.detail)
    return RobotsAnswer(task.job, task.robots_origin, reason=_UNREACHABLE, detail=f"{task.url}: {error.detail}")


def answer_from_refusal(task: Task, refusal: Refusal) -> RobotsAnswer:
    """For a request that was not made. After a redirect, a block is on another domain than the one that asked."""
    reason = _UNREACHABLE if task.redirects and refusal.reason == "blocked" else refusal.reason
    return RobotsAnswer(task.job, task.robots_origin, reason=reason, detail=refusal.detail)
