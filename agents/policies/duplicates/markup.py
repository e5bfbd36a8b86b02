"""Reads what tells pages apart besides their text: headings, links and boilerplate.

It searches the HTML source, because the parsed tree has been freed by the time that a page is fingerprinted.
"""

import re
from itertools import islice

from crawlstream.agents.parse.source import Source, cheap_start
from crawlstream.agents.parse.text import mark_line_breaks, page_text

_MAX_ATTRIBUTES = 1 << 17

_HEADING = re.compile(rb"<[hH][12](?=[\s>])")
_END_OF_HEADING = re.compile(rb"</[hH][12]")
_MAX_HEADING_BYTES = 1024
_TAG = re.compile(rb"<[^<>]*+>")
_HREF_OR_SRC = re.compile(rb"""=(?<=href=|.src=|ref =|src =)\s*+("[^"]*+|'[^']*+|[^\s>]*+)""", re.I | re.S)
# Session ids, CSRF tokens and cache busters, such as ?sid=4f9a1c or ;jsessionid=4f9a1c. The group is the value.
_SESSION_PARAMETER = re.compile(
    rb"[?&;](?:amp;)?(?=\w{1,20}+=[^&;#/\0]{6})"
    rb"(?:\w{0,8}sess(?:ion)?(?:_?id)?|sid|oscsid|zenid|\w{0,4}(?:csrf|nonce)\w{0,8}|_|cb|ts|rnd"
    rb"|s(?==[0-9a-f]{32}))=([^&;#/\0]{6,}+)",
    re.I,
)
_MAX_SESSION_IDS = 3
_MAX_SESSION_SEARCH_BYTES = 1 << 18
# The group is the slash of a closing tag. The lookahead only makes the search faster.
_BOILERPLATE_TAG = re.compile(rb"<(/?+)(?=[nhfa][aeos])(?:nav|header|footer|aside|noscript)(?=[\s>])", re.I)
_MAX_BOILERPLATE_TAGS = 256
_SCRIPT = re.compile(rb"<script", re.I)


def heading_words(html: bytes) -> list[bytes]:
    """The words of the first two `h1` or `h2` headings. Two are read, because one may be the site's name."""
    words = []
    for tag in islice(_HEADING.finditer(html), 2):
        source = html[tag.start() : tag.end() + _MAX_HEADING_BYTES]
        heading = _END_OF_HEADING.split(source, 1)[0]
        words += _TAG.sub(b" ", heading).split()
    return words


def link_targets(html: bytes) -> list[bytes] | None:
    """Each `href` and `src`, with its opening quote and without session ids. None if there are too many.

    They are not resolved, so that a copy of the page in another folder has the same ones.
    """
    if len(html) > _MAX_ATTRIBUTES and html.count(b"=") > _MAX_ATTRIBUTES:
        return None
    targets: list[bytes] = _HREF_OR_SRC.findall(html)
    joined = b"\0".join(targets)  # one search of them all is faster than one of each
    if len(joined) > _MAX_SESSION_SEARCH_BYTES or b"=" not in joined:
        return targets
    session_ids = set(_SESSION_PARAMETER.findall(joined))
    # A parameter with many values on one page selects content, whatever its name.
    if not session_ids or len(session_ids) > _MAX_SESSION_IDS:
        return targets
    return _SESSION_PARAMETER.sub(b"", joined).split(b"\0", len(targets))


def is_external(target: bytes, domain: str) -> bool:
    """Whether one of the `link_targets` leads to another domain."""
    scheme, slashes, rest = target.lstrip(b"\"'").lower().partition(b"//")
    if not slashes or scheme not in (b"", b"http:", b"https:"):
        return False
    host = rest.partition(b"/")[0]
    return domain.encode() not in host


def has_script(html: bytes) -> bool:
    return bool(_SCRIPT.search(html))


def boilerplate_html(html: bytes) -> bytes:
    """The elements, such as `nav` and `footer`, that are marked as not being content.

    The result is cut to a size that may be parsed on the event loop.
    """
    elements = []
    depth = 0
    start = 0
    for tag in islice(_BOILERPLATE_TAG.finditer(html), _MAX_BOILERPLATE_TAGS):
        is_closing = tag[1]
        if not is_closing:
            if depth == 0:
                start = tag.start()
            depth += 1
        elif depth > 0:
            depth -= 1
            if depth == 0:
                elements.append(html[start : tag.end()] + b">")
    return cheap_start(b"<hr>".join(elements))


def read_text(html: bytes, encoding: str | None) -> str | None:
    """Parses a part of a page only for its text."""
    tree = Source("http://page.invalid/", {}, html, media_type=("text/html", encoding)).tree
    if tree is None:
        return None
    mark_line_breaks(tree)
    return page_text(tree)
