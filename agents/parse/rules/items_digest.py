"""Sums up the items on one page of a paginated list, so that the trap rules can tell whether the next page is new.

The trap rules compare pages by their words and ignore numbers, but numbers may be all that two pages of data differ in.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.page import Page

_MAX_BYTES = 256 << 10
_NUMBER = re.compile(r"[0-9]+")


def items_digest(page: Page, fields: dict[str, Any]) -> bytes:
    """The lists in the page's fields and JSON body, as JSON text.

    Values outside the lists, such as a cursor or a clock, change even on an empty page. They are added only if no
    field's list is empty and the body has no list, and then without the numbers that the page's URL has.
    """
    try:
        field_lists = list(_lists(fields))
        body_lists = list(_lists(page.json)) if page.is_json else []
        text = json.dumps([field_lists, body_lists]) if field_lists or body_lists else ""
        if fields and all(field_lists) and not body_lists:
            page_numbers = set(_NUMBER.findall(page.url))
            text += _NUMBER.sub(lambda number: "" if number[0] in page_numbers else number[0], json.dumps(fields))
    except (RuleError, RecursionError, MemoryError):
        return b""
    return text[:_MAX_BYTES].encode()


def _lists(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _lists(item)
