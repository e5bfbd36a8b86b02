"""Makes `Document.context`: finds the teasers, menus and counters that a page's markup names, and their Markdown.

Finding the main content takes the tree apart. So the page's lines are read first, and are matched to the lines of the
Markdown afterwards, by their text.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import msgspec

from crawlstream.agents.parse import dom
from crawlstream.agents.parse.dom import Element, Text
from crawlstream.agents.parse.request import CONTENT, ReadOptions, ReadRequest
from crawlstream.agents.parse.source import Source
from crawlstream.agents.parse.text import mark_line_breaks, page_text
from crawlstream.agents.parse.tracking.context import MAX_LINES, Context, checksum, markdown_key, text_key

_MAX_ENTRIES = 600  # of each list in a context
_MAX_CANDIDATES = 2000  # each costs a reading of its text
_COUNTER_CHARS = 50
_ASIDE_CHARS = 6000
_MAX_ADVERTS = 6  # among one element's children; more are a list of classified advertisements
_MENU_LINK_SHARE = 0.8

# Noncharacters, which are put into the text of a copy of the tree
_ASIDE = "\ufdd0"
_END_ASIDE = "\ufdd1"
_COUNTER = "\ufdd2"
_END_COUNTER = "\ufdd3"
_MARKED_COUNTER = re.compile(f"{_COUNTER}([^{_COUNTER}{_END_COUNTER}]*){_END_COUNTER}")

# A line that is switched off, such as "In stock", has left the page, and not only its main content.
_UNSEEN = (
    'script, style, template, svg, select, nav, [hidden], [aria-hidden="true"], .hidden, .is-hidden, .hide,'
    ' .d-none, .invisible, [style*="display:none"], [style*="display: none"], [style*="visibility"]'
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Classes that tell of the page's state or subject, or of something whose numbers and links matter
_SAYS_NOTHING = re.compile(
    r"^(?:tag|category|has|no|with|is)-(?!cloud)|pric|plan|tier|stock|download|release|version", re.IGNORECASE
)
# Each matches whole words of one class or id, in lower case and with spaces between them.
_KINDS = {
    "teaser": "related|recommendations|upsells?|cross ?sells?|trending|most (?:read|popular|viewed)|recently viewed"
    "|also (?:like|read|bought|viewed)|(?:popular|recommended|similar|random) (?:posts|articles|stories|products|items)"
    "|^popular$|^recommended$|read next|more stories",
    "advert": "^ads?$|ads? (?:slot|unit|banner|box|container|wrapper|block)|(?:banner|text|inline) ads?"
    "|advert|advertisement|^sponsored$|sponsored (?:links?|content)|qotd|(?:quote|tip|fact|joke) of the day"
    "|(?:random|daily|rotating) (?:quote|tip|fact|testimonial)",
    "menu": "menu|nav|navbar|navigation|breadcrumbs?|tag ?cloud",
    "counter": "views|likes|upvotes|reactions|(?:view|like|comment|share|vote|reply|follower|visitor|hit|online|star)s?"
    " ?(?:count|counter)|online users|users online|countdown|time ?ago|relative time|^clock$|live clock"
    "|(?:current|todays?|server) (?:date|time)|date today",
}
_KIND = re.compile("|".join(rf"(?P<{kind}>\b(?:{names})\b)" for kind, names in _KINDS.items()))
_SHORT_AGE = re.compile(r"\d{1,2} ?(?:[smhdwy]|min|hr|mo|wk|yr)s?")
_PRICE = re.compile(r"[$€£¥₹₽%]|\d[.,]\d\d(?!\d)(?![.,]\d)")


class PageLine(NamedTuple):
    """A line of a page's visible text."""

    key: int
    is_aside: bool
    counters: tuple[str, ...]


def read_page_lines(source: Source, request: ReadRequest) -> list[PageLine]:
    """Empty unless the request needs a context. It does not change the tree."""
    if not (request.options.track and request.options.markdown) or CONTENT in request.failed_parts:
        return []
    body = None if source.tree is None else source.tree.find("body")
    if body is None:
        return []
    body = dom.copy_of(body)
    body.remove(_UNSEEN)
    _insert_marks(body, with_asides=not request.options.content)
    mark_line_breaks(body)
    texts = page_text(body).split("\n")
    if len(texts) > MAX_LINES:
        return []
    lines = []
    open_asides = 0
    for text in texts:
        # Only a line that is wholly inside an aside counts as one.
        is_aside = open_asides > 0 or text.startswith(_ASIDE)
        is_aside = is_aside and not text.partition(_END_ASIDE)[2].strip(f" {_ASIDE}{_END_ASIDE}")
        open_asides += text.count(_ASIDE) - text.count(_END_ASIDE)
        counters = _MARKED_COUNTER.findall(text) if _COUNTER in text else []
        if key := text_key(text):
            lines.append(PageLine(key, is_aside, tuple(counter.strip() for counter in counters)))
    return lines


def make_context(page_lines: list[PageLine], markdown: str, options: ReadOptions) -> bytes:
    if markdown.count("\n") > MAX_LINES:
        return b""
    numbers_of_key = defaultdict(list)
    for number, text in enumerate(markdown.split("\n")):
        if text:
            numbers_of_key[markdown_key(text)].append(number)
    lines_of_key = defaultdict(list)
    for line in page_lines:
        lines_of_key[line.key].append(line)

    asides = []
    counters = []
    left_out = []
    for key, lines in lines_of_key.items():
        numbers = numbers_of_key[key]
        left_out += [key] * (len(lines) - len(numbers))
        if len(lines) != len(numbers) and len(set(lines)) > 1:  # it is not known which of them the Markdown has
            continue
        for number, line in zip(numbers, lines, strict=False):
            if line.is_aside:
                asides.append(number)
            else:
                counters += [(number, counter) for counter in line.counters if counter]
    if options.content:  # what leaves a region that the user chose is a change
        left_out = []
    context = Context(checksum(markdown), asides[:_MAX_ENTRIES], counters[:_MAX_ENTRIES], left_out[:_MAX_ENTRIES])
    return msgspec.msgpack.encode(context)


def _insert_marks(body: Element, *, with_asides: bool) -> None:
    named = []
    for element in body.select("[class], [id], time, aside"):
        if kind := _kind_of(element):
            named.append((element, kind))
    adverts: dict[object, int] = defaultdict(int)
    for element, kind in named:
        adverts[element.parent] += kind == "advert"

    marked: set[Element] = set()
    for element, kind in named[:_MAX_CANDIDATES]:
        if not marked.isdisjoint(element.ancestors):
            continue
        if kind == "counter":
            if _is_counter(element):
                _enclose(element, _COUNTER, _END_COUNTER)
                marked.add(element)
        elif with_asides and adverts[element.parent] <= _MAX_ADVERTS and _is_aside(element, kind):
            _enclose(element, _ASIDE, _END_ASIDE)
            marked.add(element)


def _kind_of(element: Element) -> str | None:
    if element.tag == "time" and _is_short_age(element):
        return "counter"
    kind = _kind_of_names(element.attr("class") or "") or _kind_of_names(element.attr("id") or "")
    if kind is None and element.tag == "aside":
        return "menu"
    return kind


def _is_short_age(time: Element) -> bool:
    """As "3h" is. A duration's `datetime` starts with a P."""
    return (time.attr("datetime") or "")[:4].isdecimal() and bool(_SHORT_AGE.fullmatch(time.text.strip()))


@lru_cache(maxsize=4096)
def _kind_of_names(names: str) -> str | None:
    for name in names[:500].split():
        match = _KIND.search(" ".join(_WORD.findall(name)).lower())
        if match and not _SAYS_NOTHING.search(name):
            return None if re.search("pric|plan|tier", names) else match.lastgroup
    return None


def _is_counter(element: Element) -> bool:
    """A class such as `views-field` is also given to what is no counter."""
    text = " ".join(element.text.split())
    names = f"{element.attr('class')} {element.attr('id')}"
    if len(text) > _COUNTER_CHARS or re.search(r"\bviews[-_](?!count)", names):
        return False
    return any(map(str.isdigit, text)) and not _PRICE.search(text)


def _is_aside(element: Element, kind: str) -> bool:
    if element.select_one("h1, main, pre, table") is not None:
        return False
    chars = len("".join(element.text.split()))
    if not chars or chars > _ASIDE_CHARS:
        return False
    if kind == "advert":
        return True
    links = element.select("a[href]")
    if kind == "teaser":
        return bool(links)
    linked = "".join(link.text for link in links)
    if _PRICE.search(linked) or "download" in element.text.lower():
        return False
    return len("".join(linked.split())) >= chars * _MENU_LINK_SHARE


def _enclose(element: Element, opening: str, closing: str) -> None:
    element.insert(0, Text(opening))
    element.append(Text(closing))
