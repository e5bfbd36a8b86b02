"""The places in which a page speaks of itself: `meta` elements, JSON-LD, marked elements and the lines by its title."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from crawlstream.agents.parse.content.jsonld import read_scripts
from crawlstream.agents.parse.dom import Element, Node, Text, Tree

_MAX_VALUE_CHARS = 4000
_MAX_MARKED = 40
_MAX_ANCESTORS = 40
_MAX_NODES = 150
_PROSE_CHARS = 200
_TITLE_WORDS = 4
_TITLE_SHARE = 0.75

_TAGS = ("meta", "script", "title", "h1", "h2", "article")
_MARKED_AS_AUTHOR = (
    "[class*=author i], [class*=byline i], [itemprop~=author], a[rel~=author], a[href*='/author/'], "
    "a[href*='/authors/']"
)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*+>")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]")
_WORK_TYPE = re.compile(r"(?i)article|posting|blog|report|recipe|howto|^review$|question|episode|creativework")
_PAGE_TYPE = re.compile(r"(?i)page$")
_PRODUCT_TYPE = re.compile("Product")
_MAY_BE_BYLINE = re.compile(r"\d{4}|[Bb][Yy]\b|[Aa](?:uthor|UTHOR)")
_NOT_SHOWN = frozenset({"script", "style", "template", "noscript", "svg", "select", "button", "figcaption"})
_ELSEWHERE_TAGS = frozenset({"nav", "template", "blockquote", "figure", "form"})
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
        self._elements = {tag: tree.find_all(tag) for tag in _TAGS}
        self.objects: list[dict[str, Any]] = read_scripts(self._elements["script"])[0]
        self.subjects = _subjects(self.objects)
        self._tree = tree
        self._meta: dict[str, list[str]] = {}
        for element in self._elements["meta"]:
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
    def named_objects(self) -> dict[str, dict[str, Any]]:
        """The JSON-LD objects that have a name, by their `@id`."""
        return {each["@id"]: each for each in self.objects if "name" in each and isinstance(each.get("@id"), str)}

    @cached_property
    def is_shop_page(self) -> bool:
        """The names and dates that a shop's page shows are those of brands, deliveries and customers' reviews."""
        if any(_has_type(each, _WORK_TYPE) for each in self.subjects):
            return False
        is_product = any(_has_type(each, _PRODUCT_TYPE) for each in self.objects)
        return is_product or any("product" in each for each in self.meta("og:type"))

    @cached_property
    def author_elements(self) -> list[Element]:
        return list(self.marked(_MARKED_AS_AUTHOR))

    @cached_property
    def title(self) -> Element | None:
        """The `h1` that the page's `title` repeats, or else the first with any text, or else such an `h2`."""
        headings = self._headings("h1")
        title = next(iter(self._elements["title"]), None)
        stated = plain_text(title.text if title else "").lower()
        repeated = [(each, text) for each, text in headings if text.lower() in stated]
        if repeated:
            return max(repeated, key=lambda heading: len(heading[1]))[0]
        if headings:
            return headings[0][0]
        return next((each for each, text in self._headings("h2") if _is_reworded(text, stated)), None)

    def _headings(self, tag: str) -> list[tuple[Element, str]]:
        headings = [(each, " ".join(short_lines(each))) for each in self._elements[tag][:5]]
        return [(each, text) for each, text in headings if text]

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
            elif not (_MAY_BE_BYLINE.search(line) and self._is_elsewhere(parent)):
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
        if element.tag in ("article", "aside") and element not in self._own_parts:
            return True
        return bool(_ELSEWHERE_NAME.search(f"{element.attr('class', '')} {element.attr('id', '')}"[:300]))

    @cached_property
    def _own_parts(self) -> set[Element]:
        """The page's own `article`, and the first `aside` in it, where a byline can be. Others hold teasers."""
        article = self.title.closest("article") if self.title else None
        if article is None:
            articles = self._elements["article"][:_MAX_MARKED]
            # Teasers hold no more than a summary.
            long = [each for each in articles if len(list(islice(each.iter_elements("p"), 5))) == 5]
            own = long if len(articles) > 1 else articles
            if not own or any(own[0] not in islice(each.ancestors, _MAX_ANCESTORS) for each in own[1:]):
                return set()
            article = own[0]
        return {article, *islice(article.iter_elements("aside"), 1)}


def _is_reworded(heading: str, title: str) -> bool:
    """Whether most of its words are in the title. A short one may be the name of the site or of a section."""
    words = set(re.findall(r"\w+", heading.lower()))
    shared = words.intersection(re.findall(r"\w+", title))
    return len(shared) >= _TITLE_WORDS and len(shared) >= len(words) * _TITLE_SHARE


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
    if any(_has_type(each, _PRODUCT_TYPE) for each in objects):
        works = [each for each in works if each["@type"] != "Review"]  # a customer's
    if len({plain_text(each.get("headline")) for each in works} - {""}) > 2:
        works = [each for each in works if "mainEntityOfPage" in each]  # the others are entries of a list
        if len(works) > 2:
            works = []
    return (works + [each for each in objects if _has_type(each, _PAGE_TYPE)])[:_MAX_MARKED]


def _has_type(node: dict[str, Any], pattern: re.Pattern[str]) -> bool:
    return any(isinstance(name, str) and pattern.search(name) for name in listed(node.get("@type")))
