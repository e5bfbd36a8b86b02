"""The fields of the output records, as schemas/records.py declares them, from a task and its response."""

import base64
from typing import Any, NamedTuple

import orjson

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Refusal, Task
from crawlstream.schemas.records import SCHEMA
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import MAX_URL_LENGTH

_LONGEST_DETAIL = 2000


class Comparison(NamedTuple):
    """What a page is, beside other pages and its own last visit."""

    digest: bytes  # the body's SHA-256
    changed: bool | None = None
    duplicate_of: str | None = None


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


def page_fields(job: Job, response: Response, document: Document, comparison: Comparison) -> dict[str, Any]:
    """Those of a Page that follow `fetched_at`."""
    body = response.body
    location = response.location
    truncated = ["body", *document.truncated] if response.cut else document.truncated
    if location and len(location) > MAX_URL_LENGTH:
        location = location[:MAX_URL_LENGTH]
        truncated = [*truncated, "redirect_to"]
    keeps_body = bool(body) and "body" in job.options.keep
    body_text = document.utf8 if keeps_body else None
    errors = [response.note, *document.errors] if response.note else document.errors
    return {
        "status": response.status,
        "elapsed_ms": round(response.elapsed * 1000),
        "headers": _headers_as_text(response.headers) or None,
        "content_type": document.content_type,
        "encoding": document.encoding,
        "title": document.title,
        "text": document.text or None,
        "body": body_text,
        "body_base64": base64.b64encode(body).decode() if keeps_body and body_text is None else None,
        "body_bytes": len(body),
        "content_hash": comparison.digest.hex() if body else None,
        "truncated": truncated or None,
        "redirect_to": location,
        "canonical": document.canonical,
        "robots": document.robots or None,
        "duplicate_of": comparison.duplicate_of,
        "changed": comparison.changed,
        "fields": document.fields,
        "errors": errors or None,
    }


def unfetched_fields(task: Task, refusal: Refusal, now: float) -> dict[str, Any]:
    """Those of an Unfetched that follow the common ones."""
    return {
        "at": rfc3339(now),
        "reason": refusal.reason,
        "detail": refusal.detail[:_LONGEST_DETAIL] if refusal.detail else None,
        "attempts": task.attempts,
    }


def _headers_as_text(headers: dict[str, str]) -> dict[str, str]:
    """Repeated values are joined by commas, and bytes that are UTF-8 are read as such."""
    joined = "".join(headers.values())
    if joined.isascii() and "\n" not in joined:
        return headers
    return {name: ", ".join(map(_decoded, value.split("\n"))) for name, value in headers.items()}


def _decoded(value: str) -> str:
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value
