"""Parses the JSON inside a script or an attribute, strictly or with the mistakes that templates make."""

import html
import json
import re
from typing import Any

import pyjson5

# Not orjson, which would round a long id. Sites leave line breaks in strings, so those are allowed.
DECODER = json.JSONDecoder(strict=False)
# Old pages wrap a script's content in a comment or a CDATA section.
_OPENING_WRAPPER = re.compile(r"(?:[\s\ufeff]|<!--|(?://|/\*)?\s*+<!\[CDATA\[(?:\s*+\*/)?)*+")
_ASSIGNMENT = re.compile(r"""(?:(?:var|let|const)\s++)?[\w$][\w$.\[\]"']*+\s*+=\s*+(?=[{\[])""")
_CLOSING_WRAPPER = re.compile(r"(?:[\s;]|-->|(?://|/\*)?\s*+\]\]>(?:\s*+\*/)?)*+")

_ESCAPED_QUOTE_FIRST = re.compile(r'[^"&]*+&(?:quot|#0*34|#x0*22);', re.IGNORECASE)
_TOKEN = re.compile(
    r"""
    (?P<ignored> \s++ | //[^\n]*+ | /\*.*?(?:\*/|\Z) | <!-- | --> | <!\[CDATA\[ | \]\]> )
    # A quote ends its string only before what can follow a string. Any other is one that was not escaped.
    | "(?P<double> (?: [^"\\]++ | \\. | "(?! \s*+(?:[,:}\]]|/[/*]|\Z) | \s++" | [ \t\r]*+\n ) )*+ )(?:"|\\?\Z)
    | '(?P<single> (?: [^'\\]++ | \\. )*+ )(?:'|\\?\Z)
    | (?P<separator> [,;] )
    | [\w$.+-]++
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_OR_QUOTE = re.compile(r'\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|["\n\r\u2028\u2029]', re.DOTALL)
_MAX_DEPTH = 200


def strict_json(text: str) -> Any:
    """All of the text, or the value that its first statement assigns. Raises ValueError or RecursionError."""
    value, is_all = first_value(text)
    if not is_all:
        raise ValueError("there is more after its first value")
    return value


def first_value(text: str) -> tuple[Any, bool]:
    """The JSON value with which the text begins, and whether nothing that matters follows it."""
    start = _skip(_OPENING_WRAPPER, text, 0)
    assignment = _ASSIGNMENT.match(text, start)
    value, end = DECODER.raw_decode(text, assignment.end() if assignment else start)
    return value, bool(assignment) or _skip(_CLOSING_WRAPPER, text, end) == len(text)


def lenient_values(text: str) -> list[Any]:
    """Every value in the text. Only punctuation is mended, so a text that is cut or lacks a value raises ValueError."""
    if _ESCAPED_QUOTE_FIRST.match(text):
        text = html.unescape(text)
    try:
        return list(pyjson5.decode(f"[{_as_json5(text)}]", _MAX_DEPTH))
    except pyjson5.Json5Exception as error:
        raise ValueError("it cannot be mended") from error


def describe(error: Exception) -> str:
    """What is wrong with a text that was not parsed, as the end of a sentence about it."""
    if isinstance(error, RecursionError):
        return "is JSON that is nested too deep"
    return f"is not JSON ({error})"


def _as_json5(text: str) -> str:
    """Mends what JSON5 does not allow: strings that are badly escaped, and commas that are doubled or missing."""
    tokens = ["["]
    has_separator = False
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup
        if kind == "ignored":
            continue
        if kind == "separator":
            has_separator = True
            continue
        token = f'"{_ESCAPE_OR_QUOTE.sub(_escaped, match[kind])}"' if kind else match[0]
        previous = tokens[-1]
        # Two bare words, as in `1 299`, may be one value, so no comma is put between them.
        lacks_comma = token[0] in '"{[' and previous not in ("[", "{", ":")
        if lacks_comma or (has_separator and previous not in ("[", "{")):
            tokens.append(",")
        tokens.append(token)
        has_separator = False
    return " ".join(tokens[1:])


def _escaped(match: re.Match[str]) -> str:
    found = match[0]
    if len(found) == 1:
        return json.dumps(found)[1:-1]
    if len(found) > 2 or found[1] in '"\\/bfnrt':
        return found
    # A backslash before punctuation is an escape too many. Before anything else it is part of the text.
    return json.dumps(found if found[1].isalnum() else found[1])[1:-1]


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
