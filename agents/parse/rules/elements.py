"""Selects HTML elements by CSS, and takes their text, markup or attributes."""

import re

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.text import MARKS_BY_TAG, text_from_marked
from crawlstream.schemas.expressions import SCOPE

_RAW_TEXT_TAGS = ("script", "style", "textarea")
_SUPERSCRIPT_BETWEEN_DIGITS = re.compile(r"(?<=\d)\0\^(?=\d)")
_SUPERSCRIPT = "\0^"  # the parser lets no NUL through
_MARKS = {tag: (before.decode(), after.decode()) for tag, (before, after) in MARKS_BY_TAG.items()}


def select(node: LexborNode, selector: str, *, inside: bool) -> list[LexborNode]:
    """As `querySelectorAll`. Lexbor alone also returns the node itself, and repeats elements for a selector list."""
    if selector == SCOPE:
        return [node]
    found = {each.mem_id: each for each in node.css(selector)}
    if inside:
        found.pop(node.mem_id, None)
    return list(found.values())


def attribute(node: LexborNode, name: str) -> str | None:
    attributes = node.attributes
    for spelling in (name, name.lower()):
        if spelling in attributes:
            return attributes[spelling] or ""
    return None


def take(node: LexborNode, what: str) -> str:
    """`what` is a field's `take`."""
    if what == "html":
        return node.html or ""
    if what == "inner_html":
        return node.inner_html or ""
    if node.tag in _RAW_TEXT_TAGS:
        return node.text_lexbor().strip()
    if what == "own_text":
        return text_from_marked("".join(child.text_content or " " for child in node.iter(include_text=True)))
    before, after = _MARKS.get(node.tag_id, ("", ""))
    return text_from_marked(before + _marked_text(node) + after)


def _marked_text(element: LexborNode) -> str:
    """The visible text, marked as by `mark_line_breaks`, but without changing the tree, which later rules need."""
    pieces: list[str] = []
    pending: list[LexborNode | str | None] = [element.first_child]  # a stack of nodes and marks
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node is not None:
            pending.append(node.next)
            if node.is_text_node:
                pieces.append(node.text_content or "")
            elif node.tag_id in _MARKS:
                before, after = _MARKS[node.tag_id]
                if before:  # a hidden element has no marks
                    pending += after, node.first_child, before
            else:
                pending.append(node.first_child)
                if node.tag == "sup":
                    pending.append(_SUPERSCRIPT)
    text = "".join(pieces)
    # A price of 19<sup>99</sup> is not 1999.
    return _SUPERSCRIPT_BETWEEN_DIGITS.sub(" ", text).replace(_SUPERSCRIPT, "") if _SUPERSCRIPT in text else text
