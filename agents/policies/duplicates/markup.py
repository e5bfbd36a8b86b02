"""What tells pages apart besides their text. It is read from the source, as the tree is gone by now."""

import re
from itertools import islice

from crawlstream.agents.parse.document import INLINE_BYTES, Document, read_document

MAX_ATTRIBUTES = 1 << 17

_HEADING = re.compile(rb"<[hH][12](?=[\s>])")
_END_OF_HEADING = re.compile(rb"</[hH][12]")
_HEADING_BYTES = 1024
_TAG = re.compile(rb"<[^<>]*+>")
_REFERENCE = re.compile(rb"""=(?<=href=|.src=|ref =|src =)\s*+("[^"]*+|'[^']*+|[^\s>]*+)""", re.I | re.S)
_SESSION = re.compile(
    rb"[?&;](?:amp;)?(?=\w{1,20}+=[^&;#/\0]{6})"
    rb"(?:\w{0,8}sess(?:ion)?(?:_?id)?|sid|oscsid|zenid|\w{0,4}(?:csrf|nonce)\w{0,8}|_|cb|ts|rnd"
    rb"|s(?==[0-9a-f]{32}))=([^&;#/\0]{6,}+)",
    re.I,
)
_MOST_SESSIONS, _SESSION_BYTES = 3, 1 << 18
_FRAME = re.compile(rb"<(/?+)(?=[nhfa][aeos])(?:nav|header|footer|aside|noscript)(?=[\s>])", re.I)
_FRAME_TAGS = 256
_SCRIPT = re.compile(rb"<script", re.I)


def headings(html: bytes) -> list[bytes]:
    """The words of the first two main headings, of which one may be the site's name."""
    words = []
    for start in islice(_HEADING.finditer(html), 2):
        source = html[start.start() : start.end() + _HEADING_BYTES]
        words += _TAG.sub(b" ", _END_OF_HEADING.split(source, 1)[0]).split()
    return words


def references(html: bytes) -> list[bytes] | None:
    """Each `href` and `src` with its opening quote, less session ids, or None if there are too many.

    They are left as written, so that a copy in another folder has the same ones.
    """
    if len(html) > INLINE_BYTES and html.count(b"=") > MAX_ATTRIBUTES:
        return None
    found: list[bytes] = _REFERENCE.findall(html)
    joined = b"\0".join(found)
    # A parameter with many values chooses content, whatever its name.
    if len(joined) <= _SESSION_BYTES and b"=" in joined and 0 < len(set(_SESSION.findall(joined))) <= _MOST_SESSIONS:
        return _SESSION.sub(b"", joined).split(b"\0", len(found))
    return found


def leads_away(reference: bytes, domain: str) -> bool:
    scheme, slashes, rest = reference.lstrip(b"\"'").lower().partition(b"//")
    return bool(slashes) and scheme in (b"", b"http:", b"https:") and domain.encode() not in rest.partition(b"/")[0]


def has_script(html: bytes) -> bool:
    return bool(_SCRIPT.search(html))


def frame(html: bytes) -> bytes:
    """The elements that say they are not the content, as far as they can be read on the event loop."""
    parts, depth, start = [], 0, 0
    for tag in islice(_FRAME.finditer(html), _FRAME_TAGS):
        if not tag[1]:
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            parts.append(html[start : tag.end()] + b">")
    return b"<hr>".join(parts)[:INLINE_BYTES]


def read_text(body: bytes, content_type: str | None, encoding: str | None) -> Document:
    headers = {"content-type": f"{content_type}; charset={encoding}"}
    return read_document("http://page.invalid/", headers, body, token="", want_text=True, want_link_text=False)
