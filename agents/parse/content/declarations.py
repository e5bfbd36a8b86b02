"""The places in which a page speaks of itself: `meta` elements, JSON-LD, marked elements and the lines by its title."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from crawlstream.agents.parse.content.jsonld import read_jsonld
from crawlstream.agents.parse.dom import Element, Node, Text, Tree

_MAX_VALUE_CHARS = 4000
_MAX_MARKED = 40
_MAX_ANCESTORS = 40
_MAX_NODES = 150
_PROSE_CHARS = 200

_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]")
_WORK_TYPE = re.compile(r"(?i)article|posting|blog|report|recipe|howto|^review$|question|episode|creativework")
_PAGE_TYPE = re.compile(r"(?i)page$")
_NOT_SHOWN = frozenset({"script", "style", "template", "noscript", "svg", "select", "button", "figcaption"})
_ELSEWHERE_TAGS = frozenset({"nav", "aside", "template", "blockquote", "figure", "form"})
_ELSEWHERE_NAME = re.compile(
    r"(?i)(?<![a-z])(?:comments?|commentlist|replies|related|recommended|recent|latest|popular|trending|teaser"
    r"|testimonials?|reviews?|sidebar|menu|carousel|next|prev|previous)(?![a-z])"
)
_ELSEWHERE_PROPERTY = frozenset({"comment", "review", "suggestedAnswer", "acceptedAnswer", "citation"})


def plain_text(value: Any) -> str:
    """A declared value as one line. Sites leave tags and entities in them. Anything but a string is empty."""
    if not isinstance(value, str):
        return ""
    text = _TAG.sub(" ", html.unescape(value[:_MAX_VALUE_CHARS]))
    return " ".join(_NOT_TEXT.sub("", text).split())


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def short_lines(element: Element) -> list[str]:
    """The first pieces of text in an element. The work is bounded, however much the element holds."""
    return [line for _, line in _shown(islice(element.descendants, _MAX_NODES))]


class Declarations:
    """One page's statements about itself, for the finders of author and date. The costly ones are read on demand."""

    def __init__(self, tree: Tree, url: str) -> None:
        self.url = url
        self.objects: list[dict[str, Any]] = read_jsonld(tree)[0]
        self.subjects = _subjects(self.objects)
        self._tree = tree
        self._meta: dict[str, list[str]] = {}
        for element in tree.iter_elements("meta"):
            name = element.attr("property") or element.attr("name")
            content = element.attr("content")
            if name and content:
                self._meta.setdefault(name.strip().lower(), []).append(content)

    def meta(self, *names: str) -> list[Any]:
        """The contents of the `meta` elements with these names, in the order of the names."""
        return [content for name in names for content in self._meta.get(name, [])[:_MAX_MARKED]]

    def marked(self, selector: str) -> Iterator[Element]:
        """The elements that match, without those that belong to a comment, a menu or another page's teaser."""
        for element in self._tree.select(selector)[:_MAX_MARKED]:
            if not self._is_elsewhere(element):
                yield element

    @cached_property
    def title(self) -> Element | None:
        """The `h1` that the page's `title` repeats, or else the first with any text."""
        headings = [(each, " ".join(short_lines(each))) for each in islice(self._tree.iter_elements("h1"), 5)]
        headings = [(each, text) for each, text in headings if text]
        title = next(self._tree.iter_elements("title"), None)
        stated = plain_text(title.text if title else "").lower()
        repeated = [(each, text) for each, text in headings if text.lower() in stated]
        if repeated:
            return max(repeated, key=lambda heading: len(heading[1]))[0]
        return headings[0][0] if headings else None

    @cached_property
    def lines_by_title(self) -> list[str]:
        """The short pieces of text under the title, then those just above it. A byline is among them."""
        if self.title is None:
            return []
        below = self._short_run(self.title.following, most=25)
        above = self._short_run(self.title.preceding, most=5)
        return [*below, "", *reversed(above)]

    def _short_run(self, nodes: Iterator[Node], most: int) -> list[str]:
        lines = []
        paragraphs = 0
        for parent, line in islice(_shown(islice(nodes, _MAX_NODES * 2)), most):
            if len(line) > _PROSE_CHARS:
                paragraphs += 1
                if paragraphs > 1:  # the first may be a summary, above the byline
                    break
            elif not self._is_elsewhere(parent):
                lines.append(line)
        return lines

    @cached_property
    def _verdicts(self) -> dict[Node, bool]:
        """Whether each element seen so far is elsewhere. What holds the title is not, whatever its class says."""
        return dict.fromkeys(self.title.ancestors if self.title else (), False)

    def _is_elsewhere(self, element: Element) -> bool:
        path: list[Node] = []
        verdict = False
        node: Node | None = element
        while isinstance(node, Element) and len(path) < _MAX_ANCESTORS:
            if node in self._verdicts:
                verdict = self._verdicts[node]
                break
            path.append(node)
            if self._begins_elsewhere(node):
                verdict = True
                break
            node = node.parent
        self._verdicts.update(dict.fromkeys(path, verdict))
        return verdict

    def _begins_elsewhere(self, element: Element) -> bool:
        if element.tag in ("body", "html", "main"):
            return False
        if element.tag in _ELSEWHERE_TAGS or element.attr("itemprop") in _ELSEWHERE_PROPERTY:
            return True
        if element.tag == "article" and self._has_other_articles:
            return True
        return bool(_ELSEWHERE_NAME.search(f"{element.attr('class', '')} {element.attr('id', '')}"[:300]))

    @cached_property
    def _has_other_articles(self) -> bool:
        """Of several `article` elements, those without the title are teasers."""
        return len(list(islice(self._tree.iter_elements("article"), 2))) > 1


def _shown(nodes: Iterator[Node]) -> Iterator[tuple[Element, str]]:
    for node in nodes:
        if isinstance(node, Text):
            parent = node.parent
            if isinstance(parent, Element) and parent.tag not in _NOT_SHOWN:
                line = " ".join(node.data[:_MAX_VALUE_CHARS].split())
                if line:
                    yield parent, line


def _subjects(objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The JSON-LD objects that describe this page: its article or other work first, then the page as such."""
    entities = [each["mainEntity"] for each in objects if isinstance(each.get("mainEntity"), dict)]
    works = [each for each in objects + entities if _has_type(each, _WORK_TYPE)]
    if any(_has_type(each, re.compile("Product")) for each in objects):
        works = [each for each in works if each["@type"] != "Review"]  # a customer's
    if len({plain_text(each.get("headline")) for each in works} - {""}) > 2:
        works = [each for each in works if "mainEntityOfPage" in each]  # the others are entries of a list
        if len(works) > 2:
            works = []
    return (works + [each for each in objects if _has_type(each, _PAGE_TYPE)])[:_MAX_MARKED]


def _has_type(node: dict[str, Any], pattern: re.Pattern[str]) -> bool:
    return any(isinstance(name, str) and pattern.search(name) for name in listed(node.get("@type")))
