"""The handlers of the API's POST routes. Each does what the command of the same name does."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from crawlstream.dashboard.messages import Request
from crawlstream.jobs import blocks, control
from crawlstream.jobs.explain import explain, read_url
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import check_job_name

log = logging.getLogger(__name__)

T = TypeVar("T")
Action = Callable[[Session, Request], dict[str, Any]]


class _JobBody(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a request to pause, resume or cancel a job."""

    job: str

    def __post_init__(self) -> None:
        try:
            self.job = check_job_name(self.job)
        except ValueError as error:
            raise ValueError(f"`job` {error}") from None


class _ExplainBody(_JobBody):
    """The body of a request to explain a URL."""

    url: str


class _DomainBody(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a request to block or unblock a domain."""

    domain: str


def explain_url(session: Session, request: Request) -> dict[str, Any]:
    body = _parse_body(request, _ExplainBody)
    return explain(session, body.job, read_url(body.url))


def _change_job(operation: Callable[[Session, str], bool], session: Session, request: Request) -> dict[str, Any]:
    name = _parse_body(request, _JobBody).job
    changed = operation(session, name)
    if changed:
        _log_change(request, name)
    return {"job": name, "changed": changed}


def _change_domain(operation: Callable[[Session, str], bool], session: Session, request: Request) -> dict[str, Any]:
    domain = blocks.read_domain(_parse_body(request, _DomainBody).domain)
    changed = operation(session, domain)
    if changed:
        _log_change(request, domain)
    return {"domain": domain, "changed": changed, "blocked_parent": blocks.blocked_parent(session, domain)}


def _log_change(request: Request, subject: str) -> None:
    action = request.path.rpartition("/")[2]
    log.info("Through the dashboard, from %s: %s %s", request.peer, action, subject)


def _parse_body(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.body, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"The body is not valid: {str(error)[:200]}") from None


CHANGES: dict[str, Action] = {
    "pause": partial(_change_job, control.pause),
    "resume": partial(_change_job, control.resume),
    "cancel": partial(_change_job, control.cancel),
    "block": partial(_change_domain, blocks.block),
    "unblock": partial(_change_domain, blocks.unblock),
}
