"""Finds the encoding of a body that has no BOM or charset header (HTML, "determining the character encoding")."""

import re
from collections.abc import Mapping
from functools import lru_cache

from chardetng_py import EncodingDetector  # type: ignore[import-untyped, unused-ignore]

from crawlstream.agents.parse.decoders import encoding_of, is_utf8
from crawlstream.agents.parse.tags import REST_OF_TAG, written_attributes
from crawlstream.schemas.urls import hostname_of

PRESCAN_BYTES = 1024
DETECT_BYTES = 16 << 10

_NEXT_META = re.compile(
    rf"""
    (?: [^<]++
      | <!(?=--) .*? -->
      | (?!<meta[\t\n\f\r /]) </?[a-z][^\t\n\f\r >]*+ {REST_OF_TAG}
      | <(?: !(?!--) | /(?![a-z]) | \? ) [^>]*+ >
      | <(?![a-z!/?])
    )*+
    <meta(?=[\t\n\f\r /]) ({REST_OF_TAG})
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE | re.ASCII,
)
_CHARSET = re.compile(
    r"""charset[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"([^"]*)"|'([^']*)'|([^\t\n\f\r ;]*))""", re.IGNORECASE | re.ASCII
)
_XML_DECLARATION = re.compile(rb"""<\?xml(?>[^>]*?encoding)[\0- ]*=[\0- ]*(["'])([^\0- >]*?)\1[^>]*>""")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_ISO_2022_JP = re.compile(rb"\x1b\$[@B]")
_ASCII_RUN = re.compile(rb"([\0-\x7f]{8})[\0-\x7f]{8,}([\0-\x7f]{8})")
_TLD = re.compile(r"[a-z][a-z0-9-]*")
# A declaration that could be read as ASCII is not in UTF-16.
_IN_MARKUP = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
# chardetng-py answers with Python's names for these.
_DETECTED = {"cp874": "windows-874", "gb18030": "gbk"}


def prescan(body: bytes) -> str | None:
    """The encoding that the first bytes of an HTML page declare."""
    head = body[:PRESCAN_BYTES].decode("latin-1")
    position = 0
    while meta := _NEXT_META.match(head, position):
        if encoding := _prescanned_meta(meta[1]):
            return encoding
        position = meta.end()
    return xml_encoding(body)


@lru_cache(maxsize=256)
def _prescanned_meta(source: str) -> str | None:
    attributes = written_attributes(source)
    if "charset" in attributes:  # here, unlike in the tree, a bad `charset` also voids `content`
        attributes.pop("content", None)
    return meta_encoding(attributes)


def meta_encoding(attributes: Mapping[str, str | None]) -> str | None:
    """The encoding that a `meta` element declares."""
    encoding = encoding_of(attributes.get("charset") or "")
    if encoding is None and (attributes.get("http-equiv") or "").lower() == "content-type":
        match = _CHARSET.search(attributes.get("content") or "")
        encoding = encoding_of(match[1] or match[2] or match[3] or "") if match else None
    return _IN_MARKUP.get(encoding, encoding) if encoding else None


def xml_encoding(body: bytes) -> str | None:
    """The encoding in an XML declaration at the very start of the body."""
    if body.startswith(b"<\0?\0x\0"):
        return "utf-16le"
    if body.startswith(b"\0<\0?\0x"):
        return "utf-16be"
    match = _XML_DECLARATION.match(body, 0, PRESCAN_BYTES)
    encoding = encoding_of(match[2].decode("latin-1")) if match else None
    return _IN_MARKUP.get(encoding, encoding) if encoding else None


def detect(body: bytes, url: str, *, cut: bool = False) -> str:
    """A guess from the bytes and the top-level domain, for a body that declares nothing."""
    if body.isascii():
        return "iso-2022-jp" if b"\x1b" in body and _ISO_2022_JP.search(body, 0, 1 << 20) else "windows-1252"
    if is_utf8(body, cut=cut):
        return "utf-8"
    # The detector is slow, and learns nothing from the markup between the words.
    start = max(_first_not_ascii(body) - 8, 0)
    sample = _ASCII_RUN.sub(rb"\1 \2", body[start : start + 16 * DETECT_BYTES])
    detector = EncodingDetector()
    whole = not cut and len(sample) <= DETECT_BYTES and start + 16 * DETECT_BYTES >= len(body)
    detector.feed(sample[:DETECT_BYTES], last=whole)
    tld = hostname_of(url).rstrip(".").rpartition(".")[2]
    guess = detector.guess(tld=tld.encode() if _TLD.fullmatch(tld) else None, allow_utf8=True)
    return encoding_of(_DETECTED.get(guess, guess)) or "windows-1252"


def _first_not_ascii(body: bytes) -> int:
    step = 1 << 16
    start = next(start for start in range(0, len(body), step) if not body[start : start + step].isascii())
    match = _NOT_ASCII.search(body, start)
    assert match is not None
    return match.start()
