"""Finds a page's main content."""

from typing import NamedTuple

from crawlstream.agents.parse.content.cleaning import remove_unseen, simplify
from crawlstream.agents.parse.dom import Element, Tree


class MainContent(NamedTuple):
    """The content, free of scripts and clutter. `selector_missed` says that `content` was given and matched nothing."""

    element: Element
    selector_missed: bool


def find_main_content(tree: Tree, *, content: str | None = None, drop: str | None = None) -> MainContent:
    """Changes the tree. `content` and `drop` are CSS selectors of what to take and what to leave out."""
    root = tree.root or Element("html")
    remove_unseen(root)
    chosen = _outermost(tree.select(content)) if content else []
    dropped = tree.select(drop) if drop else []
    kept = _outside(chosen, set(dropped))
    for element in dropped:
        element.clear()
        element.extract()
    if chosen:
        main = Element("div", None, [Element("div", None, [element]) for element in kept])
    else:
        main = _guess(root.select_one("body") or Element("body"))
    simplify(main)
    return MainContent(main, selector_missed=bool(content) and not chosen)


def _outermost(elements: list[Element]) -> list[Element]:
    matched = set(elements)
    return [element for element in elements if matched.isdisjoint(element.ancestors)]


def _outside(elements: list[Element], dropped: set[Element]) -> list[Element]:
    return [element for element in elements if element not in dropped and dropped.isdisjoint(element.ancestors)]


def _guess(body: Element) -> Element:
    body.remove('nav, footer, [role="dialog"]')
    return body.select_one("main") or body
