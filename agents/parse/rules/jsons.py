"""JSON as sites send it, and JMESPath over it."""

import json
import re
from functools import lru_cache
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError

# Not orjson, which would round a long id. Sites leave line breaks in strings, so those pass.
_DECODER = json.JSONDecoder(strict=False)
_WRAPPING = re.compile(r"(?:\s|<!--|(?://|/\*)?\s*+<!\[CDATA\[(?:\s*+\*/)?)*+")
_ASSIGNMENT = re.compile(r"""(?:(?:var|let|const)\s++)?[\w$][\w$.\[\]"']*+\s*+=\s*+(?=[{\[])""")
_AFTER = re.compile(r"(?:[\s;]|-->|(?://|/\*)?\s*+\]\]>(?:\s*+\*/)?)*+")


def parse_json(text: str, *, lines: bool = False) -> Any:
    try:
        if lines:
            return [_DECODER.decode(line) for line in text.split("\n") if line.strip()]
        return _DECODER.decode(text.removeprefix(")]}',").removeprefix(")]}'"))
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from None


def embedded_json(text: str) -> Any:
    """The JSON in a script or an attribute: all of it, or the value that its first statement assigns."""
    start = _end(_WRAPPING, text, 0)
    assignment = _ASSIGNMENT.match(text, start)
    try:
        value, end = _DECODER.raw_decode(text, assignment.end() if assignment else start)
        if not assignment and _end(_AFTER, text, end) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from None
    return value


def search(expression: str, value: Any) -> Any:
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


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _not_json(error: Exception) -> RuleError:
    return RuleError(
        "is JSON that is nested too deep" if isinstance(error, RecursionError) else f"is not JSON ({error})"
    )
