"""Converts a page's record to the `Page` that a `process_page` hook gets, and back.

Both directions copy, so that a plugin never holds an object that the worker still uses.
"""

import binascii
import dataclasses
import json
from typing import Any, get_type_hints

import msgspec
import orjson

from crawlstream.agents.plugins.calls import WrongAnswerError
from crawlstream.schemas.record_size import dumps
from crawlstream.schemas.records import Page, Usage

_TYPES = get_type_hints(Page)
_FIELDS = tuple(field.name for field in dataclasses.fields(Page))
# A hook may not change these, since the record's key, its links and the job's totals are made from them.
_READ_ONLY = (
    "schema",
    "id",
    "job",
    "url",
    "seed",
    "depth",
    "parent",
    "status",
    "fetched_at",
    "elapsed_ms",
    "body_bytes",
    "method",
    "request_body",
)


def to_page(record: dict[str, Any]) -> Page:
    values = {name: record[name] for name in _FIELDS}
    for name, value in values.items():
        if name == "meta":
            values[name] = value and json.loads(orjson.dumps(value))  # orjson would round a long integer
        elif name == "fields":
            values[name] = orjson.loads(dumps(value)) if value else {}
        elif name == "usage" and value:
            values[name] = Usage(**value | {"sources": list(value["sources"])})
        elif isinstance(value, dict | list):
            values[name] = value.copy()
    return Page(**values)


def to_record(page: object, before: dict[str, Any]) -> dict[str, Any]:
    """A copy of the record `before` with the hook's changes. Raises WrongAnswerError if one is not allowed."""
    if not isinstance(page, Page):
        raise WrongAnswerError(f"returned {type(page).__name__}, not a Page, None or Drop")
    for name in vars(page):
        if name not in _TYPES:
            raise WrongAnswerError(f"set page.{name}, which a page does not have: use page.fields")
    record = before.copy()
    for name in _FIELDS:
        value = getattr(page, name)
        old = before[name]
        if value is old:
            continue
        try:
            record[name] = _encode_meta(value, old) if name == "meta" else _checked_copy(name, value)
        except (TypeError, ValueError, RecursionError) as error:
            raise WrongAnswerError(f"left page.{name} unfit to write: {error}") from None
        if name in _READ_ONLY and record[name] != old:
            raise WrongAnswerError(f"changed page.{name}, which is fixed")
    if record["body"] and record["body_base64"]:
        raise WrongAnswerError("left both page.body and page.body_base64 set")
    return record


def _checked_copy(name: str, value: object) -> Any:
    """A copy that has the field's type, and that the plugin cannot change later."""
    if type(value) is not str:
        value = orjson.loads(dumps({name: value}))[name]
    msgspec.convert(value, _TYPES[name])
    if name == "body_base64" and isinstance(value, str):
        binascii.a2b_base64(value, strict_mode=True)
    if value in ("", [], {}) and name not in _READ_ONLY:
        return None  # records have null for an empty field
    return value


def _encode_meta(value: object, old: orjson.Fragment | None) -> orjson.Fragment | None:
    """The meta as JSON. If the hook did not change it, the seed's own bytes are kept."""
    if value is None:
        return None
    if not isinstance(value, dict):
        raise TypeError(f"it is {type(value).__name__}, not a dict or None")
    data = msgspec.json.encode(value)
    if old and data == msgspec.json.encode(json.loads(orjson.dumps(old))):
        return old
    orjson.loads(data)  # raises for JSON that readers of the topic could not parse
    return orjson.Fragment(data) if value else None
