"""Which elements lead to another document, and the URLs that they lead to."""

import re
from collections.abc import Mapping
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse.resolver import Resolver
from crawlstream.agents.parse.text import MAX_LINK_TEXT_CHARS, link_text

MAX_LINKS = 100_000
MAX_LINK_CHARS = 16 << 20
MAX_REL_CHARS = 256

_CHARS, _CHARS_PER_BYTE = 1 << 20, 16
_BLANKS = "".join(map(chr, range(0x21)))

# The `link` types that are hyperlinks to a page, as opposed to resources of this one.
_HYPERLINKS = frozenset(
    """alternate amphtml appendix archives author canonical chapter contents copyright feed first glossary help home
    index last license next prev previous privacy-policy search section start subsection terms-of-service toc top up
    """.split()  # noqa: SIM905
)
_PAGE_TYPES = frozenset({"text/html", "application/xhtml+xml"})
_LINK_TYPES = _PAGE_TYPES | {"", "application/rss+xml", "application/atom+xml"}
_PAGE_NAME = re.compile(r"[^?#]*\.[sx]?html?(?:[?#]|$)", re.IGNORECASE)

# An href as written, the `rel` as written, and the element if it has text.
Reference = tuple[str, str | None, LexborNode | None]


@lru_cache(maxsize=512)
def _rel(value: str) -> tuple[str | None, frozenset[str]]:
    words = value.lower().replace(",", " ").split()
    return " ".join(words) or None, frozenset(words)


def rel_words(rel: str | None) -> frozenset[str]:
    return _rel(rel[:MAX_REL_CHARS])[1] if rel else frozenset()


def is_hyperlink(words: frozenset[str], media_type: str | None) -> bool:
    """Whether a `link` element or header leads to a page or a feed."""
    return not _HYPERLINKS.isdisjoint(words) and "stylesheet" not in words and _essence(media_type) in _LINK_TYPES


def embeds_page(href: str, attributes: Mapping[str, str | None]) -> bool:
    """Whether an `object` or `embed` holds a page, and not a picture or a plug-in's data."""
    essence = _essence(attributes.get("type"))
    return essence in _PAGE_TYPES if essence else bool(_PAGE_NAME.match(href))


def _essence(media_type: str | None) -> str:
    return media_type.partition(";")[0].strip().lower() if media_type else ""


def char_limit(page_bytes: int) -> int:
    """How many characters of links a page may give. A long base, or a link left open, is repeated many times."""
    return min(_CHARS + _CHARS_PER_BYTE * page_bytes, MAX_LINK_CHARS)


def resolve_links(
    references: list[Reference], url: str, base: str, encoding: str, *, describe: bool, room: int
) -> tuple[list[str], list[dict[str, str | None]], list[str]]:
    """The URLs to follow, the distinct links if `describe`, and the names of what was cut."""
    truncated = []
    if len(references) * len(base) > room:  # resolving reads the whole base, even if the result is short
        references = references[: room // len(base)]
        truncated.append("links")
    resolver = Resolver(base, encoding)
    known, resolve = resolver.known.get, resolver.resolve
    texts = [link_text(node) if node else "" for _, _, node in reversed(references)] if describe else []
    follow: dict[str, None] = {}
    links: dict[tuple[str, str | None, str | None], None] = {}
    for href, rel, _ in references:
        text = texts.pop() if describe else ""
        if "#" in href:
            href = href[: href.index("#")]
            if href and href[-1] <= " ":  # blanks before a fragment are part of the URL, unless they are all of it
                href = href + "#" if href.strip(_BLANKS) else ""
        if not href and base == url:
            continue
        target = known(href) or resolve(href)
        room -= len(target) + len(text)
        if room < 0:
            truncated.append("links")
            break
        if not target:
            continue
        words = None
        if rel:
            rel, words = _rel(rel[:MAX_REL_CHARS])
        if not (words and "nofollow" in words):
            follow[target] = None
        if describe:
            if len(text) > MAX_LINK_TEXT_CHARS:
                text = text[:MAX_LINK_TEXT_CHARS]
                truncated.append("link_text")
            links[target, text or None, rel or None] = None
    follow.pop(url, None)
    return list(follow), [{"url": target, "text": text, "rel": rel} for target, text, rel in links], truncated
