"""Rewrites as plain HTML the content that icons, text areas, AMP images and accordions' buttons hold."""

import re
from itertools import islice

from crawlstream.agents.parse.dom import Element, Node, Text

_TAGS = ("table", "textarea", "button", "amp-img", "amp-anim")
_ICON_FONTS = ".material-icons, .material-icons-outlined, .material-symbols-outlined"
_ICONS = f'svg, img, i:empty, span:empty, [role="img"], [aria-checked], {_ICON_FONTS}'
_TICK = re.compile(r"(?<![a-z])(?:check|checkmark|tick|yes|done)(?![a-z])")
_CROSS = re.compile(r"(?<![a-z])(?:times|xmark|cross|close)(?![a-z])|(?:icon|bi|lucide)-(?:x|no)(?![a-z])")
_MAX_CELL_NODES = 30
_MAX_LABEL_CHARS = 100

_HIDDEN = '[hidden], [aria-hidden="true"], [style*="display:none"], [style*="display: none"], .hidden, .hide, .d-none'
_PROMPT_CHARS = 100  # a shorter line in a field that can be edited tells the reader what to type
_MAX_TEXT_AREAS = 50  # each is a search of the text around it
_WRAPPER_LEVELS = 2

_PANEL_NAME = re.compile("accordion|collaps|panel|answer|faq|spoiler|expand", re.IGNORECASE)
_NOT_A_TITLE = re.compile(r"(?i)\b(?:more|less|all|close|menu|share|copy|next|previous)\b")
_PANEL_CHARS = 20


def rewrite_widgets(root: Element) -> None:
    text_areas = []
    for element in list(root.iter_elements(_TAGS)):
        tag = element.tag
        if tag == "button":
            _rewrite_accordion(element)
        elif tag == "table":
            _name_icons(element)
        elif tag == "textarea":
            text_areas.append(element)
        else:
            element.clear()  # it holds a fallback of itself
            element.tag = "img"
    for area in islice(filter(_holds_content, text_areas), _MAX_TEXT_AREAS):
        if not _is_copy(area):
            area.tag = "pre"


def _name_icons(table: Element) -> None:
    """A cell that shows only an icon gets the icon's name. An outer table has done so for the tables inside it."""
    parent = table.parent
    if isinstance(parent, Element) and parent.closest("table") is not None:
        return
    icons: dict[Element | None, Element] = {}
    for icon in table.select(_ICONS):
        icons.setdefault(icon.closest("td, th"), icon)
    for cell, icon in icons.items():
        if cell is not None and not _has_words(cell) and (name := _icon_name(icon, cell)):
            _show_name(icon, name)


def _has_words(cell: Element) -> bool:
    nodes = list(islice(cell.descendants, _MAX_CELL_NODES))
    parents = (node.parent for node in nodes if isinstance(node, Text) and node.data.strip())
    is_shown = (isinstance(each, Element) and each.closest(f"svg, {_ICON_FONTS}") is None for each in parents)
    return len(nodes) == _MAX_CELL_NODES or any(is_shown)


def _icon_name(icon: Element, cell: Element) -> str:
    """Its label, or that of a wrapper. Without one, only a tick and a cross are known, by their class or file."""
    if icon.attr("aria-checked") in {"true", "false"}:
        return "✓" if icon.attr("aria-checked") == "true" else "✗"
    title = icon.select_one("title")
    labels = [icon.attr("alt"), title.text if title is not None else None]
    for element in (icon, *icon.ancestors):
        if isinstance(element, Element):
            labels += element.attr("aria-label"), element.attr("title")
        if element == cell:
            break
    for label in labels:
        if label and label.strip():
            return label.strip()[:_MAX_LABEL_CHARS]
    symbol = icon.select_one("use")
    names = [icon.attr("class"), icon.attr("data-icon"), icon.text, symbol.html if symbol is not None else None]
    names.append((icon.attr("src") or "").rpartition("/")[2][:_MAX_LABEL_CHARS])
    name = " ".join(filter(None, names)).lower()
    if _CROSS.search(name):
        return "✗"
    return "✓" if _TICK.search(name) else ""


def _show_name(icon: Element, name: str) -> None:
    source = icon.attr("data-src") or icon.attr("src") or ""
    if icon.tag == "img" and source and not source.startswith("data:"):
        icon.attrs["alt"] = name
    else:
        icon.replace_with(Text(name))


def _holds_content(area: Element) -> bool:
    """Pages also keep their templates and data in text areas, which they hide."""
    text = area.text.strip()
    if not text or area.closest(_HIDDEN) is not None:
        return False
    return area.matches("[readonly], [disabled]") or "\n" in text or len(text) > _PROMPT_CHARS


def _is_copy(area: Element) -> bool:
    """A highlighter keeps the plain code in a text area, beside the code that it shows."""
    around = list(islice(area.ancestors, _WRAPPER_LEVELS))[-1]
    start = "".join(area.text.split())[:_PROMPT_CHARS]
    return "".join(around.text.split()).count(start) > "".join(area.text.split()).count(start)


def _rewrite_accordion(button: Element) -> None:
    """A button is a title, like a `summary`, if a folded panel of prose follows it."""
    words = button.text.strip()
    if not words or _NOT_A_TITLE.search(words) or button.attr("aria-haspopup"):
        return
    parent = button.parent
    is_marked = button.attr("aria-expanded") is not None
    if is_marked and isinstance(parent, Element) and "accordion" in (parent.attr("class") or ""):
        return  # the later steps know it by these
    title = button
    panel = _next_element(button)
    if panel is None and isinstance(parent, Element) and parent.tag == "div":
        title = parent
        panel = _next_element(parent)
    if panel is None or panel.tag not in {"div", "section", "p"} or not _is_folded_prose(panel):
        return
    if title.text.strip() != words:
        return
    button.tag = "summary"
    button.attrs["class"] = ""  # its names would mark it as a control
    if panel.matches(_HIDDEN):
        panel.attrs["hidden"] = "until-found"  # which marks a panel that a reader can open


def _next_element(element: Element) -> Element | None:
    node: Node | None = element.next_sibling
    if isinstance(node, Text) and node.data.isspace():
        node = node.next_sibling
    return node if isinstance(node, Element) else None


def _is_folded_prose(panel: Element) -> bool:
    if not _PANEL_NAME.search(panel.attr("class") or "") and not panel.matches(_HIDDEN):
        return False
    if panel.select_one("input, select, button, nav, h1") is not None:
        return False
    link_chars = sum(len(link.text.strip()) for link in panel.iter_elements("a"))
    return len("".join(panel.stripped_strings)) > max(_PANEL_CHARS, link_chars * 2)
