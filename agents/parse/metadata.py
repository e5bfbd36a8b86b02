"""Reads everything but the text from a page's tree, in one pass: the title, base, `meta` elements and links."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.charsets import meta_encoding
from crawlstream.agents.parse.directives import MAX_DIRECTIVES, NOFOLLOW, refresh_target, robots_directives
from crawlstream.agents.parse.lexbor import tag_ids
from crawlstream.agents.parse.links import (
    MAX_LINKS,
    MAX_REL_CHARS,
    Reference,
    char_limit,
    embeds_page,
    is_hyperlink,
    rel_words,
)

_ANCHORS = tag_ids("a area")
(_TITLE,) = tag_ids("title")
_OTHERS = tag_ids("link meta base frame iframe object embed")
METADATA_TAGS = _ANCHORS | _OTHERS | {_TITLE}
_FOREIGN = tag_ids("svg math")
_TITLES_TRIED = 16  # each costs a walk up the tree, to tell an SVG's title from the page's


@dataclass(slots=True)
class Metadata:
    """A page's title, `meta` elements and links as they are written, before `read_document` resolves any URL.

    Where HTML allows only one of a thing, the first counts.
    """

    title: str | None = None
    base: str | None = None
    canonical: str | None = None
    refresh: str | None = None
    encoding: str | None = None
    robots: dict[str, None] = field(default_factory=dict)  # an ordered set of directives
    references: list[Reference] = field(default_factory=list)
    links_cut: bool = False


def read_metadata(elements: list[LexborNode], token: str, page_bytes: int) -> Metadata:
    """`elements` are those with one of OUTLINE_TAGS, in the order of the page."""
    metadata = Metadata()
    references = metadata.references
    titles = []
    chars_left = char_limit(page_bytes)
    # The parser copies a link that is left open into each later block, so there can be more links than tags.
    max_links = min(MAX_LINKS, 1000 + page_bytes // len("<a href=x>"))
    for node in elements:
        tag = node.tag_id
        if tag in _ANCHORS:
            if chars_left >= 0:
                attributes = node.attributes
                href = attributes.get("href", attributes.get("xlink:href")) or ""
                if href or "href" in attributes:
                    rel = attributes.get("rel")
                    references.append((href, rel and rel[:MAX_REL_CHARS], node))
                    chars_left -= len(href)
        elif tag == _TITLE:
            titles.append(node)
        else:
            read_element(metadata, node.tag, node.attributes, token)
        if len(references) > max_links:
            references.pop()
            chars_left = -1
    metadata.links_cut = chars_left < 0
    metadata.title = next((node.text_lexbor() for node in titles[:_TITLES_TRIED] if not _in_svg_or_math(node)), None)
    return metadata


def read_element(metadata: Metadata, tag: str | None, attributes: Mapping[str, str | None], token: str) -> None:
    """Adds what one element says by its attributes alone."""
    if tag == "link":
        if href := attributes.get("href"):
            read_link(metadata, href, attributes.get("rel"), attributes.get("type"))
    elif tag == "meta":
        _read_meta(metadata, attributes, token)
    elif tag in ("a", "area"):
        if "href" in attributes:
            metadata.references.append((attributes["href"] or "", attributes.get("rel"), None))
    elif tag == "base":
        if metadata.base is None and "href" in attributes:
            metadata.base = attributes["href"] or ""
    elif href := attributes.get("data" if tag == "object" else "src"):
        if tag == "iframe" and "srcdoc" in attributes:
            return
        if tag in ("frame", "iframe") or embeds_page(href, attributes):
            metadata.references.append((href, None, None))


def read_link(metadata: Metadata, href: str, rel: str | None, media_type: str | None) -> None:
    words = rel_words(rel)
    if "canonical" in words and metadata.canonical is None:
        metadata.canonical = href
    if is_hyperlink(words, media_type):
        metadata.references.append((href, rel, None))


def _read_meta(metadata: Metadata, attributes: Mapping[str, str | None], token: str) -> None:
    content = attributes.get("content") or ""
    if (name := attributes.get("name")) and name.strip().lower() in ("robots", token):
        for directive in robots_directives(content):
            if len(metadata.robots) <= MAX_DIRECTIVES or directive in NOFOLLOW:
                metadata.robots[directive] = None
    pragma = attributes.get("http-equiv")
    if metadata.encoding is None and (pragma or "charset" in attributes):
        metadata.encoding = meta_encoding(attributes)
    if pragma and metadata.refresh is None and pragma.lower() == "refresh":
        metadata.refresh = refresh_target(content)


def _in_svg_or_math(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.tag_id not in _FOREIGN:
        parent = parent.parent
    return parent is not None
