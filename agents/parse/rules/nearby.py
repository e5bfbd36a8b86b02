"""Reads a field for each link of a `follow`, from the item that the link is in or else from the page around it.

A link's value is the nearest one: the search widens from the link, one ancestor at a time. It finds nothing once it
would take in another link's value, so an item that lacks a price never gets its neighbour's.
"""

import re
from collections.abc import Hashable
from typing import Any

from msgspec.structs import replace

from crawlstream.agents.parse import selectors
from crawlstream.agents.parse.dom import Element
from crawlstream.agents.parse.rules import elements
from crawlstream.agents.parse.rules.fields import WHOLE_PAGE, FieldReader, is_missing
from crawlstream.schemas.expressions import SCOPE
from crawlstream.schemas.rules import Field

_LAST_XPATH_STEP = re.compile(r"(?s)(.*[^/])/(@[\w:.-]+|text\(\))")
_LAST_KEY = re.compile(r'(?s)(.+)\.(\w+|"[^"]*")')


def owners_of(field: Field, matches: list[Any], reader: FieldReader) -> list[Any]:
    """For each match, the element or JSON object that it is, or is part of. None where that cannot be told."""
    if matches and not any(isinstance(match, str | int | float) for match in matches):
        return matches
    parts = _without_last_step(field)
    if parts is None:
        return [None] * len(matches)
    outer, inner = parts
    owners = []
    for owner in reader.matches(outer, WHOLE_PAGE, [])[0]:
        if not isinstance(owner, str | int | float | None):
            owners += [owner] * len(reader.matches(inner, owner, [])[0])
    return owners if len(owners) == len(matches) else [None] * len(matches)


def _without_last_step(field: Field) -> tuple[Field, Field] | None:
    """Splits `a@href`, `//a/@href` or `items[].url` into a field for the items, and one for the value in each."""
    if field.attribute and not field.jmespath:
        return replace(field, attribute=None), Field("", "css", SCOPE, field.attribute)
    if field.source == "xpath" and (parts := _LAST_XPATH_STEP.fullmatch(field.query)):
        return replace(field, query=parts[1]), Field("", "xpath", parts[2])
    if field.source == "jmespath" and (parts := _LAST_KEY.fullmatch(field.query)):
        return (replace(field, query=parts[1]), Field("", "jmespath", parts[2])) if _is_whole(parts[1]) else None
    if field.jmespath and (parts := _LAST_KEY.fullmatch(field.jmespath)) and _is_whole(parts[1]):
        return replace(field, jmespath=parts[1]), Field("", "jmespath", parts[2])
    return None


def _is_whole(expression: str) -> bool:
    """Whether it was not split inside brackets or a literal."""
    return all(expression.count(left) == expression.count(right) for left, right in ("()", "[]", "{}"))


class Nearby:
    """The surroundings of one follow's links on one page. `item` is CSS for their items, if the rule names them."""

    def __init__(self, reader: FieldReader, owners: list[Any], item: str | None) -> None:
        self._reader = reader
        self._owners = owners
        self._json_parents: dict[int, Any] | None = None
        self._items: list[Any] = []
        if item and owners and isinstance(owners[0], Element):
            selector = selectors.prepare(owners[0], item)
            self._owners = [owner.closest(selector) if isinstance(owner, Element) else None for owner in owners]
            self._items = elements.select(self._outwards(owners[0])[-1], item)

    def values(self, field: Field, label: str) -> list[Any]:
        """One for each link, with the field's default for one that is missing."""
        has_match: dict[Hashable, bool] = {}
        places = [self._nearest(field, owner, has_match) for owner in (*self._owners, *self._items)]
        too_wide = {_key(outer) for place in places if place is not None for outer in self._outwards(place)[1:]}
        found_any = any(place is not None for place in places)
        by_place: dict[Hashable, Any] = {}
        values = []
        for place in places[: len(self._owners)]:
            key = _key(place)
            if key not in by_place:
                if place is not None and key not in too_wide:
                    by_place[key] = self._reader.read(_as_seen_from(field, place), label, place)
                else:
                    by_place[key] = self._missing(field, label) if found_any else self._from_page(field, label)
                if is_missing(by_place[key]) and field.default:
                    by_place[key] = self._reader.default(field, label)
            values.append(by_place[key])
        return values

    def _from_page(self, field: Field, label: str) -> Any:
        return self._reader.read(field, label) if self._reader.can_read(field, label) else self._missing(field, label)

    def _missing(self, field: Field, label: str) -> list[Any] | None:
        if field.required:
            self._reader.errors.add(label, "it is required, but was not found")
        return [] if field.many else None

    def _nearest(self, field: Field, owner: Any, has_match: dict[Hashable, bool]) -> Any:
        if owner is None or field.source in ("builtin", "header"):
            return None
        for place in self._outwards(owner):
            key = _key(place)
            if key not in has_match:
                has_match[key] = self._reader.finds(_as_seen_from(field, place), place)
            if has_match[key]:
                return place
        return None

    def _outwards(self, node: Any) -> list[Any]:
        """The node, and then its ancestors."""
        if isinstance(node, Element):
            return [node, *(each for each in node.ancestors if isinstance(each, Element))]
        if hasattr(node, "iterancestors"):  # an element of XML
            return [node, *node.iterancestors()]
        if self._json_parents is None:
            page = self._reader.page
            self._json_parents = _parents_in(page.json) if page.is_json else {}
        nodes = [node]
        while id(nodes[-1]) in self._json_parents:
            nodes.append(self._json_parents[id(nodes[-1])])
        return nodes


def _as_seen_from(field: Field, place: Any) -> Field:
    """CSS looks only below an element, but `.product@data-id` means the item itself."""
    if field.source != "css" or field.query == SCOPE or not isinstance(place, Element):
        return field
    return replace(field, query=SCOPE) if place.matches(selectors.prepare(place, field.query)) else field


def _key(node: Any) -> Hashable:
    return id(node) if isinstance(node, dict | list) else node


def _parents_in(root: Any) -> dict[int, Any]:
    """By the id of each object or array, the nearest object around it."""
    parents = {}
    pending: list[tuple[Any, Any]] = [(root, None)]
    while pending:
        value, parent = pending.pop()
        if parent is not None:
            parents[id(value)] = parent
        if isinstance(value, dict):
            pending += [(each, value) for each in value.values() if isinstance(each, dict | list)]
        elif isinstance(value, list):
            pending += [(each, parent) for each in value if isinstance(each, dict | list)]
    return parents
