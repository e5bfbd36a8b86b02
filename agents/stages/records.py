"""From a response to its page record, as a job's options say. It needs no partition, so `try` shares it."""

import base64
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document, read_document
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Task
from crawlstream.schemas.records import SCHEMA
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import MAX_URL_LENGTH
from crawlstream.streams.clock import now

_LONGEST_DETAIL = 2000


class Findings(NamedTuple):
    """What a page is, beside other pages and its earlier self."""

    digest: bytes  # the body's SHA-256
    changed: bool | None = None
    duplicate_of: str | None = None


def read_page(job: Job, url: str, fetched: Response) -> tuple[Document, bytes]:
    """With the body's digest. In any thread, and not on the event loop if the job has rules for it."""
    keep, body, extractor = job.options.keep, fetched.body, job.extractor
    document = read_document(
        url,
        fetched.headers,
        body,
        token=job.token,
        want_text="text" in keep,
        want_link_text="links" in keep,
        cut=fetched.cut,
    )
    if not job.options.follow_links:
        document.follow = []
    if extractor and extractor.wants(url):
        extractor.apply(url, fetched.status, fetched.headers, document, describe="links" in keep, cut=fetched.cut)
    return document, sha256(body).digest()


def common_fields(record_id: str, job: Job, task: Task) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "id": record_id,
        "job": job.name,
        "url": task.url,
        "seed": task.seed,
        "meta": orjson.Fragment(task.meta) if task.meta else None,
        "depth": task.depth,
        "parent": task.parent,
    }


def page_fields(job: Job, fetched: Response, document: Document, findings: Findings) -> dict[str, Any]:
    """Those that follow `fetched_at`."""
    body, location = fetched.body, fetched.location
    truncated = ["body", *document.truncated] if fetched.cut else document.truncated
    if location and len(location) > MAX_URL_LENGTH:
        location, truncated = location[:MAX_URL_LENGTH], [*truncated, "redirect_to"]
    kept = body and "body" in job.options.keep
    text = document.utf8 if kept else None
    return {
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
        "fields": document.fields,
        "errors": ([fetched.note, *document.errors] if fetched.note else document.errors) or None,
    }


def unfetched_fields(task: Task, reason: str, detail: str | None) -> dict[str, Any]:
    return {
        "at": rfc3339(now()),
        "reason": reason,
        "detail": detail[:_LONGEST_DETAIL] if detail else None,
        "attempts": task.attempts,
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
