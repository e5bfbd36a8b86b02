"""Parses JSON as sites send it, in a body or inside a script, and searches it with JMESPath."""

from functools import lru_cache
from typing import Any

from crawlstream.agents.parse.content.script_json import DECODER, describe, strict_json
from crawlstream.agents.parse.rules.limits import RuleError


def parse_json(text: str, *, lines: bool = False) -> Any:
    """A body as JSON, or as JSON Lines. The prefix that some APIs add against JSON hijacking is skipped."""
    try:
        if lines:
            return [DECODER.decode(line) for line in text.split("\n") if line.strip()]
        return DECODER.decode(text.removeprefix(")]}',").removeprefix(")]}'"))
    except (ValueError, RecursionError) as error:
        raise RuleError(describe(error)) from None


def embedded_json(text: str) -> Any:
    """The JSON in a script or an attribute: all of it, or the value that its first statement assigns."""
    try:
        return strict_json(text)
    except (ValueError, RecursionError) as error:
        raise RuleError(describe(error)) from None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def search(expression: str, value: Any) -> Any:
    """The result of a JMESPath expression."""
    from jmespath.exceptions import JMESPathTypeError

    try:
        return _compiled(expression).search(value)
    except JMESPathTypeError as error:
        wanted = " or ".join(error.expected_types)
        raise RuleError(f"{error.function_name}() takes {wanted}, but was given {error.actual_type}") from None


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Any:
    import jmespath

    return jmespath.compile(expression)
