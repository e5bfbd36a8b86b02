# Written by `python -m crawlstream.schemas.generate` from records.py. Do not edit it.
"""The exported records, with the types and bounds that every file format can rely on. `export/rows.py` decodes them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

Count = Annotated[int, Meta(ge=0, lt=2**31)]
Status = Annotated[int, Meta(ge=100, le=999)]
Time = Annotated[datetime, Meta(tz=True)]
_NULL = Raw(b"null")


class UrlRecordFields(Struct, kw_only=True):
    """Those of `records.UrlRecord`."""

    schema: Literal[1]
    id: str
    job: str
    url: str
    seed: str
    meta: Raw = _NULL  # as written, since a parser would round its numbers
    depth: Count
    parent: str | None = None


class ChunkFields(Struct, kw_only=True, gc=False):
    """Those of `records.Chunk`."""

    id: str
    headings: list[str]
    text: str


class UsageFields(Struct, kw_only=True, gc=False):
    """Those of `records.Usage`."""

    search: bool | None = None
    ai_input: bool | None = None
    ai_train: bool | None = None
    sources: list[str]


class PageFields(UrlRecordFields, kw_only=True):
    """Those of `records.Page`."""

    status: Status
    fetched_at: Time
    elapsed_ms: Count
    headers: dict[str, str] | None = None
    content_type: str | None = None
    encoding: str | None = None
    title: str | None = None
    text: str | None = None
    body: str | None = None
    body_base64: bytes | None = None
    body_bytes: Count
    content_hash: str | None = None
    truncated: list[str] | None = None
    redirect_to: str | None = None
    canonical: str | None = None
    robots: list[str] | None = None
    duplicate_of: str | None = None
    changed: bool | None = None
    fields: Raw = _NULL  # as written, since a parser would round its numbers
    errors: list[str] | None = None
    markdown: str | None = None
    chunks: list[ChunkFields] | None = None
    language: str | None = None
    author: str | None = None
    description: str | None = None
    published_at: str | None = None
    obstacle: str | None = None
    usage: UsageFields | None = None
    method: str | None = None
    request_body: str | None = None
    carried: list[str] | None = None


class LinkFields(Struct, kw_only=True, gc=False):
    """Those of `records.Link`."""

    url: str
    text: str | None = None
    rel: str | None = None


class LinksFields(UrlRecordFields, kw_only=True):
    """Those of `records.Links`."""

    fetched_at: Time
    links: list[LinkFields]


class UnfetchedFields(UrlRecordFields, kw_only=True):
    """Those of `records.Unfetched`."""

    at: Time
    reason: str
    detail: str | None = None
    attempts: Count
    method: str | None = None
    request_body: str | None = None


class TrackedRecordFields(Struct, kw_only=True):
    """Those of `records.TrackedRecord`."""

    schema: Literal[1]
    id: str
    job: str
    url: str
    seed: str
    meta: Raw = _NULL  # as written, since a parser would round its numbers
    at: Time
    title: str | None = None
    markdown: str | None = None
    fields: Raw = _NULL  # as written, since a parser would round its numbers
    language: str | None = None
    author: str | None = None
    description: str | None = None
    published_at: str | None = None
    truncated: list[str] | None = None


class ChangeFields(TrackedRecordFields, kw_only=True):
    """Those of `records.Change`."""

    change: str
    reason: str | None = None
    previous_fields: Raw = _NULL  # as written, since a parser would round its numbers
    diff: str | None = None
    chunks_added: list[ChunkFields]
    chunks_removed: list[str]


class DocumentFields(TrackedRecordFields, kw_only=True):
    """Those of `records.Document`."""

    chunks: list[ChunkFields]
