"""The YAML front matter of a document's file. Every value is written as JSON, so YAML reads text as text."""

import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from crawlstream.export.rows import ContentRow, PageRow, time_text
from crawlstream.schemas.row_types import Time

_ALWAYS = ("title", "language", "author", "description", "published_at")
_IF_PRESENT = ("content_type", "canonical", "robots", "truncated", "errors", "meta", "fields")
# JSON may hold these as they are, but YAML refuses them or takes them for line breaks.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ORIGIN = re.compile(rb'---\r?\nurl: (".*")\r?\nfetched_at: (".*")\r?\n')
_ORIGIN_BYTES = 2**16  # more than the longest URL


class Origin(NamedTuple):
    """The page from which a file was written."""

    url: str
    fetched_at: datetime


def origin_of(row: ContentRow) -> Origin:
    """A tracked document has the time of the fetch that last changed it."""
    return Origin(row.url, row.fetched_at if isinstance(row, PageRow) else row.at)


def front_matter(row: ContentRow) -> str:
    values = {"url": _json(row.url), "fetched_at": _json(time_text(origin_of(row).fetched_at))}
    for name in _ALWAYS + _IF_PRESENT:
        value = _json(getattr(row, name, None))
        if name in _ALWAYS or value != "null":
            values[name] = value
    if isinstance(row, PageRow) and row.usage and row.usage.sources:
        values["usage"] = _json(row.usage)
    lines = "".join(f"{name}: {value}\n" for name, value in values.items())
    return f"---\n{lines}---\n"


def read_origin(path: Path) -> Origin | None:
    """None unless `path` is a regular file that starts as `front_matter` writes it."""
    try:
        if not path.is_file() or path.is_symlink():
            return None
        with path.open("rb") as file:
            match = _ORIGIN.match(file.read(_ORIGIN_BYTES))
        if match is None:
            return None
        return Origin(msgspec.json.decode(match[1], type=str), msgspec.json.decode(match[2], type=Time))
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
