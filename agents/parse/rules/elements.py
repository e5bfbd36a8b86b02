"""Selects HTML elements by CSS or XPath, and takes their text, markup or Markdown. The tree is left as it is."""

import math
import re
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from crawlstream.agents.parse import dom, selectors
from crawlstream.agents.parse.content.markdown import to_markdown
from crawlstream.agents.parse.dom import Element, Node, Text, Tree
from crawlstream.agents.parse.fractions import starts_with_fraction
from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.numbers import CENTS_BOUNDARY, ELEMENT_BOUNDARY
from crawlstream.agents.parse.source import Source
from crawlstream.agents.parse.text import MARKS_BY_TAG, text_from_marked
from crawlstream.schemas.expressions import SCOPE, xpath_prefixes

_RAW_TEXT_TAGS = ("script", "style", "textarea")
_CENTS_CLASS = re.compile(r"(?i)cent(?!er|r)|fraction|decimal")

# Where an element starts or ends, and where one starts that may hold cents. The parser lets no NUL through.
_EDGE = "\0|"
_CENTS = "\0^"
_FRACTION_CHARS = 40  # with the edges of its parts
_EDGES = re.compile(r"(?:\0[|^])+")


def select(node: Tree | Element, selector: str) -> list[Element]:
    return [_as_element(node)] if selector == SCOPE else selectors.select(node, selector)


def evaluate(expression: str, context: Tree | Element) -> list[Any]:
    """Returns elements, texts, or one number or boolean."""
    try:
        found = _as_element(context).xpath(expression, namespaces=_namespaces(expression))
    except ValueError as error:
        raise RuleError(str(error)) from None
    if not isinstance(found, list):
        return scalar_result(found)
    return [each if isinstance(each, str | Element) else _data(each) for each in found if not isinstance(each, Tree)]


def scalar_result(found: Any) -> list[Any]:
    """An XPath result that is no node set, as a list of JSON values."""
    if not isinstance(found, float):
        return [found]
    if not math.isfinite(found):
        return []
    return [int(found) if found.is_integer() else found]


def _as_element(node: Tree | Element) -> Element:
    element = node.root if isinstance(node, Tree) else node
    assert element is not None
    return element


def _data(node: Node) -> str:
    """The content of a text or comment node."""
    return str(getattr(node, "data", ""))


@lru_cache(maxsize=1024)
def _namespaces(expression: str) -> dict[str, str]:
    """An HTML page has nothing under a prefix."""
    return dict.fromkeys(xpath_prefixes(expression) - {"re"}, "urn:undeclared")


def take(element: Element, what: str, source: Source) -> str:
    """`what` is a field's `take`, other than `text`."""
    if what == "markdown":
        return to_markdown(dom.copy_of(element), source.absolute)
    if what != "own_text":
        with nullcontext() if source.tree is None else source.inert_templates.restored(element):
            return selectors.without_marks(element.html if what == "html" else element.inner_html)
    if element.tag in _RAW_TEXT_TAGS:
        return element.text.strip()
    return text_from_marked("".join(child.data if isinstance(child, Text) else " " for child in element))


def visible_text(element: Element, *, for_number: bool = False) -> str:
    """The text as a page's `text` has it, except that a price of 19<sup>99</sup> is not 1999."""
    if element.tag in _RAW_TEXT_TAGS:
        return element.text.strip()
    marked = _marked_text(element)

    def separator(edges: re.Match[str]) -> str:
        around = marked[edges.start() - 1 : edges.start()] + marked[edges.end() : edges.end() + 1]
        if len(around) < 2 or not around.isdecimal():
            return ""
        if starts_with_fraction(_EDGES.sub("", marked[edges.end() : edges.end() + _FRACTION_CHARS])):
            return " "
        if _CENTS in edges[0]:
            return CENTS_BOUNDARY if for_number else " "
        return ELEMENT_BOUNDARY if for_number else ""

    before, after = MARKS_BY_TAG.get(element.tag, ("", ""))
    return text_from_marked(before + _EDGES.sub(separator, marked) + after)


def _marked_text(element: Element) -> str:
    """The visible text, marked as by `mark_line_breaks`, and with the edges of inline elements."""
    pieces: list[str] = []
    pending: list[Node | str] = [*list(element)[::-1]]  # a stack of nodes and marks
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, Text):
            pieces.append(node.data)
        elif not isinstance(node, Element):  # a comment, or the content of a shadow root
            pending += list(node)[::-1]
        else:
            before, after = MARKS_BY_TAG.get(node.tag) or (_CENTS if _may_hold_cents(node) else _EDGE, _EDGE)
            if before:  # a hidden element has no marks
                pending += after, *list(node)[::-1], before
    return "".join(pieces)


def _may_hold_cents(element: Element) -> bool:
    return element.tag in ("sup", "small") or bool(_CENTS_CLASS.search(element.attr("class") or ""))
