"""What tells a page of a list from the others. The trap rules ignore numbers, which may be all that data differs in."""

import json
import re
from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.page import Page

_MOST_BYTES = 256 << 10
_NUMBER = re.compile(r"[0-9]+")


def gist(page: Page, fields: dict[str, Any]) -> bytes:
    """Its lists, above all. Beside them stands what changes even on an empty page, such as a cursor or a clock."""
    try:
        own, served = list(_lists(fields)), list(_lists(page.json)) if page.is_json else []
        text = json.dumps([own, served]) if own or served else ""
        if fields and all(own) and not served:
            page_numbers = set(_NUMBER.findall(page.url))
            text += _NUMBER.sub(lambda number: "" if number[0] in page_numbers else number[0], json.dumps(fields))
    except (RuleError, RecursionError, MemoryError):
        return b""
    return text[:_MOST_BYTES].encode()


def _lists(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _lists(item)
