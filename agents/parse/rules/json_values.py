"""Parses JSON as sites send it, in a body or inside a script, and searches it with JMESPath."""

import json
import re
from functools import lru_cache
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError

# Not orjson, which would round a long id. Sites leave line breaks in strings, so those are allowed.
_DECODER = json.JSONDecoder(strict=False)
# Old pages wrap a script's content in a comment or a CDATA section.
_OPENING_WRAPPER = re.compile(r"(?:\s|<!--|(?://|/\*)?\s*+<!\[CDATA\[(?:\s*+\*/)?)*+")
_ASSIGNMENT = re.compile(r"""(?:(?:var|let|const)\s++)?[\w$][\w$.\[\]"']*+\s*+=\s*+(?=[{\[])""")
_CLOSING_WRAPPER = re.compile(r"(?:[\s;]|-->|(?://|/\*)?\s*+\]\]>(?:\s*+\*/)?)*+")


def parse_json(text: str, *, lines: bool = False) -> Any:
    """A body as JSON, or as JSON Lines. The prefix that some APIs add against JSON hijacking is skipped."""
    try:
        if lines:
            return [_DECODER.decode(line) for line in text.split("\n") if line.strip()]
        return _DECODER.decode(text.removeprefix(")]}',").removeprefix(")]}'"))
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from None


def embedded_json(text: str) -> Any:
    """The JSON in a script or an attribute: all of it, or the value that its first statement assigns."""
    start = _skip(_OPENING_WRAPPER, text, 0)
    assignment = _ASSIGNMENT.match(text, start)
    try:
        value, end = _DECODER.raw_decode(text, assignment.end() if assignment else start)
        if not assignment and _skip(_CLOSING_WRAPPER, text, end) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from None
    return value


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


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _not_json(error: Exception) -> RuleError:
    if isinstance(error, RecursionError):
        return RuleError("is JSON that is nested too deep")
    return RuleError(f"is not JSON ({error})")
