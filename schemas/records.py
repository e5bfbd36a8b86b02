"""Declares the records of the public topics. Every field is always written, as null when empty.

The JSON Schemas, the checks of exported rows, the Parquet and CSV columns and the readers of `extract` all follow from
these classes. To add a field, add it here and run `python -m crawlstream.schemas.generate`. Let it be None, since older
records do not have it. `columns.py` lists the types that a field can have.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from crawlstream.schemas.columns import ColumnType

SCHEMA: Literal[1] = 1
EventName = Literal["started", "paused", "resumed", "cancelled", "finished"]
ChangeKind = Literal["created", "updated", "deleted"]
Timestamp = Annotated[str, ColumnType.TIMESTAMP]


@dataclass
class Seed:
    """A URL to start from. `seeds` also takes the bare URL."""

    url: str
    job: str | None = None
    priority: int | None = None
    meta: dict[str, Any] | None = None
    refetch: bool | None = None
    method: str | None = None  # GET or POST; with a form or JSON, POST unless it is given
    form: dict[str, Any] | str | None = None
    json: dict[str, Any] | list[Any] | str | None = None


@dataclass
class UrlRecord:
    """What pages, links and unfetched URLs have in common."""

    schema: Literal[1]
    id: str
    job: str
    url: str
    seed: str
    meta: dict[str, Any] | None
    depth: int
    parent: str | None


@dataclass
class Chunk:
    """A part of a page's Markdown. `headings` are those that it stands under, from the outermost."""

    id: str
    headings: list[str]
    text: str


@dataclass
class Usage:
    """What a site says of three uses of a page: allowed, reserved (False), or nothing. `sources` are where it did."""

    search: bool | None
    ai_input: bool | None
    ai_train: bool | None
    sources: list[str]


@dataclass
class Page(UrlRecord):
    """One final HTTP response, whatever its status. Each redirect hop is a page."""

    status: Annotated[int, ColumnType.STATUS]
    fetched_at: Timestamp
    elapsed_ms: int
    headers: dict[str, str] | None
    content_type: str | None
    encoding: str | None
    title: str | None
    text: str | None
    body: str | None
    body_base64: Annotated[str | None, ColumnType.BASE64]
    body_bytes: Annotated[int, ColumnType.BYTE_COUNT]
    content_hash: str | None
    truncated: list[str] | None
    redirect_to: str | None
    canonical: str | None
    robots: list[str] | None
    duplicate_of: str | None
    changed: bool | None
    fields: dict[str, Any] | None
    errors: list[str] | None
    markdown: str | None = None
    chunks: list[Chunk] | None = None
    language: str | None = None
    author: str | None = None
    description: str | None = None
    published_at: str | None = None  # RFC 3339, or a date alone
    obstacle: str | None = None
    usage: Usage | None = None
    method: str | None = None
    request_body: str | None = None
    carried: list[str] | None = None  # the names of the `fields` that came from the page which links here


@dataclass
class Link:
    """One link of a page."""

    url: str
    text: str | None
    rel: str | None


@dataclass
class Links(UrlRecord):
    """The links of one page, in scope or not. It has the page's `id`."""

    fetched_at: Timestamp
    links: list[Link]


@dataclass
class Unfetched(UrlRecord):
    """A seed or an in-scope URL that ended without a page."""

    at: Timestamp
    reason: str
    detail: str | None
    attempts: int
    method: str | None = None
    request_body: str | None = None


@dataclass
class TrackedRecord:
    """What changes and documents have in common. A document has the values of the last change to it."""

    schema: Literal[1]
    id: str
    job: str
    url: str
    seed: str
    meta: dict[str, Any] | None
    at: Timestamp
    title: str | None
    markdown: str | None
    fields: dict[str, Any] | None
    language: str | None
    author: str | None
    description: str | None
    published_at: str | None
    truncated: list[str] | None


@dataclass
class Change(TrackedRecord):
    """A document of a job with --track was created, updated or deleted. A deletion has no content."""

    change: ChangeKind
    reason: str | None
    previous_fields: dict[str, Any] | None
    diff: str | None
    chunks_added: list[Chunk]
    chunks_removed: list[str]


@dataclass
class Document(TrackedRecord):
    """The present state of one URL of a job with --track. Its key is `document_key`, and a deletion is a tombstone."""

    chunks: list[Chunk]


def document_key(job: str, url: str) -> bytes:
    """A job's name has no slash, so the first one ends it."""
    return f"{job}/{url}".encode()


@dataclass
class OffsetRange:
    """Where a job's records lie in one partition: from `start` up to, but not including, `end`."""

    topic: str
    partition: int
    start: int
    end: int


@dataclass
class Event:
    """A change in a job's state. `finished` carries `offsets`."""

    schema: Literal[1]
    job: str
    run: int
    event: EventName
    at: Timestamp
    pages: int
    unfetched: int
    offsets: list[OffsetRange] | None


# The records that can be exported, by topic.
EXPORTED: dict[str, type[UrlRecord | TrackedRecord]] = {
    "pages": Page,
    "links": Links,
    "unfetched": Unfetched,
    "changes": Change,
    "documents": Document,
}
