"""Builds and stages the records of `pages`, `links` and `unfetched`, and counts them."""

import base64
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from crawlstream.agents.fetch.types import Fetched
from crawlstream.agents.jobs.accounts import Accounts
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.fitting import dumps, fit_links, fit_page
from crawlstream.agents.telemetry.counts import Counts
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.messages import Task
from crawlstream.schemas.records import SCHEMA
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import MAX_URL_LENGTH
from crawlstream.streams.clock import now
from crawlstream.streams.names import Names
from crawlstream.streams.partition import Partition

_FRAMING = 1024  # Kafka's own bytes around a record, and what compression may add
_LONGEST_DETAIL = 2000


class Findings(NamedTuple):
    """What a page is, beside other pages and its earlier self."""

    digest: bytes  # the body's SHA-256
    changed: bool | None = None
    duplicate_of: str | None = None


class Outputs:
    def __init__(
        self,
        partition: Partition,
        names: Names,
        accounts: Accounts,
        next_number: Callable[[], int],
        counts: Counts,
        traces: Traces | None,
    ) -> None:
        self._number = partition.number
        self._names = names
        self._accounts = accounts
        self._next_number = next_number
        self._counts = counts
        self._traces = traces
        self._limits = {topic: limit - limit // 200 - _FRAMING for topic, limit in partition.record_limits.items()}

    def page(
        self, job: Job, task: Task, fetched: Fetched, document: Document, fetched_at: float, findings: Findings
    ) -> None:
        names, body, url = self._names, fetched.body, task.url
        record = self._common(job, task)
        record["fetched_at"] = rfc3339(fetched_at)
        truncated = ["body", *document.truncated] if fetched.cut else document.truncated
        if document.links:
            links, cut = fit_links(record | {"links": document.links}, self._limits[names.links] - len(url))
            self._accounts.emit(job, names.links, url, links, task.traceparent)
            if cut and "links" not in truncated:
                truncated.append("links")
        location = fetched.location
        if location and len(location) > MAX_URL_LENGTH:
            location = location[:MAX_URL_LENGTH]
            truncated.append("redirect_to")
        kept = body and "body" in job.options.keep
        text = document.utf8 if kept else None
        record |= {
            "status": fetched.status,
            "elapsed_ms": round(fetched.elapsed * 1000),
            "headers": _as_text(fetched.headers) or None,
            "content_type": document.content_type,
            "encoding": document.encoding,
            "title": document.title,
            "text": document.text or None,
            "body": text,
            "body_base64": base64.b64encode(body).decode() if kept and text is None else None,
            "body_bytes": len(body),
            "content_hash": findings.digest.hex() if body else None,
            "truncated": truncated or None,
            "redirect_to": location,
            "canonical": document.canonical,
            "robots": document.robots or None,
            "duplicate_of": findings.duplicate_of,
            "changed": findings.changed,
            "fields": None,
            "errors": ([fetched.note, *document.errors] if fetched.note else document.errors) or None,
        }
        page = fit_page(record, self._limits[names.pages] - len(url))
        self._accounts.emit(job, names.pages, url, page, task.traceparent)
        self._counts.pages += 1
        if task.traceparent and self._traces:
            self._traces.staged(job, task, "page")
        tally = self._accounts.tally(job)
        tally.pages += 1
        tally.errors += fetched.status >= 400
        tally.statuses[fetched.status] = tally.statuses.get(fetched.status, 0) + 1

    def unfetched(self, job: Job, task: Task, reason: str, detail: str | None) -> None:
        record = self._common(job, task)
        record |= {
            "at": rfc3339(now()),
            "reason": reason,
            "detail": detail[:_LONGEST_DETAIL] if detail else None,
            "attempts": task.attempts,
        }
        self._accounts.emit(job, self._names.unfetched, task.url, dumps(record), task.traceparent)
        self._counts.unfetched[reason] += 1
        if task.traceparent and self._traces:
            self._traces.staged(job, task, reason)
        reasons = self._accounts.tally(job).reasons
        reasons[reason] = reasons.get(reason, 0) + 1

    def _common(self, job: Job, task: Task) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "id": f"{job.id.hex()}-{self._number}-{self._next_number()}",
            "job": job.name,
            "url": task.url,
            "seed": task.seed,
            "meta": orjson.Fragment(task.meta) if task.meta else None,
            "depth": task.depth,
            "parent": task.parent,
        }


def _as_text(headers: dict[str, str]) -> dict[str, str]:
    joined = "".join(headers.values())
    if joined.isascii() and "\n" not in joined:
        return headers
    return {name: ", ".join(map(_decoded, value.split("\n"))) for name, value in headers.items()}


def _decoded(value: str) -> str:
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value
