"""Reads what a page's tags tell a crawler, in one pass: the title, `meta` directives and links."""

from dataclasses import dataclass, field

from crawlstream.agents.parse.directives import (
    MAX_DIRECTIVES,
    NOFOLLOW,
    NOINDEX,
    is_instant_refresh,
    refresh_target,
    robots_directives,
)
from crawlstream.agents.parse.dom import Element, Tree, is_html_element
from crawlstream.agents.parse.links import (
    MAX_LINKS,
    MAX_REL_CHARS,
    Reference,
    char_limit,
    embeds_page,
    is_hyperlink,
    rel_words,
)

_TAGS = ("a", "area", "title", "link", "meta", "frame", "iframe", "object", "embed")


@dataclass(slots=True)
class PageTags:
    """A page's title, `meta` elements and links as they are written, before `add_links` resolves any URL.

    Where HTML allows only one of a thing, the first counts.
    """

    title: str | None = None
    canonical: str | None = None
    refresh: str | None = None
    tdm_reservation: str | None = None  # 0 or 1
    robots: dict[str, None] = field(default_factory=dict)  # an ordered set of directives
    references: list[Reference] = field(default_factory=list)
    links_cut: bool = False
    refreshes_at_once: bool = False


def read_tags(tree: Tree, token: str, page_bytes: int) -> PageTags:
    """`token` is our lower-case robots token."""
    tags = PageTags()
    references = tags.references
    chars_left = char_limit(page_bytes)
    for element in tree.iter_elements(_TAGS):
        tag = element.tag
        if tag == "a" or tag == "area":
            if chars_left >= 0:
                href = element.attr("href")
                if href is None:
                    href = element.attr("xlink:href")
                if href is not None:
                    rel = element.attr("rel")
                    references.append((href, rel and rel[:MAX_REL_CHARS], element))
                    chars_left -= len(href)
        elif tag == "link":
            _read_link(tags, element)
        elif tag == "meta":
            _read_meta(tags, element, token)
        elif tag != "title":
            _read_embedded_page(tags, element)
        elif tags.title is None and is_html_element(element):
            tags.title = element.text
    # The parser copies a link that is left open into each later block, so there can be more links than tags.
    max_links = min(MAX_LINKS, 1000 + page_bytes // len("<a href=x>"))
    tags.links_cut = chars_left < 0 or len(references) > max_links
    del references[max_links:]
    return tags


def _read_link(tags: PageTags, link: Element) -> None:
    href = link.attr("href")
    if not href:
        return
    rel = link.attr("rel")
    words = rel_words(rel)
    if "canonical" in words and tags.canonical is None:
        tags.canonical = href
    if is_hyperlink(words, link.attr("type")):
        tags.references.append((href, rel, None))


def _read_meta(tags: PageTags, meta: Element, token: str) -> None:
    name = (meta.attr("name") or "").strip().lower()
    if name == "tdm-reservation":
        value = (meta.attr("content") or "").strip()
        if value in ("0", "1") and tags.tdm_reservation != "1":
            tags.tdm_reservation = value
    elif name and name in ("robots", token):
        for directive in robots_directives(meta.attr("content") or ""):
            if len(tags.robots) <= MAX_DIRECTIVES or directive in NOFOLLOW | NOINDEX:
                tags.robots[directive] = None
    pragma = meta.attr("http-equiv")
    if pragma and tags.refresh is None and pragma.lower() == "refresh":
        content = meta.attr("content") or ""
        tags.refresh = refresh_target(content)
        # In `noscript` it leads to a page about scripts, and the site has not moved.
        tags.refreshes_at_once = is_instant_refresh(content) and meta.closest("noscript") is None


def _read_embedded_page(tags: PageTags, element: Element) -> None:
    tag = element.tag
    href = element.attr("data" if tag == "object" else "src")
    if not href or (tag == "iframe" and "srcdoc" in element.attrs):
        return
    if tag in ("frame", "iframe") or embeds_page(href, element.attr("type")):
        tags.references.append((href, None, None))
