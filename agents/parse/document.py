"""Reads one response as a browser would: its type, encoding, title, text, directives and links."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from selectolax.lexbor import LexborNode

from crawlstream.agents.parse import charsets, mime
from crawlstream.agents.parse.decoders import bom_encoding, decode, to_utf8
from crawlstream.agents.parse.directives import (
    MAX_DIRECTIVES,
    NOFOLLOW,
    header_directives,
    header_links,
    header_url,
    refresh_target,
)
from crawlstream.agents.parse.links import Anchor, Reference, char_limit, is_hyperlink, rel_words, resolve_links
from crawlstream.agents.parse.metadata import METADATA_TAGS, Metadata, read_metadata
from crawlstream.agents.parse.resolver import absolute
from crawlstream.agents.parse.scan import scan_metadata
from crawlstream.agents.parse.text import (
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    mark_line_breaks,
    page_text,
    remove_nodes,
    title_text,
)
from crawlstream.agents.parse.tree import parse_html
from crawlstream.schemas.urls import MAX_URL_LENGTH

log = logging.getLogger(__name__)

# A body up to this size is cheap enough to read on the event loop, whatever it holds.
INLINE_BYTES = 64 << 10
MAX_HTML_BYTES = 32 << 20

_XHTML_ROOT = re.compile(rb"(?s)(?:[^<]++|<!--.*?-->|<[?!][^>]*+>)*+<html\s[^>]*http://www\.w3\.org/1999/xhtml")
_PLAIN_TEXT_TYPES = frozenset({"text/plain", "text/markdown"})
# An HTML parser would take the rest of an XHTML page for the content of these.
_SELF_CLOSED = re.compile(rb"<(script|style|title|textarea|iframe|template|a)(\s[^<>]{0,4096}+(?<=/)|/)>")


@dataclass(slots=True)
class Document:
    """A parsed response, as `read_document` returns it. `Extractor.apply` then adds what the job's rules find."""

    body: bytes = field(repr=False)
    content_type: str | None = None
    encoding: str | None = None
    title: str | None = None
    text: str | None = None
    canonical: str | None = None
    robots: list[str] = field(default_factory=list)  # directives such as noindex
    follow: list[str] = field(default_factory=list)  # the canonical URLs that a crawler may follow
    links: list[dict[str, str | None]] = field(default_factory=list)  # for the record; only with `want_link_text`
    anchors: list[Anchor] = field(default_factory=list)  # only with `want_anchors`
    truncated: list[str] = field(default_factory=list)  # the names of the fields that a limit cut
    errors: list[str] = field(default_factory=list)
    markdown: str | None = None
    chunks: list[dict[str, Any]] | None = None
    language: str | None = None
    author: str | None = None
    description: str | None = None
    published_at: str | None = None
    obstacle: str | None = None
    fields: dict[str, Any] | None = None
    items_digest: bytes = field(default=b"", repr=False)  # for the trap rules, if an extraction rule found URLs

    @property
    def utf8(self) -> str | None:
        """The body exactly, with its BOM, if it is valid UTF-8. Each use decodes it again."""
        try:
            return self.body.decode()
        except UnicodeDecodeError:
            return None


def read_document(
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    *,
    token: str,
    want_text: bool,
    want_link_text: bool,
    want_anchors: bool = False,
    cut: bool = False,
) -> Document:
    """Reads any response, from any thread, and never raises: what goes wrong is in `errors`.

    `url` is canonical. `headers` has lower-case names and Latin-1 values, repeated ones joined with a newline. `token`
    is our lower-case robots token. `cut` says that the body stops short, maybe inside a character.
    """
    document = Document(body)
    try:
        if "x-robots-tag" in headers:
            document.robots = header_directives(headers["x-robots-tag"], token)
        document.content_type, declared = mime.media_type(headers, body)
        want_tree = want_text or want_link_text or want_anchors
        metadata = _read_body(document, url, bom_encoding(body) or declared, token, want_text, want_tree, cut)
        _read_links(document, url, headers, metadata, want_link_text, want_anchors)
        if metadata.robots or document.robots:
            _apply_directives(document, metadata)
    except Exception as error:  # one page must not stop a worker
        log.exception("The page at %s could not be read", url)
        document.errors.append(f"the page could not be read: {type(error).__name__}")
    if document.truncated:
        document.truncated = list(dict.fromkeys(document.truncated))
    return document


def _read_body(
    document: Document, url: str, encoding: str | None, token: str, want_text: bool, want_tree: bool, cut: bool
) -> Metadata:
    """Sets the document's encoding, title and text. `encoding` is that of the BOM or the header, if there is one."""
    body = document.body
    essence = document.content_type
    if not body or essence is None or not mime.is_text(essence):
        return Metadata()
    tentative = encoding is None and essence == "text/html"
    encoding = encoding or _sniff_encoding(body, essence, url, cut)
    document.encoding = encoding
    if essence != "text/html" and not is_xhtml(essence, body):
        if want_text and essence in _PLAIN_TEXT_TYPES:
            _set_text(document, _plain_text(body, encoding, cut))
        return Metadata()

    root, problem, metadata = _parse(body, essence, encoding, token, cut, want_tree)
    if tentative and metadata.encoding not in (None, encoding) and not encoding.startswith("utf-16"):
        # A browser starts again when it meets a declaration that the prescan missed.
        document.encoding = metadata.encoding
        if not body.isascii() or not {encoding, metadata.encoding}.isdisjoint(("iso-2022-jp", "replacement")):
            del root, metadata
            root, problem, metadata = _parse(body, essence, document.encoding or encoding, token, cut, want_tree)
    if problem:
        document.errors.append(f"the page was read only in part: {problem}")
        document.truncated += ("text", "links") if want_text else ("links",)
    if metadata.title is not None:
        title = title_text(metadata.title)
        document.title = title[:MAX_TITLE_CHARS] or None
        if len(title) > MAX_TITLE_CHARS:
            document.truncated.append("title")
    if want_text and root is not None:
        _set_text(document, page_text(root))
    return metadata


def is_xhtml(essence: str, body: bytes) -> bool:
    if essence in ("text/xml", "application/xml"):
        return bool(_XHTML_ROOT.match(body, 0, 4096))
    return essence == "application/xhtml+xml"


def _sniff_encoding(body: bytes, essence: str, url: str, cut: bool) -> str:
    if essence == "text/html":
        return charsets.prescan(body) or charsets.detect(body, url, cut=cut)
    if mime.is_xml(essence):
        return charsets.xml_encoding(body) or "utf-8"
    return "utf-8" if mime.is_json(essence) else charsets.detect(body, url, cut=cut)


def html_source(body: bytes, essence: str, encoding: str, cut: bool) -> tuple[bytes, bool]:
    """The body as UTF-8 for the HTML parser, and whether that is all of it."""
    html, is_complete = to_utf8(body, encoding, MAX_HTML_BYTES, cut=cut)
    if essence != "text/html":
        html = _SELF_CLOSED.sub(rb"<\1\2></\1>", html)
    return html, is_complete


def _parse(
    body: bytes, essence: str, encoding: str, token: str, cut: bool, want_tree: bool
) -> tuple[LexborNode | None, str | None, Metadata]:
    """The tree if one was built, the limit that cut the page if one did, and the page's metadata."""
    html, is_complete = html_source(body, essence, encoding, cut)
    if not want_tree and (metadata := scan_metadata(html, token)):
        return None, None, metadata
    root, problem = parse_html(html)
    if problem is None and not is_complete:
        problem = f"it is longer than {MAX_HTML_BYTES >> 20} MiB"
    elements, hidden = mark_line_breaks(root, METADATA_TAGS)
    metadata = read_metadata(elements, token, len(body))
    remove_nodes(hidden)
    return root, problem, metadata


def _plain_text(body: bytes, encoding: str, cut: bool) -> str:
    pieces = []
    size = 0
    for piece in decode(body, encoding, cut=cut):
        pieces.append(piece)
        size += len(piece)
        if size > 2 * MAX_TEXT_CHARS:  # enough even if all of it is CR LF
            break
    return "".join(pieces).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _set_text(document: Document, text: str) -> None:
    document.text = text[:MAX_TEXT_CHARS]
    if len(text) > MAX_TEXT_CHARS:
        document.truncated.append("text")


def _read_links(
    document: Document, url: str, headers: Mapping[str, str], metadata: Metadata, describe: bool, want_anchors: bool
) -> None:
    encoding = document.encoding or "utf-8"
    base = url if metadata.base is None else absolute(metadata.base, url, encoding) or url
    references = metadata.references
    refresh = metadata.refresh
    if metadata.canonical:
        document.canonical = absolute(metadata.canonical, base, encoding)
    if "refresh" in headers:
        target = refresh_target(header_url(headers["refresh"].partition("\n")[0]))
        if target is not None:
            refresh = absolute(target, url)
    if refresh:
        references.insert(0, (refresh, "refresh", None))
    if "link" in headers:
        references[:0] = _header_references(document, url, headers["link"])
    if document.canonical and len(document.canonical) > MAX_URL_LENGTH:
        document.canonical = None
        document.truncated.append("canonical")

    if references:
        max_chars = char_limit(len(document.body))
        resolved = resolve_links(
            references, url, base, encoding, describe=describe, want_anchors=want_anchors, max_chars=max_chars
        )
        document.follow = resolved.follow
        document.links = resolved.links
        document.anchors = resolved.anchors
        document.truncated += resolved.truncated
    if metadata.links_cut:
        document.truncated.append("links")


def _apply_directives(document: Document, metadata: Metadata) -> None:
    """Adds the page's robots directives to those of its header, and obeys `nofollow`."""
    robots = list(dict.fromkeys((*document.robots, *metadata.robots)))
    if not NOFOLLOW.isdisjoint(robots):
        document.follow = []
    document.robots = robots[:MAX_DIRECTIVES]
    if len(robots) > MAX_DIRECTIVES:
        document.truncated.append("robots")


def _header_references(document: Document, url: str, header: str) -> list[Reference]:
    """The `Link` header is about the response, so neither the page's base nor its encoding applies."""
    references: list[Reference] = []
    for href, parameters in header_links(header):
        words = rel_words(parameters.get("rel"))
        if is_hyperlink(words, parameters.get("type")) and (target := absolute(href, url)):
            references.append((target, parameters["rel"], None))
            if "canonical" in words and document.canonical is None:
                document.canonical = target
    return references
