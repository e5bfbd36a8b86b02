"""Measures a page's block-level elements. A box that has text of its own is a block, to be kept or left out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from crawlstream.agents.parse.content import hints
from crawlstream.agents.parse.content.cleaning import HEADINGS
from crawlstream.agents.parse.content.markdown import BLOCK_TAGS
from crawlstream.agents.parse.content.tables import data_grid
from crawlstream.agents.parse.dom import Element, Node, Text

PROSE_CHARS = 80  # unlinked text of this length is taken for sentences

_HIDDEN_ELEMENTS = '[hidden], [style*="display:none"], [style*="display: none"], [aria-hidden="true"], .hidden, .d-none'
_WRITING_TAGS = frozenset({"p", "pre", "ul", "ol", "dl", "table", "blockquote", "section", *HEADINGS})
_MAY_BE_WHOLE = frozenset({"pre", "table", "ul", "ol"})
_MIN_CARDS = 4
_NAME_CHARS = 300  # names are cached, so their length is bounded
_TARGET_ATTRIBUTES = ("aria-controls", "data-target", "data-bs-target", "href")
_PANEL = hints.BIT["panel"]
_HIDDEN = hints.BIT["hidden"]
_MENU = hints.BIT["menu"]
_SECTION = hints.BIT["section_of_prose"]


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. `text` and `link_chars` are its own; each `total_` includes the boxes inside it."""

    element: Element
    tag: str
    classes: str
    hints: int
    parent: "Box" = field(init=False, repr=False)  # the body's box is its own parent
    group: "Box" = field(init=False, repr=False)  # the nearest ancestor that holds other blocks too
    text: str = ""
    link_chars: int = 0
    items: int = 0  # of a block that is kept or left out whole: 1 for code or a table, more for a list or a menu
    total_chars: int = 0
    total_link_chars: int = 0
    total_prose: int = 0
    total_blocks: int = 0
    writing_chars: int = 0  # in the paragraphs, lists, code and subsections that are its children
    has_heading: bool = False
    context: int = 0  # its hints and its ancestors'; see `_inherit_hints`
    cards_chars: int = 0  # in the outermost run of like siblings that it is part of
    probability: float = 0.0
    total_expected: float = 0.0  # characters of content, by the model's first pass
    total_kept: int = 0
    largest_kept: int = 0  # the greatest `total_kept` among its children that only hold other boxes


def measure(body: Element) -> list[Box]:
    """The boxes in page order, the first being the body's."""
    boxes = _read_boxes(body)
    _add_attribute_hints(body, boxes)
    _add_up(boxes)
    _inherit_hints(boxes)
    _find_cards(boxes)
    return boxes


def _read_boxes(body: Element) -> list[Box]:
    page = Box(body, "body", "", 0)
    page.parent = page.group = page
    boxes = [page]
    stack: list[tuple[Iterator[Node], Box, list[str], bool]] = [(iter(body), page, [], False)]
    while stack:
        children, box, strings, in_link = stack[-1]
        for node in children:
            if type(node) is Text:
                if string := node.data.strip():
                    strings.append(string)
                    if in_link:
                        box.link_chars += len(string)
            elif type(node) is Element:
                tag = node.tag
                if tag not in BLOCK_TAGS:
                    is_link = in_link or (tag == "a" and node.attr("href") is not None)
                    stack.append((iter(node), box, strings, is_link))
                    break
                classes = (node.attr("class") or "")[:_NAME_CHARS]
                inner = Box(node, tag, classes, hints.of_element(tag, classes))
                inner.parent = inner.group = box
                boxes.append(inner)
                if (tag in _MAY_BE_WHOLE or inner.hints & _MENU) and _is_whole(inner):
                    _read_whole(inner, in_link)
                else:
                    stack.append((iter(node), inner, [], in_link))
                    break
        else:
            stack.pop()
            if strings and (not stack or stack[-1][1] is not box):
                box.text = " ".join(strings)
    return boxes


def _is_whole(box: Box) -> bool:
    """Code, a table of data and a plain list make no sense in part. A menu is not worth reading in parts."""
    if box.tag == "table":
        return data_grid(box.element) is not None
    if box.hints & _MENU and box.tag not in HEADINGS and box.element.select_one("h1, main, article, pre") is None:
        return box.tag == "ul" or box.element.select_one("p") is None
    return box.tag == "pre" or (box.tag in _MAY_BE_WHOLE and box.element.select_one("div, h2, h3, h4, pre") is None)


def _read_whole(box: Box, in_link: bool) -> None:
    element = box.element
    box.text = " ".join(element.stripped_strings)
    links = [link.text.strip() for link in element.iter_elements("a")]
    box.link_chars = len(box.text) if in_link else min(sum(map(len, links)) + len(links), len(box.text))
    box.items = 1 if box.tag in {"pre", "table"} else len(list(element.iter_elements("li"))) or len(links) or 1


def _add_attribute_hints(body: Element, boxes: list[Box]) -> None:
    by_element = {box.element: box for box in boxes}
    for element in body.select("[id], [role], [itemprop]"):
        if box := by_element.get(element):
            names = f"{element.attr('id', '')} {element.attr('role', '')} {element.attr('itemprop', '')}"
            box.hints |= hints.of_element("", names[:_NAME_CHARS])
    controls = body.select('[aria-controls], [data-target], [data-bs-target], a[href^="#"]')
    targets = (control.attr(name) for control in controls for name in _TARGET_ATTRIBUTES)
    unfolded = {target.removeprefix("#") for target in targets if target}
    for element in body.select(_HIDDEN_ELEMENTS):
        if box := by_element.get(element):
            is_panel = element.attr("id") in unfolded or element.attr("hidden") == "until-found"
            if is_panel or box.hints & _PANEL:
                box.hints = box.hints & ~hints.BIT["unseen"] | _PANEL
            else:
                box.hints |= _HIDDEN


def _add_up(boxes: list[Box]) -> None:
    for box in reversed(boxes):
        if box.text:
            chars = len(box.text)
            box.total_chars += chars
            box.total_link_chars += box.link_chars
            box.total_blocks += box.items or 1
            if chars - box.link_chars >= PROSE_CHARS * (box.items or 1):
                box.total_prose += chars - box.link_chars
        parent = box.parent
        if box.total_chars and parent is not box:
            parent.total_chars += box.total_chars
            parent.total_link_chars += box.total_link_chars
            parent.total_prose += box.total_prose
            parent.total_blocks += box.total_blocks
            if box.tag in HEADINGS:
                parent.has_heading = True
            elif box.tag in _WRITING_TAGS or "highlight" in box.classes:
                parent.writing_chars += box.total_chars - box.total_link_chars


def _inherit_hints(boxes: list[Box]) -> None:
    """A name on a box with most of the page, such as "with-sidebar", means less, so it has bits of its own."""
    page = boxes[0]
    for box in boxes[1:]:
        parent = box.parent
        if parent.hints & _PANEL and box.hints & _HIDDEN:  # such as an answer beside its question
            box.hints = box.hints & ~_HIDDEN | _PANEL
        if box.has_heading and _is_section_of_prose(box):
            box.hints = box.hints & ~hints.CLUTTER | _SECTION
        elif box.tag in HEADINGS:
            box.hints &= hints.BIT["title"] | hints.BIT["unseen"] | hints.BIT["hidden"]  # its id repeats its words
        has_most_prose = box.total_prose > page.total_prose * 0.6 and box.total_chars > page.total_chars * 0.2
        is_large = has_most_prose or box.total_chars > page.total_chars * 0.55
        shift = len(hints.NAMES) if is_large else 0
        box.context = parent.context | box.hints << shift
        if parent.total_blocks == box.total_blocks:
            box.group = parent.group


def _find_cards(boxes: list[Box]) -> None:
    """Cards and posts are siblings with one tag and first class, each of them a link or several blocks."""
    runs: dict[tuple[Box, str, str], list[Box]] = defaultdict(list)
    for box in boxes[1:]:
        if (box.total_blocks > 1 or box.link_chars > len(box.text) / 2) and not box.items and box.tag != "section":
            runs[box.parent, box.tag, box.classes.partition(" ")[0]].append(box)
    for run in runs.values():
        if len(run) >= _MIN_CARDS:
            chars = [box.total_chars for box in run]
            total = sum(chars)
            if max(chars) < total / 2:
                for box in run:
                    box.cards_chars = total
    for box in boxes:
        box.cards_chars = box.parent.cards_chars or box.cards_chars


def _is_section_of_prose(box: Box) -> bool:
    """A heading with writing below it, beside more of the same, is part of the document whatever it is named."""
    if box.tag not in {"section", "div"} or box.writing_chars < box.total_chars * 0.6:
        return False
    parent = box.parent
    has_like_siblings = (
        parent.has_heading or parent.writing_chars > box.total_chars or parent.tag in {"main", "article"}
    )
    if not has_like_siblings or parent.tag == "body":
        return False
    return not box.hints & hints.CLUTTER or box.element.select_one("form, input, time, article, li p + p") is None
