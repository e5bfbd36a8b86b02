"""Reads the JSON-LD objects of a page, from scripts as sites really write them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from crawlstream.agents.parse.content.script_json import describe, first_value, lenient_values
from crawlstream.agents.parse.dom import Element, Tree

_MEDIA_TYPE = re.compile(r"ld(?:[+ _-]|%2b|&#43;|&#x2b;)json|json[+-]?ld", re.IGNORECASE)
# Mending runs in Python, so it is bounded for the whole page.
_MAX_MENDED_CHARS = 500_000


def read_jsonld(tree: Tree) -> tuple[list[Any], list[str]]:
    """The objects of all scripts, with lists and `@graph` flattened, and a line for each script that is broken."""
    return read_scripts(tree.iter_elements("script"))


def read_scripts(scripts: Iterable[Element]) -> tuple[list[Any], list[str]]:
    """As `read_jsonld`, for a caller that has found the `script` elements."""
    objects: list[Any] = []
    problems = []
    chars_to_mend = _MAX_MENDED_CHARS
    for text in _texts(scripts):
        value, problem = _read_strictly(text)
        if problem and len(text) <= chars_to_mend:
            chars_to_mend -= len(text)
            mended = _read_leniently(text)
            if mended is not None:
                value = mended
                problem = None
        if problem:
            problems.append(f"a script {problem}")
        objects += _flattened(value)
    return objects, problems


def _texts(scripts: Iterable[Element]) -> Iterator[str]:
    for script in scripts:
        media_type = script.attr("type")
        if media_type and _MEDIA_TYPE.search(media_type):
            text = script.text.strip()
            if text:
                yield text


def _read_strictly(text: str) -> tuple[Any, str | None]:
    """The first value, which is kept even if what follows it is broken, and what is wrong."""
    try:
        value, is_all = first_value(text)
    except (ValueError, RecursionError) as error:
        return None, describe(error)
    return value, None if is_all else "is not JSON after its first value"


def _read_leniently(text: str) -> list[Any] | None:
    try:
        values = lenient_values(text)
    except ValueError:
        return None
    return values if all(isinstance(value, dict | list) for value in values) else None


def _flattened(value: Any) -> Iterator[dict[str, Any]]:
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict):
            if "@graph" not in node or "@type" in node:
                yield {key: item for key, item in node.items() if key != "@graph"}
            pending.append(node.get("@graph"))
