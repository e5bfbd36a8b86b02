"""The output records, with the types and bounds that every format can rely on."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw

Count = Annotated[int, Meta(ge=0, lt=2**31)]
Time = Annotated[datetime, Meta(tz=True)]
_NULL = Raw(b"null")


class DamageError(ValueError):
    """A record that is not one of its topic's."""


class Row(msgspec.Struct, kw_only=True):
    schema: Literal[1]
    id: str
    job: str
    url: str
    seed: str
    meta: Raw = _NULL  # as written, since a parser would round its numbers
    depth: Count
    parent: str | None = None


class PageRow(Row, kw_only=True):
    status: Annotated[int, Meta(ge=100, le=999)]
    fetched_at: Time
    elapsed_ms: Count
    headers: dict[str, str] | None = None
    content_type: str | None = None
    encoding: str | None = None
    title: str | None = None
    text: str | None = None
    body: str | None = None
    body_base64: bytes | None = None  # decoded
    body_bytes: Count
    content_hash: str | None = None
    truncated: list[str] | None = None
    redirect_to: str | None = None
    canonical: str | None = None
    robots: list[str] | None = None
    duplicate_of: str | None = None
    changed: bool | None = None
    fields: Raw = _NULL
    errors: list[str] | None = None

    def __post_init__(self) -> None:
        self.fetched_at = _in_utc(self.fetched_at)
        if not self.url.startswith(("http://", "https://")):
            raise ValueError("`url` is not an http(s) URL")

    @property
    def payload(self) -> bytes | None:
        return self.body_base64 if self.body is None else self.body.encode()


class Link(msgspec.Struct, gc=False):
    url: str
    text: str | None = None
    rel: str | None = None


class LinksRow(Row, kw_only=True):
    fetched_at: Time
    links: list[Link]

    def __post_init__(self) -> None:
        self.fetched_at = _in_utc(self.fetched_at)


class UnfetchedRow(Row, kw_only=True):
    at: Time
    reason: str
    detail: str | None = None
    attempts: Count

    def __post_init__(self) -> None:
        self.at = _in_utc(self.at)


ROWS: dict[str, type[Row]] = {"pages": PageRow, "links": LinksRow, "unfetched": UnfetchedRow}


def read_row(kind: str, record: bytes) -> Row:
    try:
        if not record.isascii():
            record.decode()  # the parser does not check the parts that it skips
        return msgspec.json.decode(record, type=ROWS[kind])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise DamageError(str(error)[:200]) from None


def json_text(value: Raw) -> str | None:
    text = bytes(value).decode()
    return None if text == "null" else text


def time_text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("its time is out of range") from None
