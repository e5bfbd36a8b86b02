"""Finds a page's main content."""

from typing import NamedTuple

from crawlstream.agents.parse.content.boxes import Box, measure
from crawlstream.agents.parse.content.cleaning import remove_unseen, simplify_text
from crawlstream.agents.parse.content.model import rate_blocks
from crawlstream.agents.parse.content.overlays import remove_comments, remove_overlays
from crawlstream.agents.parse.content.page_type import PageType, declared_type
from crawlstream.agents.parse.content.selection import choose_blocks, remove_other_blocks
from crawlstream.agents.parse.dom import Element, Tree


class MainContent(NamedTuple):
    """The content, free of scripts and clutter. `selector_missed` says that `content` was given and matched nothing."""

    element: Element
    selector_missed: bool


def find_main_content(tree: Tree, *, content: str | None = None, drop: str | None = None) -> MainContent:
    """Changes the tree. `content` and `drop` are CSS selectors of what to take and what to leave out."""
    body = tree.select_one("body") or Element("body")
    page_type = declared_type(tree)
    remove_unseen(body)
    chosen = _outermost(tree.select(content)) if content else []
    dropped = tree.select(drop) if drop else []
    kept = _outside(chosen, set(dropped))
    for element in dropped:
        element.clear()
        element.extract()
    if chosen:
        main = Element("div", None, [Element("div", None, [element]) for element in kept])
        remove_unseen(main)  # it may be from outside the body
        simplify_text(main)
    else:
        main = _guess(body, page_type)
    return MainContent(main, selector_missed=bool(content) and not chosen)


def _outermost(elements: list[Element]) -> list[Element]:
    matched = set(elements)
    return [element for element in elements if matched.isdisjoint(element.ancestors)]


def _outside(elements: list[Element], dropped: set[Element]) -> list[Element]:
    return [element for element in elements if element not in dropped and dropped.isdisjoint(element.ancestors)]


def _guess(body: Element, page_type: PageType) -> Element:
    boxes = measure_page(body)
    blocks = [box for box in boxes if box.text]
    if blocks:
        filled = [box for box in boxes if box.total_chars]
        rate_blocks(filled, blocks, page_type)
        remove_other_blocks(boxes, choose_blocks(filled, blocks, page_type))
    del boxes[0].parent, boxes[0].group  # these cycles would hold the whole tree until the next garbage collection
    return body


def measure_page(body: Element) -> list[Box]:
    """The boxes that the model rates, and is fitted to."""
    remove_overlays(body)
    remove_comments(body)
    simplify_text(body)
    return measure(body)
