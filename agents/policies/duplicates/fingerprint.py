"""What is taken from a response to compare it with others. The hashes are stored, so they must never change."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from crawlstream.agents.parse.document import INLINE_BYTES, Document
from crawlstream.agents.policies.duplicates import markup
from crawlstream.agents.policies.duplicates.pieces import cut, without_stamps, without_times
from crawlstream.schemas.http import Response
from crawlstream.schemas.options import JobOptions

MAX_NEAR_BYTES = 2 << 20  # one search holds the GIL throughout
LEAST_TEXT_BYTES = 32
WHOLE = 2**32

_MOST_KEPT = 1024
_PLAIN = "text/plain", "text/markdown"
_HTML = "text/html", "application/xhtml+xml"


@dataclass(slots=True)
class Sample:
    """Pieces or links by their hash, in the order of the page: all those whose hash is below `limit`."""

    items: dict[int, bytes]
    limit: int = WHOLE

    def below(self, limit: int) -> "Sample":
        if limit >= self.limit:
            return self
        return Sample({key: item for key, item in self.items.items() if key < limit}, limit)

    def at_most(self, count: int) -> "Sample":
        return self if len(self.items) <= count else self.below(sorted(self.items)[count])


def _sample(items: list[bytes]) -> Sample:
    return Sample(dict(zip(map(crc32, items), items, strict=True))).at_most(_MOST_KEPT)


class Content:
    """`name` stands for the title and the main headings."""

    def __init__(self, document: Document, html: bytes, text: bytes, pieces: list[bytes], links: list[bytes]) -> None:
        name = b" ".join([(document.title or "").encode(), b"\0", *markup.headings(html)])
        self.name = blake2b(without_times(name), digest_size=8).digest()
        self.checksum = crc32(text)
        self.pieces, self.links = _sample(pieces), _sample(links)
        self._html, self._encoding = html, document.encoding
        self._surroundings: tuple[set[int], bool] | None = None
        if len(html) > INLINE_BYTES:  # this is a thread, and whoever asks later is the event loop
            self.surroundings()

    def surroundings(self) -> tuple[set[int], bool]:
        """The pieces in navigation, headers and footers, and whether it has scripts. Only a likely duplicate asks."""
        if self._surroundings is None:
            source = markup.frame(self._html)
            text = markup.read_text(source, "text/html", self._encoding).text if source else None
            pieces = cut(without_stamps(text.encode())) if text else None
            self._surroundings = set(map(crc32, pieces or ())), markup.has_script(self._html)
        return self._surroundings


class Fingerprint(NamedTuple):
    digest: bytes
    content: Content | None = None  # without it, only the same bytes are a duplicate


def fingerprint_of(options: JobOptions, fetched: Response, document: Document, digest: bytes) -> Fingerprint | None:
    """In any thread. None if the page takes no part: two bodies that were cut may differ in what is missing."""
    mode = options.duplicates
    if mode == "off" or not 200 <= fetched.status < 300 or not fetched.body or fetched.cut or fetched.skipped:
        return None
    near = mode == "near" or (mode == "auto" and "text" in options.keep)
    return Fingerprint(digest[:16], _content(document) if near else None)


def _content(document: Document) -> Content | None:
    body, kind, encoding = document.body, document.content_type, document.encoding
    if kind not in _HTML + _PLAIN or len(body) > MAX_NEAR_BYTES or not encoding:
        return None
    html = body if kind in _HTML else b""
    if html and encoding.startswith("utf-16"):  # its tags are not ASCII
        return None
    read = document if document.text is not None else markup.read_text(body, kind, encoding)
    if not read.text or "text" in read.truncated:
        return None
    text = without_stamps(read.text.encode())
    if len(text) < LEAST_TEXT_BYTES or (pieces := cut(text)) is None or (links := markup.references(html)) is None:
        return None
    return Content(document, html, text, pieces, links)
