"""CSS selectors, and what is taken from an HTML element."""

import re

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.text import AROUND, laid_out_text
from crawlstream.schemas.expressions import SCOPE

_RAW = ("script", "style", "textarea")
_GAP = re.compile(r"(?<=\d)\0\^(?=\d)")
_SUPERSCRIPT = "\0^"  # the parser lets no NUL through
_MARKS = {tag: (before.decode(), after.decode()) for tag, (before, after) in AROUND.items()}


def select(node: LexborNode, selector: str, *, inside: bool) -> list[LexborNode]:
    """As `querySelectorAll`. Lexbor also gives the node itself, and an element once for each selector of a list."""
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
    if what == "html":
        return node.html or ""
    if what == "inner_html":
        return node.inner_html or ""
    if node.tag in _RAW:
        return node.text_lexbor().strip()
    if what == "own_text":
        return laid_out_text("".join(child.text_content or " " for child in node.iter(include_text=True)))
    before, after = _MARKS.get(node.tag_id, ("", ""))
    return laid_out_text(before + _flow(node) + after)


def _flow(element: LexborNode) -> str:
    """Its visible text, with the marks that `lay_out` would put in. That changes the tree, which later rules need."""
    pieces: list[str] = []
    pending: list[LexborNode | str | None] = [element.first_child]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node is not None:
            pending.append(node.next)
            if node.is_text_node:
                pieces.append(node.text_content or "")
            elif (marks := _MARKS.get(node.tag_id)) is None:
                pending += (node.first_child, _SUPERSCRIPT) if node.tag == "sup" else (node.first_child,)
            elif marks[0]:
                pending += marks[1], node.first_child, marks[0]
    flow = "".join(pieces)
    # A price of 19<sup>99</sup> is not 1999.
    return _GAP.sub(" ", flow).replace(_SUPERSCRIPT, "") if _SUPERSCRIPT in flow else flow
