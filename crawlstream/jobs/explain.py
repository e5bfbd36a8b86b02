"""`explain`: asks the owner of a URL what has become of it."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from crawlstream.agents.parse.directives import NOFOLLOW
from crawlstream.jobs.records import read_records
from crawlstream.jobs.session import Session
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import ANSWER_KEY, EXPLANATION, Explanation, Question
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import host_of, origin_of, seed_url, without_password
from crawlstream.streams.reader import Reader

ANSWER_SECONDS = 15.0  # long enough for a dead worker's partitions to find a new owner
_AGAIN_SECONDS = 1.0


def read_url(text: str) -> str:
    try:
        return seed_url(text)
    except ValueError as error:
        raise InputError(f"The URL {without_password(text)[:200]!r} is not valid: {error}") from None


def explain(
    session: Session, name: str, url: str, timeout: float = ANSWER_SECONDS, on_step: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    spec, url = session.job(name), read_url(url)
    answer = _ask(session, Question(os.urandom(8), spec.id, url), timeout, on_step)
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


def _ask(session: Session, question: Question, timeout: float, on_step: Callable[[], None]) -> Explanation:
    cluster = session.cluster
    place = cluster.names.status, session.partitioner.of(origin_of(question.url))[1]
    deadline, again = time.monotonic() + timeout, 0.0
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
        f"No worker has answered for partition {place[1]} in {timeout:g} s. "
        f"Start one with the prefix {cluster.names.prefix}, or wait until it has recovered its tables"
    )


_SEARCH_SECONDS = 2.0  # for each topic
_Record = dict[str, Any]
_Rule = tuple[str, str]


class _Search:
    def __init__(self, session: Session, totals: Totals) -> None:
        self.whole = True
        self._session = session
        self._totals = totals

    def holding(self, topic: str, text: bytes) -> Iterator[_Record]:
        session, deadline = self._session, time.monotonic() + _SEARCH_SECONDS
        for record in read_records(session.cluster, session.partitions, topic, self._totals, self._lost, deadline):
            if text in record:
                yield orjson.loads(record)

    def _lost(self, _: str) -> None:
        self.whole = False


def trace(session: Session, spec: JobSpec, url: str, answer: Explanation) -> None:
    """Adds to the answer how the URL was found, and the rule that kept it out if that can be told."""
    [totals] = read_totals(session.cluster, session.partitions, [spec])
    names, search, quoted = session.cluster.names, _Search(session, totals), orjson.dumps(url)
    linking = (record for record in search.holding(names.links, quoted) if _rels(record, url))
    if source := min(linking, key=lambda record: (_nofollow(record, url), record["depth"]), default=None):
        answer.parent, answer.depth = source["url"], source["depth"] + 1
        if answer.state == "unknown":
            rule = _rule_of_link(session, spec, source, url) or _rule_of_page(search, names.pages, spec, source)
            if rule:
                answer.state, (answer.reason, answer.detail) = "out_of_scope", rule
            else:
                answer.detail = "a page links to it; it is on its way to its queue, or the job has forgotten it"
    elif source := next((r for r in search.holding(names.pages, quoted) if r["redirect_to"] == url), None):
        answer.parent, answer.depth = source["url"], source["depth"]
    elif answer.state == "unknown":
        if "links" not in spec.options.keep:
            answer.detail = "the job has not queued it, and keeps no links in which to look for it"
        else:
            answer.detail = f"no page links to it{'' if search.whole else ', among those that could be searched'}"
    answer.path = [answer.parent] if answer.parent else []


def _rels(record: _Record, url: str) -> list[str]:
    return [link["rel"] or "" for link in record["links"] if link["url"] == url]


def _nofollow(record: _Record, url: str) -> bool:
    return all("nofollow" in rel.split() for rel in _rels(record, url))


def _rule_of_link(session: Session, spec: JobSpec, source: _Record, url: str) -> _Rule | None:
    scope, most, depth = spec.options.scope, spec.options.max_depth, source["depth"] + 1
    if _nofollow(source, url):
        return "nofollow", "the link to it has rel=nofollow"
    if most is not None and depth > most:
        return "max_depth", f"it lies at depth {depth}, and --max-depth is {most}"
    ends = {
        session.partitioner.of(origin_of(end))[0] if scope == "domain" else host_of(end) for end in (source["url"], url)
    }
    if scope != "any" and len(ends) > 1:
        return "scope", f"--scope is {scope}, and the page that links to it lies in another"
    return None


def _rule_of_page(search: _Search, topic: str, spec: JobSpec, source: _Record) -> _Rule | None:
    page = next((r for r in search.holding(topic, orjson.dumps(source["id"])) if r["id"] == source["id"]), None)
    if page is None:
        return None
    if not NOFOLLOW.isdisjoint(page["robots"] or ()):
        return "nofollow", "the page that links to it says nofollow"
    if not 200 <= page["status"] < 300:
        return "error_page", f"the page that links to it had the status {page['status']}"
    if page["duplicate_of"] and not spec.options.follow_duplicates:
        return "follow_duplicates", f"the page that links to it is a duplicate of {page['duplicate_of']}"
    return None
