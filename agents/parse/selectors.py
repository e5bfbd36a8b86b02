"""Runs users' CSS selectors, which may hold a few pseudo-classes that the tree's own engine reads otherwise.

For such a pseudo-class, the elements that it matches are given an attribute, which the selector then asks for.
"""

import re
from functools import lru_cache
from hashlib import blake2b

from crawlstream.agents.parse.dom import Element, Node

_STRING = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')"""
# Strings and escapes come first, so that nothing in them is taken for a pseudo-class.
_PSEUDO_CLASS = re.compile(
    rf"""{_STRING} | \\.
    | :lexbor-contains\( \s* (?P<text> {_STRING} | (?:\\.|[^\s)\\])++ ) \s* (?P<any_case>i)? \s* \)
    | :(?P<name> empty | blank | placeholder-shown | current(?=\() ) (?![\w-])
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ESCAPE = re.compile(r"(?s)\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
_SYNONYMS = {"blank": ":empty", "placeholder-shown": ":is(input, textarea)[placeholder]", "current": ":is"}
_UPPER = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_LOWERED = f"translate(., '{_UPPER}', '{_UPPER.lower()}')"
_MARK_PREFIX = "data-crawlstream-"
_MARKS = re.compile(rf' {_MARK_PREFIX}[0-9a-z-]+=""')

# An attribute's name, and the XPath test that an element must pass to get it, with the value of its variable.
_Mark = tuple[str, str, str]


def select(node: Node, selector: str) -> list[Element]:
    """As `querySelectorAll`."""
    return node.select(prepare(node, selector))


def prepare(node: Node, selector: str) -> str:
    """Marks the tree that the node is in, and returns the selector to give to its `select`."""
    plain, marks = _translate(selector)
    for mark in marks:
        _set_mark(node, *mark)
    return plain


def without_marks(html: str) -> str:
    """Takes the attributes that `select` has added out of serialized HTML."""
    return _MARKS.sub("", html)


@lru_cache(maxsize=1024)
def _translate(selector: str) -> tuple[str, tuple[_Mark, ...]]:
    marks = []

    def marked(test: str, text: str = "") -> str:
        name = _MARK_PREFIX + blake2b(f"{test}{text}".encode(), digest_size=8).hexdigest()
        marks.append((name, test, text))
        return f"[{name}]"

    def replacement(match: re.Match[str]) -> str:
        if match["text"] and match["any_case"]:
            return marked(f"text()[contains({_LOWERED}, $text)]", _unquoted(match["text"]).encode().lower().decode())
        if match["text"]:
            return marked("text()[contains(., $text)]", _unquoted(match["text"]))
        name = (match["name"] or "").lower()
        if name == "empty":  # as in browsers, white space is content
            return marked("not(* or text())")
        return _SYNONYMS.get(name, match[0])

    return _PSEUDO_CLASS.sub(replacement, selector), tuple(marks)


def _unquoted(written: str) -> str:
    inner = written[1:-1] if written[0] in "\"'" else written
    return _ESCAPE.sub(lambda escape: escape[2] or _character(int(escape[1], 16)), inner)


def _character(code: int) -> str:
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def _set_mark(node: Node, name: str, test: str, text: str) -> None:
    """Marks the whole tree once, however many items a nested field is read from."""
    root = node.xpath_one("/*")
    if not isinstance(root, Element) or f"{name}-set" in root.attrs:
        return
    root.attrs[f"{name}-set"] = ""
    for element in root.xpath_iter(f"descendant-or-self::*[{test}]", text=text):
        if isinstance(element, Element):
            element.attrs[name] = ""
