"""Decodes and checks the JSON of an output record. The row that results has values that every format can hold.

The rows' fields are generated from `schemas/records.py`.
"""

from datetime import UTC, datetime
from typing import ClassVar, get_args

import msgspec

from crawlstream.schemas import records
from crawlstream.schemas.columns import ColumnType, columns_of
from crawlstream.schemas.row_types import ChangeFields, DocumentFields, LinksFields, PageFields, UnfetchedFields

_MAX_MESSAGE_LENGTH = 200
_CHANGE_KINDS = get_args(records.ChangeKind)


class InvalidRecordError(ValueError):
    """A record that is not one of its topic's."""


def _timestamps_of(record: type) -> tuple[str, ...]:
    return tuple(column.name for column in columns_of(record) if column.type is ColumnType.TIMESTAMP)


class PageRow(PageFields):
    """A record of the topic `pages`. Its `body_base64` holds the decoded bytes."""

    timestamps: ClassVar[tuple[str, ...]] = _timestamps_of(records.Page)

    def __post_init__(self) -> None:
        _convert_to_utc(self)
        _check_url(self.url)

    @property
    def payload(self) -> bytes | None:
        """The body, from whichever field holds it."""
        return self.body_base64 if self.body is None else self.body.encode()


class LinksRow(LinksFields):
    """A record of the topic `links`."""

    timestamps: ClassVar[tuple[str, ...]] = _timestamps_of(records.Links)

    def __post_init__(self) -> None:
        _convert_to_utc(self)


class UnfetchedRow(UnfetchedFields):
    """A record of the topic `unfetched`."""

    timestamps: ClassVar[tuple[str, ...]] = _timestamps_of(records.Unfetched)

    def __post_init__(self) -> None:
        _convert_to_utc(self)


class ChangeRow(ChangeFields):
    """A record of the topic `changes`."""

    timestamps: ClassVar[tuple[str, ...]] = _timestamps_of(records.Change)

    def __post_init__(self) -> None:
        _convert_to_utc(self)
        _check_url(self.url)
        if self.change not in _CHANGE_KINDS:
            raise ValueError(f"`change` is not one of {', '.join(_CHANGE_KINDS)}")


class DocumentRow(DocumentFields):
    """A record of the topic `documents`."""

    timestamps: ClassVar[tuple[str, ...]] = _timestamps_of(records.Document)

    def __post_init__(self) -> None:
        _convert_to_utc(self)
        _check_url(self.url)


ContentRow = PageRow | ChangeRow | DocumentRow  # those that have Markdown and fields
Row = ContentRow | LinksRow | UnfetchedRow
ROWS: dict[str, type[Row]] = {
    "pages": PageRow,
    "links": LinksRow,
    "unfetched": UnfetchedRow,
    "changes": ChangeRow,
    "documents": DocumentRow,
}
CONTENT_KINDS = ("pages", "changes", "documents")


def read_row(kind: str, record: bytes) -> Row:
    """`kind` is the topic's name without its prefix. Raises DamageError."""
    try:
        if not record.isascii():
            record.decode()  # the parser does not check the parts that it skips
        return msgspec.json.decode(record, type=ROWS[kind])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InvalidRecordError(str(error)[:_MAX_MESSAGE_LENGTH]) from None


def json_text(value: msgspec.Raw) -> str | None:
    text = bytes(value).decode()
    return None if text == "null" else text


def time_text(moment: datetime) -> str:
    """A time in UTC, as records write it."""
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _check_url(url: str) -> None:
    if not url.startswith(("http://", "https://")):
        raise ValueError("`url` is not an http(s) URL")


def _convert_to_utc(row: Row) -> None:
    try:
        for name in row.timestamps:
            moment = getattr(row, name)
            if moment is not None:
                setattr(row, name, moment.astimezone(UTC))
    except OverflowError:
        raise ValueError("its time is out of range") from None
