"""Rewrites a pattern of Python's `re` so that the `regex` and RE2 engines give it the same meaning.

The three engines read some syntax differently, such as `a{,3}`, `[[:alpha:]]` and `{e}`. So the pattern is parsed by
`re` itself, and written out in the small part of the syntax that they share. The result is for ASCII text of one line,
which a canonical URL is. `UrlPattern` is the only caller.
"""

import re
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]  # `re` has no public way to parse a pattern
from typing import Any

_ASCII = "".join(map(chr, range(128)))
_NO_CHARACTER = r"[^\x00-\xff]"
_POSITIONS = {
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": "^",
    "AT_END": "$",
    "AT_END_STRING": "$",
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}
_CATEGORIES = {
    "CATEGORY_DIGIT": r"\d",
    "CATEGORY_NOT_DIGIT": r"\D",
    "CATEGORY_SPACE": r"\s",
    "CATEGORY_NOT_SPACE": r"\S",
    "CATEGORY_WORD": r"\w",
    "CATEGORY_NOT_WORD": r"\W",
}
_REPEAT_SUFFIXES = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}


class Translation:
    """One pattern in the shared syntax, as `text`, with what is needed to choose an engine for it."""

    def __init__(self, source: str) -> None:
        tree = _parser.parse(source)
        self.min_length: int = tree.getwidth()[0]  # of any text that matches
        self.needs_backtracking = False  # it has a lookaround, a backreference or an atomic group
        self.extra_copies = 0  # of its elements, if every counted repeat were written out
        self.text = self._sequence(tree, tree.state.flags, copies=1)

    def _sequence(self, nodes: Any, flags: int, copies: int) -> str:
        parts = []
        for operation, argument in nodes:
            self.extra_copies += copies - 1
            parts.append(self._element(operation.name, argument, flags, copies))
        return "".join(parts)

    def _element(self, operation: str, argument: Any, flags: int, copies: int) -> str:
        match operation:
            case "LITERAL":
                return _character_set(_escape(argument), flags)
            case "NOT_LITERAL":
                return _character_set("^" + _escape(argument), flags)
            case "IN":
                return _character_set("".join(_set_member(kind.name, value) for kind, value in argument), flags)
            case "ANY":
                return "."
            case "AT":
                return _POSITIONS[argument.name]
            case "BRANCH":
                return "(?:" + "|".join(self._sequence(branch, flags, copies) for branch in argument[1]) + ")"
            case "SUBPATTERN":
                group, added_flags, removed_flags, body = argument
                if added_flags & (re.ASCII | re.UNICODE):  # each replaces the other
                    flags &= ~(re.ASCII | re.UNICODE)
                text = self._sequence(body, (flags | added_flags) & ~removed_flags, copies)
                return f"({text})" if group else f"(?:{text})"
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, body = argument
                self.needs_backtracking |= operation == "POSSESSIVE_REPEAT"
                text = self._sequence(body, flags, copies * max(least, 1))
                limit = "" if most == _parser.MAXREPEAT else most
                return f"(?:{text}){{{least},{limit}}}{_REPEAT_SUFFIXES[operation]}"
        self.needs_backtracking = True
        return self._backtracking_element(operation, argument, flags, copies)

    def _backtracking_element(self, operation: str, argument: Any, flags: int, copies: int) -> str:
        match operation:
            case "ASSERT" | "ASSERT_NOT":
                direction, body = argument
                behind = "<" if direction < 0 else ""
                sign = "=" if operation == "ASSERT" else "!"
                return f"(?{behind}{sign}{self._sequence(body, flags, copies)})"
            case "ATOMIC_GROUP":
                return f"(?>{self._sequence(argument, flags, copies)})"
            case "GROUPREF":
                return rf"(?i:\g<{argument}>)" if flags & re.IGNORECASE else rf"\g<{argument}>"
            case "GROUPREF_EXISTS":
                group, present, absent = argument
                present_text = self._sequence(present, flags, copies)
                absent_text = self._sequence(absent or (), flags, copies)
                return f"(?({group}){present_text}|{absent_text})"
            case "FAILURE":
                return "(?!)"
        raise re.error(f"{operation} is not supported")


def _escape(code: int) -> str:
    return f"\\U{code:08x}"


def _set_member(kind: str, value: Any) -> str:
    match kind:
        case "NEGATE":
            return "^"
        case "RANGE":
            return f"{_escape(value[0])}-{_escape(value[1])}"
        case "CATEGORY":
            return _CATEGORIES[value.name]
    return _escape(value)


@lru_cache(maxsize=1024)
def _character_set(members: str, flags: int) -> str:
    """Lists the ASCII characters that `re` finds in a set, which settles categories and case for every engine."""
    characters = re.findall(f"[{members}]", _ASCII, flags & (re.IGNORECASE | re.ASCII))
    if not characters:
        return _NO_CHARACTER
    if len(characters) == 1:
        return f"\\x{ord(characters[0]):02x}"
    ranges: list[list[int]] = []
    for code in map(ord, characters):
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    return "[" + "".join(f"\\x{first:02x}-\\x{last:02x}" for first, last in ranges) + "]"
