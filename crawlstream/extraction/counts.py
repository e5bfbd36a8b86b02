"""Counts how often rules applied to pages, and how often each field was found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from crawlstream.export.item_table import is_found
from crawlstream.schemas.rules import Field


@dataclass
class ExtractionCounts:
    """Numbers of pages. `cut`, `not_kept` and `failed` are among those `matched`."""

    pages: int = 0
    matched: int = 0  # a rule applies to its status and URL
    cut: int = 0  # the rules saw a part of its body
    not_kept: int = 0  # its body was not stored
    failed: int = 0  # a rule has left a note in its `errors`
    damaged: int = 0  # parts of the file that were left out
    tried: dict[str, int] = field(default_factory=dict)  # by field, and within items as `products.price`
    found: dict[str, int] = field(default_factory=dict)  # with a value that is neither empty nor the default
    documents: int = 0  # it has Markdown or chunks


class FieldCounter:
    """Fills in `tried` and `found` of its `counts`, from the `fields` of each page that is added."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._fields = tuple(fields)
        self.defaults: dict[str, list[Any]] = {}
        self.counts = ExtractionCounts()
        for name, each in _with_dotted_names(self._fields, ""):
            self.counts.tried[name] = 0
            self.counts.found[name] = 0
            if each.default is not None:
                self.defaults.setdefault(name, []).append(orjson.loads(each.default))

    def add(self, values: dict[str, Any]) -> None:
        found: dict[str, bool] = {}
        self._mark_found(self._fields, [values], "", found)
        for name, was_found in found.items():
            self.counts.tried[name] += 1
            if was_found:
                self.counts.found[name] += 1

    def _mark_found(self, fields: Iterable[Field], items: list[Any], prefix: str, found: dict[str, bool]) -> None:
        for each in fields:
            name = prefix + each.name
            values = [item[each.name] for item in items if isinstance(item, dict) and each.name in item]
            if not values:
                continue
            defaults = self.defaults.get(name, ())
            found[name] = found.get(name) or any(is_found(value) and value not in defaults for value in values)
            if each.fields:
                inner = [item for value in values for item in _as_list(value)]
                self._mark_found(each.fields, inner, name + ".", found)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_dotted_names(fields: Iterable[Field], prefix: str) -> Iterator[tuple[str, Field]]:
    for each in fields:
        yield prefix + each.name, each
        yield from _with_dotted_names(each.fields, f"{prefix}{each.name}.")
