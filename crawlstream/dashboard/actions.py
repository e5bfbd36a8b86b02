"""What can be posted. Each does just what the command of its name does."""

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


class _Job(msgspec.Struct, forbid_unknown_fields=True):
    job: str

    def __post_init__(self) -> None:
        try:
            self.job = check_job_name(self.job)
        except ValueError as error:
            raise ValueError(f"`job` {error}") from None


class _Question(_Job):
    url: str


class _Domain(msgspec.Struct, forbid_unknown_fields=True):
    domain: str


def explain_url(session: Session, request: Request) -> dict[str, Any]:
    question = _body(request, _Question)
    return explain(session, question.job, read_url(question.url))


def _order_job(act: Callable[[Session, str], bool], session: Session, request: Request) -> dict[str, Any]:
    name = _body(request, _Job).job
    return {"job": name, "changed": _noted(act(session, name), request, name)}


def _order_domain(act: Callable[[Session, str], bool], session: Session, request: Request) -> dict[str, Any]:
    domain = blocks.read_domain(_body(request, _Domain).domain)
    changed = _noted(act(session, domain), request, domain)
    return {"domain": domain, "changed": changed, "blocked_parent": blocks.blocked_parent(session, domain)}


def _noted(changed: bool, request: Request, subject: str) -> bool:
    if changed:
        log.info("Through the dashboard, from %s: %s %s", request.peer, request.path.rpartition("/")[2], subject)
    return changed


def _body(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.body, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"The body is not valid: {str(error)[:200]}") from None


CHANGES: dict[str, Action] = {
    "pause": partial(_order_job, control.pause),
    "resume": partial(_order_job, control.resume),
    "cancel": partial(_order_job, control.cancel),
    "block": partial(_order_domain, blocks.block),
    "unblock": partial(_order_domain, blocks.unblock),
}
