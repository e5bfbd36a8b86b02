"""Applies the rules of one order to its page."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec

from crawlstream.agents.parse.links import MAX_LINKS, char_limit
from crawlstream.agents.parse.rules.fields import FieldReader, is_missing
from crawlstream.agents.parse.rules.follow import targets
from crawlstream.agents.parse.rules.gist import gist
from crawlstream.agents.parse.rules.limits import Errors, Room
from crawlstream.agents.parse.rules.orders import Order, Outcome, parts
from crawlstream.agents.parse.rules.page import Page
from crawlstream.schemas.rules import Field, Follow, Rule

_decode = lru_cache(maxsize=1024)(msgspec.msgpack.Decoder(Rule).decode)


def apply_rules(order: Order, begin: Callable[[int], None]) -> Outcome:
    """`begin` is told the number of each part, which is blamed if the process then ends."""
    errors, room = Errors(), Room()
    page = Page(order, errors)
    found = _Found(char_limit(len(order.body)))
    rules = [(label, _decode(stored)) for label, stored in order.rules]
    work = [(label, rule, part) for label, rule in rules for part in parts(rule)]
    for number, (label, rule, part) in enumerate(work):
        field = part.field if isinstance(part, Follow) else part
        where = f"{label}, {'follow' if isinstance(part, Follow) else 'field'} {field.name[:100]}"
        reader = FieldReader(page, rule.namespaces, errors, room)
        begin(number)
        if number in order.broken or (order.untried_from is not None and number >= order.untried_from):
            errors.note(where, order.broken.get(number, "it was not tried, after others took too long"))
            if part is field:
                found.add(field, None, reader.default(field, where))
        elif not reader.can_read(field, where):
            if field.required and rule.urls:
                errors.note(where, f"it is required, but cannot be read from {page.kind}")
        elif isinstance(part, Follow):
            found.follow(targets(part, reader, where))
        else:
            found.add(field, reader.read(field, where), reader.default(field, where))
    truncated = ["links"] * found.links_cut
    if found.values and (room.cut or page.partial):
        truncated.append("fields")
    fields = json.dumps(found.with_defaults() or None, ensure_ascii=False, allow_nan=False).encode()
    return Outcome(fields, list(found.urls), errors.lines(), truncated, gist(page, found.values) if found.urls else b"")


class _Found:
    def __init__(self, link_chars: int) -> None:
        self.values: dict[str, Any] = {}
        self.urls: dict[str, None] = {}
        self.links_cut = False
        self._defaults: dict[str, Any] = {}
        self._link_chars = link_chars

    def add(self, field: Field, value: Any, default: Any) -> None:
        """A later rule replaces an earlier one's value, unless it found none."""
        if not is_missing(value) or field.name not in self.values:
            self.values[field.name] = value
        if default is not None:
            self._defaults[field.name] = default

    def with_defaults(self) -> dict[str, Any]:
        return self.values | {name: value for name, value in self._defaults.items() if is_missing(self.values[name])}

    def follow(self, urls: Iterable[str]) -> None:
        for url in urls:
            self._link_chars -= len(url)
            if self._link_chars < 0 or len(self.urls) == MAX_LINKS:
                self.links_cut = True
                return
            self.urls[url] = None
