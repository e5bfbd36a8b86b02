"""`explain`: asks the owner of a URL what has become of it."""

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from crawlstream.jobs.session import Session
from crawlstream.jobs.sightings import trace
from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import ANSWER_KEY, EXPLANATION, Explanation, Question
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import origin_of, seed_url, without_password
from crawlstream.streams.reader import Reader

ANSWER_SECONDS = 15.0  # long enough for a dead worker's partitions to find a new owner
_AGAIN_SECONDS = 1.0


def read_url(text: str) -> str:
    try:
        return seed_url(text)
    except ValueError as error:
        raise InputError(f"The URL {without_password(text)[:200]!r} is not valid: {error}") from None


def explain(
    session: Session, name: str, url: str, patience: float = ANSWER_SECONDS, on_step: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    spec, url = session.job(name), read_url(url)
    answer = _ask(session, Question(os.urandom(8), spec.id, url), patience, on_step)
    if answer.state in ("unknown", "out_of_scope"):
        trace(session, spec, url, answer)
    return {
        "url": url,
        "job": spec.name,
        "state": answer.state,
        "reason": answer.reason,
        "detail": answer.detail,
        "parent": answer.parent,
        "depth": answer.depth,
        "path": answer.path,
        "status": answer.status,
        "at": answer.at and rfc3339(answer.at),
        "next_at": answer.next_at and rfc3339(answer.next_at),
    }


def _ask(session: Session, question: Question, patience: float, on_step: Callable[[], None]) -> Explanation:
    cluster = session.cluster
    place = cluster.names.status, session.partitioner.of(origin_of(question.url))[1]
    deadline, again = time.monotonic() + patience, 0.0
    with Reader(cluster) as reader:
        reader.add(cluster.end_offsets([place]))
        while time.monotonic() < deadline:
            on_step()
            if time.monotonic() >= again:
                session.catalog.ask(question)
                again = time.monotonic() + _AGAIN_SECONDS
            for record in reader.poll(0.1):
                with contextlib.suppress(UnreadableRecordError):
                    if (
                        record.key() == ANSWER_KEY
                        and (found := EXPLANATION.from_record(record.value())).id == question.id
                    ):
                        return found
    raise CrawlstreamError(
        f"No worker has answered for partition {place[1]} in {patience:g} s. "
        f"Start one with the prefix {cluster.names.prefix}, or wait until it has recovered its tables"
    )
