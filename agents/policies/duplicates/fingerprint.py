"""Makes a page's fingerprint: the hashes by which it is compared with others. They are stored, so must not change."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Final, NamedTuple
from zlib import crc32

from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.duplicates import markup
from crawlstream.agents.policies.duplicates.shingles import split_shingles, without_times, without_volatile_tokens
from crawlstream.schemas.http import Response
from crawlstream.schemas.options import JobOptions

MIN_TEXT_BYTES = 32  # a page with less text has only exact duplicates

_MAX_BODY_BYTES = 2 << 20  # so has a larger one, because a regex holds the GIL for the whole of its search
_MAX_SAMPLE_SIZE = 1024
_ABOVE_ALL_HASHES = 2**32
_PLAIN_TYPES = ("text/plain", "text/markdown")
_HTML_TYPES = ("text/html", "application/xhtml+xml")

# The kinds of lookup key.
BY_DIGEST: Final = b"x"
BY_SHINGLE: Final = b"a"  # with the title hash
BY_TITLE: Final = b"n"
BY_SAMPLE_SLOT: Final = b"w"

_LOOKUP_KEY_BYTES = 12


@dataclass(slots=True)
class Sample:
    """A bottom-k sample of a page's shingles or links: all those whose hash is below `limit`.

    Two pages that are sampled to the same limit keep the same ones of the items that they share, so the samples can be
    compared in place of the pages.
    """

    items: dict[int, bytes]  # by hash, in the order of the page
    limit: int = _ABOVE_ALL_HASHES

    def below(self, limit: int) -> "Sample":
        if limit >= self.limit:
            return self
        return Sample({item_hash: item for item_hash, item in self.items.items() if item_hash < limit}, limit)

    def at_most(self, count: int) -> "Sample":
        return self if len(self.items) <= count else self.below(sorted(self.items)[count])


def _sample(items: list[bytes]) -> Sample:
    by_hash = dict(zip(map(crc32, items), items, strict=True))
    return Sample(by_hash).at_most(_MAX_SAMPLE_SIZE)


class Boilerplate(NamedTuple):
    """What a page has around its content."""

    shingles: set[int]  # the hashes of those in its navigation, headers and footers
    has_scripts: bool


class Features:
    """What a newly fetched page is compared by to find a near duplicate. Only a `Sketch` of it is stored."""

    def __init__(self, document: Document, html: bytes, text: bytes, shingles: list[bytes], links: list[bytes]) -> None:
        title_and_headings = b" ".join([(document.title or "").encode(), b"\0", *markup.heading_words(html)])
        # Two pages are near duplicates only if this hash, of the title and the main headings, is equal.
        self.title_hash = blake2b(without_times(title_and_headings), digest_size=8).digest()
        self.text_checksum = crc32(text)
        self.shingles = _sample(shingles)
        self.links = _sample(links)
        self._html = html
        self._encoding = document.encoding
        self._boilerplate: Boilerplate | None = None

    def boilerplate(self) -> Boilerplate:
        """Found on first use, since it takes another parse and only a likely duplicate needs it."""
        if self._boilerplate is None:
            html = markup.boilerplate_html(self._html)
            text = markup.read_text(html, self._encoding) if html else None
            shingles = split_shingles(without_volatile_tokens(text.encode())) if text else None
            self._boilerplate = Boilerplate(set(map(crc32, shingles or ())), markup.has_script(self._html))
        return self._boilerplate


class Fingerprint(NamedTuple):
    """Everything by which a page is looked up among earlier pages."""

    digest: bytes  # of the body, for exact duplicates
    features: Features | None = None  # for near duplicates, if they are wanted and can be found for this page


def fingerprint_of(options: JobOptions, response: Response, document: Document, digest: bytes) -> Fingerprint | None:
    """The page's fingerprint, or None if the page is not to be compared. Any thread may call it."""
    mode = options.duplicates
    if mode == "off" or not 200 <= response.status < 300:
        return None
    if not response.body or response.cut or response.skipped:
        return None  # two bodies that were cut short may differ in what is missing
    wants_near = mode == "near" or (mode == "auto" and "text" in options.keep)
    return Fingerprint(digest[:16], _features_of(document) if wants_near else None)


def _features_of(document: Document) -> Features | None:
    """None if the page is of the wrong type or size to have near duplicates."""
    body = document.body
    content_type = document.content_type
    encoding = document.encoding
    if content_type not in _HTML_TYPES + _PLAIN_TYPES or len(body) > _MAX_BODY_BYTES or not encoding:
        return None
    html = body if content_type in _HTML_TYPES else b""
    if html and encoding.startswith("utf-16"):
        return None  # its tags are not ASCII, so markup.py cannot find them

    if not document.text or "text" in document.truncated:
        return None
    text = without_volatile_tokens(document.text.encode())
    if len(text) < MIN_TEXT_BYTES:
        return None
    shingles = split_shingles(text)
    if shingles is None:
        return None
    links = markup.link_targets(html)
    if links is None:
        return None
    return Features(document, html, text, shingles, links)


def lookup_key(scope: str, kind: bytes, value: bytes) -> bytes:
    """`scope` is the domain or host within which the key finds pages, or "" for a whole job."""
    return blake2b(scope.encode() + b"\0" + kind + value, digest_size=_LOOKUP_KEY_BYTES).digest()
