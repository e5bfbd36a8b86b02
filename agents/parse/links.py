"""Decides which elements link to another page, and resolves a page's links to canonical URLs."""

import re
from functools import lru_cache
from typing import NamedTuple

from crawlstream.agents.parse.dom import Element
from crawlstream.agents.parse.resolver import Resolver, without_fragment
from crawlstream.agents.parse.text import MAX_LINK_TEXT_CHARS, link_text
from crawlstream.schemas.urls import route_of

MAX_LINKS = 100_000
MAX_LINK_CHARS = 16 << 20
MAX_REL_CHARS = 256

_BASE_CHARS = 1 << 20
_CHARS_PER_BYTE = 16

# The `link` types that are hyperlinks to a page, as opposed to resources of this one.
_HYPERLINKS = frozenset(
    """alternate amphtml appendix archives author canonical chapter contents copyright feed first glossary help home
    index last license next prev previous privacy-policy search section start subsection terms-of-service toc top up
    """.split()  # noqa: SIM905
)
_PAGE_TYPES = frozenset({"text/html", "application/xhtml+xml"})
_LINK_TYPES = _PAGE_TYPES | {"", "application/rss+xml", "application/atom+xml", "application/feed+json"}
_PAGE_NAME = re.compile(r"[^?#]*\.[sx]?html?(?:[?#]|$)", re.IGNORECASE)
_CONFIRM_ATTRIBUTES = frozenset({"data-confirm", "data-turbo-confirm", "hx-confirm"})
_MAX_METHOD_CHARS = 16

# An href as written, the `rel` as written, and the element if it has text. That may be just the text.
Reference = tuple[str, str | None, Element | str | None]
# An `a` or `area` element: its canonical URL, its text, and the method that its attributes ask for, if not GET.
Anchor = tuple[str, str | None, str | None]


class ResolvedLinks(NamedTuple):
    """What `resolve_links` found. Each part goes to the field of `Document` with the same name."""

    follow: list[str]
    links: list[dict[str, str | None]]
    anchors: list[Anchor]
    truncated: list[str]
    nofollow: list[str]


@lru_cache(maxsize=512)
def _parse_rel(value: str) -> tuple[str | None, frozenset[str]]:
    """A `rel` attribute in its normal spelling, and as a set of words."""
    words = value.lower().replace(",", " ").split()
    return " ".join(words) or None, frozenset(words)


def rel_words(rel: str | None) -> frozenset[str]:
    return _parse_rel(rel[:MAX_REL_CHARS])[1] if rel else frozenset()


def is_hyperlink(words: frozenset[str], media_type: str | None) -> bool:
    """Whether a `link` element or header leads to a page or a feed."""
    return not _HYPERLINKS.isdisjoint(words) and "stylesheet" not in words and _essence(media_type) in _LINK_TYPES


def embeds_page(href: str, media_type: str | None) -> bool:
    """Whether an `object` or `embed` holds a page, and not a picture or a plug-in's data."""
    essence = _essence(media_type)
    return essence in _PAGE_TYPES if essence else bool(_PAGE_NAME.match(href))


def _essence(media_type: str | None) -> str:
    return media_type.partition(";")[0].strip().lower() if media_type else ""


def char_limit(page_bytes: int) -> int:
    """How many characters of links a page may give. A long base, or a link left open, is repeated many times."""
    return min(_BASE_CHARS + _CHARS_PER_BYTE * page_bytes, MAX_LINK_CHARS)


def resolve_links(
    references: list[Reference],
    url: str,
    base: str,
    encoding: str,
    *,
    describe: bool,
    want_anchors: bool,
    max_chars: int,
    hash_routes: bool = False,
) -> ResolvedLinks:
    """Makes the references of the page at `url` absolute, until their URLs and texts add up to `max_chars`."""
    truncated = []
    if len(references) * len(base) > max_chars:  # resolving reads the whole base, even if the result is short
        references = references[: max_chars // len(base)]
        truncated.append("links")
    resolver = Resolver(base, encoding)
    cached = resolver.known.get
    resolve = resolver.resolve
    want_texts = describe or want_anchors
    # Both lists are in reverse, because `link_text` must read nested links from the inside out.
    nodes = [node for _, _, node in reversed(references)] if want_texts else []
    methods = [_method(node) if isinstance(node, Element) else None for node in nodes] if want_anchors else []
    texts = [link_text(node) if isinstance(node, Element) else node or "" for node in nodes]
    follow: dict[str, None] = {}
    nofollow: dict[str, None] = {}
    links: dict[tuple[str, str | None, str | None], None] = {}
    anchors: dict[Anchor, None] = {}
    chars_left = max_chars
    for href, rel, node in references:
        text = texts.pop() if want_texts else ""
        method = methods.pop() if want_anchors else None
        route = ""
        if "#" in href:
            route = route_of(href) if hash_routes else ""
            href = without_fragment(href)
        if not href and base == url and not route:
            continue
        target = cached(href) or resolve(href)
        if route and target:
            target += route
        chars_left -= len(target) + len(text) if describe else len(target)
        if chars_left < 0:
            truncated.append("links")
            break
        if not target:
            continue
        words = None
        if rel:
            rel, words = _parse_rel(rel[:MAX_REL_CHARS])
        if words and "nofollow" in words:
            nofollow[target] = None
        else:
            follow[target] = None
        if want_anchors and node is not None:
            anchors[target, text[:MAX_LINK_TEXT_CHARS] or None, method] = None
        if describe:
            if len(text) > MAX_LINK_TEXT_CHARS:
                text = text[:MAX_LINK_TEXT_CHARS]
                truncated.append("link_text")
            links[target, text or None, rel or None] = None
    follow.pop(url, None)
    described = [{"url": target, "text": text, "rel": rel} for target, text, rel in links]
    only_nofollow = [target for target in nofollow if target not in follow and target != url]
    return ResolvedLinks(list(follow), described, list(anchors), truncated, only_nofollow)


def _method(node: Element) -> str | None:
    """The HTTP method that Rails, Turbo or htmx would send for a click, or "confirm" if they would only ask first."""
    attributes = node.attrs
    if len(attributes) == 1:
        return None
    for name in ("data-method", "data-turbo-method"):
        method = (node.attr(name) or "").strip().lower()
        if method not in ("", "get"):
            return method[:_MAX_METHOD_CHARS]
    for method in ("delete", "post", "put", "patch"):
        if f"hx-{method}" in attributes or f"data-hx-{method}" in attributes:
            return method
    if any(name in attributes for name in _CONFIRM_ATTRIBUTES) or "confirm(" in (node.attr("onclick") or ""):
        return "confirm"
    return None
