"""The tables know nothing of a URL that was never queued. The job's records may say where it was seen."""

import time
from collections.abc import Iterator
from typing import Any

import orjson

from crawlstream.agents.parse.directives import NOFOLLOW
from crawlstream.jobs.records import read_records
from crawlstream.jobs.session import Session
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.control import Explanation
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.urls import host_of, origin_of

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
