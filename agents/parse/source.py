"""A response's body, decoded and parsed once for all that read it."""

import re
from collections.abc import Mapping
from functools import cached_property

from crawlstream.agents.parse import charsets, dom, mime
from crawlstream.agents.parse.dom import Tree
from crawlstream.agents.parse.resolver import absolute
from crawlstream.schemas.urls import route_of

# HTML within both limits is cheap enough to read on the event loop, whatever it holds.
INLINE_BYTES = 64 << 10
INLINE_TAGS = 3000
MAX_HTML_BYTES = 32 << 20

_PLAIN_TEXT_TYPES = frozenset({"text/plain", "text/markdown"})
_XHTML_ROOT = re.compile(rb"(?s)(?:[^<]++|<!--.*?-->|<[?!][^>]*+>)*+<html\s[^>]*http://www\.w3\.org/1999/xhtml")
# An HTML parser would take the rest of an XHTML page for the content of these.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|template|a)(\s[^<>]{0,4096}+(?<=/)|/)>")


def is_html(content_type: str | None, body: bytes) -> bool:
    """Whether it is HTML or XHTML, which may be sent as plain XML."""
    if content_type in ("text/xml", "application/xml"):
        return bool(_XHTML_ROOT.match(body, 0, 4096))
    return content_type in ("text/html", "application/xhtml+xml")


def is_cheap_to_parse(html: bytes) -> bool:
    """HTML's tree construction is quadratic in several ways, so only the number of tags bounds its cost."""
    return len(html) <= INLINE_TAGS or (len(html) <= INLINE_BYTES and html.count(b"<") <= INLINE_TAGS)


def cheap_start(html: bytes) -> bytes:
    """As much of a page as `is_cheap_to_parse`."""
    return b"<".join(html[:INLINE_BYTES].split(b"<")[: INLINE_TAGS + 1])


class Source:
    """One response. `tree` is set if it is HTML, and `problem` if only its start was parsed.

    `url` is canonical. `headers` has lower-case names and Latin-1 values, repeated ones joined with a newline. `cut`
    says that the body stops short, maybe inside a character. `media_type` is the type and encoding, if they are
    known already. `only_start` is the reason to parse no more than `cheap_start`, if there is one.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        *,
        cut: bool = False,
        media_type: tuple[str | None, str | None] | None = None,
        only_start: str | None = None,
        hash_routes: bool = False,
    ) -> None:
        self.url = url
        self.headers = headers
        self.body = body
        self.cut = cut
        self.hash_routes = hash_routes  # whether its links keep theirs
        self.problem: str | None = None
        self.encoding: str | None = None
        self.tree: Tree | None = None
        self.base = url  # what the page's links are relative to
        self.content_type, declared = media_type or mime.media_type(headers, body)
        self.is_plain_text = self.content_type in _PLAIN_TEXT_TYPES
        if not body or self.content_type is None or not mime.is_text(self.content_type):
            return
        self.encoding = charsets.bom_encoding(body) or declared or self._undeclared_encoding(self.content_type)
        if is_html(self.content_type, body):
            self.tree = self._parse(only_start)
            self.inert_templates = dom.InertTemplates(self.tree)
            self.base = self._find_base(self.tree)

    @cached_property
    def text(self) -> str:
        """The whole body, decoded."""
        return charsets.decode(self.body, self.encoding or "utf-8", cut=self.cut)

    def absolute(self, href: str) -> str | None:
        """The canonical URL of a link on this page, or None if it is not an http(s) URL."""
        encoding = None if self.tree is None else self.encoding
        url = absolute(href, self.base, encoding or "utf-8")
        return url + route_of(href) if url and self.hash_routes else url

    def _find_base(self, tree: Tree) -> str:
        for base in tree.find_all("base"):
            href = base.attr("href")
            if href is not None and dom.is_html_element(base):
                return self.absolute(href) or self.url
        return self.url

    def _undeclared_encoding(self, content_type: str) -> str | None:
        if content_type == "text/html":
            return charsets.xml_encoding_of_html(self.body)  # otherwise the parser finds it
        if mime.is_xml(content_type):
            return charsets.xml_encoding(self.body) or "utf-8"
        return "utf-8" if mime.is_json(content_type) else charsets.text_encoding(self.body)

    def _parse(self, only_start: str | None) -> Tree:
        html = cheap_start(self.body) if only_start else self.body[:MAX_HTML_BYTES]
        if len(html) < len(self.body):
            self.problem = only_start or f"it is longer than {MAX_HTML_BYTES >> 20} MiB"
        is_cut = self.cut or self.problem is not None
        if self.encoding is None:
            tree, self.encoding = dom.parse_undeclared(charsets.without_half_character(html) if is_cut else html)
            return tree
        text = charsets.decode(html, self.encoding, cut=is_cut)
        if self.content_type != "text/html":
            text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
        return dom.parse_html(text)
