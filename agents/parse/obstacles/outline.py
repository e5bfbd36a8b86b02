"""What a page holds of its own, without the menus, footers and banners that the site puts around every page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from crawlstream.agents.parse.dom import Element, Node, Text, Tree

_PARAGRAPHS_READ = 60
_PASSWORDS_READ = 6
_SHORT_PARAGRAPH = 40  # characters; shorter ones are not worth the look at their ancestors
_LINE_CHARS = 2000
_SPINNER_NODES = 40
_SPINNER_CHARS = 30
_ICON_PIXELS = 64

_SURROUNDING_TAGS = frozenset({"nav", "header", "footer", "aside", "dialog"})
_SURROUNDING_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "dialog", "search"})
_SURROUNDING_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|main|top|global)[-_]?)?(?:header|footer|sidebar|nav|navbar|navigation|menu|topbar|modal)(?!\S)"
    r"|cookie|consent"
)
_NOT_PROSE = (
    "nav, header, footer, aside, dialog, noscript, template, #footer, .footer, .modal, [role=dialog], "
    "[id*=cookie], [id*=consent], div[class*=cookie], div[class*=consent]"
)
_UNREAD_TAGS = frozenset({"head", "script", "style", "select", "button", "label", "title"})
_INLINE_TAGS = frozenset({"a", "b", "i", "u", "em", "strong", "span", "small", "font", "code", "mark"})
_HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4"})
_MEDIA_TAGS = frozenset({"video", "audio", "frameset", "iframe", "object", "embed", "canvas"})
_CONTENT_TAGS = frozenset({"a", "p", "h1", "input", "template"})
_TEXT_FIELDS = frozenset({"text", "email", "tel", "number"})
_SEARCH_FIELD = re.compile(r"q|s|query|.*search.*|keywords?")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_MOUNT_ID = re.compile(
    r"root|app|main|content|application|mount|__next|__nuxt|___gatsby|svelte|.{1,30}[-_](?:root|app)"
)
_OVERLAY_ID = re.compile(r"modal|portal|toast|overlay|chat|widget|dialog|fb-")


@dataclass(slots=True)
class Outline:
    """The own content of a page that has little. Sizes are in bytes of UTF-8."""

    headings: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # the other blocks of visible text, unless they are only links
    noscript: list[str] = field(default_factory=list)
    size: int = 0  # of the visible text outside links
    hidden_size: int = 0  # of the text that a script would reveal, as in streamed React content
    links: int = 0
    images: int = 0
    fields: int = 0  # for a line of text, other than a search
    passwords: int = 0
    has_h1: bool = False
    has_code: bool = False
    has_media: bool = False
    has_login_form: bool = False  # it asks for a password, and not for a new one
    has_password_above_h1: bool = False  # as in a login box at the top of every page
    has_message_form: bool = False  # for a comment, a subscription or the like
    has_empty_mount: bool = False  # an element of the kind that a framework fills

    @property
    def is_blank(self) -> bool:
        return not (self.size or self.links or self.has_empty_mount)


def has_prose(tree: Tree, size: int) -> bool:
    """Whether the first paragraphs alone have more than `size` of own text. It is much quicker than an outline."""
    for paragraph in tree.find_all("p", limit=_PARAGRAPHS_READ):
        text = paragraph.text
        if len(text) > _SHORT_PARAGRAPH and paragraph.closest(_NOT_PROSE) is None:
            size -= len(" ".join(text[: 2 * size].split()))
            if size <= 0:
                return True
    return False


def read_outline(tree: Tree, max_size: int, max_nodes: int) -> Outline | None:
    """None as soon as the page proves to have more than `max_size` of own text, or `max_nodes` of its own."""
    reader = _OutlineReader(tree)
    # Each entry has an element's remaining children, its tag, and whether it is hidden.
    stack: list[tuple[Iterator[Node], str, bool]] = [(iter(tree), "", False)]
    for _ in range(max_nodes):
        children, tag, is_hidden = stack[-1]
        node = next(children, None)
        if node is None:
            stack.pop()
            reader.leave(tag)
            if not stack:
                return reader.page
        elif isinstance(node, Text):
            reader.add_text(node.data, is_hidden)
            if reader.page.size > max_size:
                return None
        elif isinstance(node, Element):
            hides = is_hidden or _is_hidden(node)
            if (content := reader.enter(node, hides)) is not None:
                stack.append((iter(content), node.tag, hides))
    return None


class _OutlineReader:
    """Fills an Outline from the elements and text that `read_outline` meets, in the order of the document."""

    def __init__(self, tree: Tree) -> None:
        self.page = Outline()
        main = tree.find("main")
        self._around_main: set[Node] = set() if main is None else set(main.ancestors)
        self._line: list[str] = []
        self._line_has_own_text = False
        self._open_links = 0
        self._open_headings = 0

    def enter(self, element: Element, is_hidden: bool) -> Node | None:
        """Returns the node whose children are to be read next, if any are."""
        tag = element.tag
        if tag in _UNREAD_TAGS:
            return None
        if _surrounds_content(element) and element not in self._around_main:
            return None
        if tag == "noscript":
            self.page.noscript.append(" ".join(element.text.split())[:_LINE_CHARS])
            self.page.images += sum(map(_is_picture, element.find_all("img", limit=10)))
            return None
        if tag == "template":
            return element.children[0] if element.attr("shadowrootmode") and element.children else None
        if not is_hidden:
            self._count(element)
        if tag in ("svg", "textarea", "iframe"):
            return None
        if tag not in _INLINE_TAGS:
            self._end_line()
        self._open_links += tag == "a"
        self._open_headings += tag in _HEADING_TAGS
        return element

    def leave(self, tag: str) -> None:
        if tag not in _INLINE_TAGS:
            self._end_line()
        self._open_links -= tag == "a"
        self._open_headings -= tag in _HEADING_TAGS

    def add_text(self, text: str, is_hidden: bool) -> None:
        size = len(" ".join(text.split()).encode(errors="replace"))
        if is_hidden:
            self.page.hidden_size += size
            return
        self._line.append(text)
        if size and not self._open_links:
            self.page.size += size
            self._line_has_own_text = True

    def _end_line(self) -> None:
        if self._line_has_own_text:
            lines = self.page.headings if self._open_headings else self.page.lines
            lines.append(" ".join("".join(self._line).split())[:_LINE_CHARS])
        self._line.clear()
        self._line_has_own_text = False

    def _count(self, element: Element) -> None:
        page = self.page
        tag = element.tag
        if tag == "a":
            page.links += 1
        elif tag == "h1":
            page.has_password_above_h1 |= page.passwords > 0 and not page.has_h1
            page.has_h1 = True
        elif tag == "pre":
            page.has_code = True
        elif tag == "img":
            page.images += _is_picture(element)
        elif tag == "svg":
            page.images += len(element) > 10  # a drawing, not an icon
        elif tag in _MEDIA_TAGS:
            page.has_media |= _is_picture(element)
        elif tag == "textarea":
            page.has_message_form |= "captcha" not in (element.attr("name") or "")
        elif tag == "input":
            self._count_field(element)
        elif not page.has_empty_mount and _is_mount(element):
            page.has_empty_mount = _is_empty(element)

    def _count_field(self, element: Element) -> None:
        page = self.page
        kind = (element.attr("type") or "text").lower()
        if kind == "password":
            page.passwords += 1
            if page.passwords <= _PASSWORDS_READ:
                page.has_login_form |= not _is_new_password(element)
        elif kind in _TEXT_FIELDS and not _SEARCH_FIELD.fullmatch((element.attr("name") or "")[:100].lower()):
            page.fields += 1
            page.has_message_form |= kind == "email" or page.fields > 1


def _surrounds_content(element: Element) -> bool:
    tag = element.tag
    if tag in ("html", "body", "main"):
        return False
    if tag == "header" and element.closest("main, article"):
        return False
    if tag in _SURROUNDING_TAGS or element.attr("role") in _SURROUNDING_ROLES:
        return True
    names = f"{element.attr('id') or ''} {element.attr('class') or ''}"
    return len(names) > 1 and bool(_SURROUNDING_NAME.search(names.lower()))


def _is_hidden(element: Element) -> bool:
    if element.attr("hidden") is not None:
        return True
    style = element.attr("style")
    return bool(style and _HIDING_STYLE.search(style))


def _is_new_password(element: Element) -> bool:
    if element.attr("autocomplete") == "new-password":
        return True
    form = element.closest("form")
    return form is not None and len(form.find_all("input", type="password", limit=2)) > 1


def _is_picture(element: Element) -> bool:
    """Whether an image or a frame is large enough to be content, as far as its attributes tell."""
    sizes = (element.attr("width") or "", element.attr("height") or "")
    if any(size.isdecimal() and len(size) < 3 and int(size) <= _ICON_PIXELS for size in sizes):
        return False
    return not _is_hidden(element)


def _is_mount(element: Element) -> bool:
    if element.tag == "main" or element.tag.endswith(("-root", "-app", "-view")):
        return True
    name = (element.attr("id") or "").lower()
    if _MOUNT_ID.fullmatch(name):
        return not _OVERLAY_ID.search(name)
    return element.attr("ng-view") is not None or element.attr("ui-view") is not None


def _is_empty(element: Element) -> bool:
    """A spinner or a "Loading" may stand in it."""
    nodes = list(islice(element.descendants, _SPINNER_NODES))
    if len(nodes) == _SPINNER_NODES:
        return False
    if any(isinstance(node, Element) and node.tag in _CONTENT_TAGS for node in nodes):
        return False
    return sum(len(node.data.strip()) for node in nodes if isinstance(node, Text)) < _SPINNER_CHARS
