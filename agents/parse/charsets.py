"""Finds a body's encoding, and decodes it, by the WHATWG Encoding Standard. An HTML page's is found by its parser."""

import codecs
import re

from webencodings.labels import LABELS

from crawlstream.agents.parse import dom

_DETECT_BYTES = 256 << 10
_PRESCAN_BYTES = 1024
_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_XML_DECLARATION = re.compile(rb"""<\?xml(?>[^>]*?encoding)[\0- ]*=[\0- ]*(["'])([^\0- >]*?)\1[^>]*>""")
# A declaration that could be read as ASCII is not in UTF-16.
_IN_MARKUP = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}


def encoding_of(label: str) -> str | None:
    """The lower-case name of the encoding that a label stands for."""
    name: str | None = LABELS.get(label.strip("\t\n\f\r ").lower()) if label.isascii() else None
    return name


def bom_encoding(body: bytes) -> str | None:
    if body[:1] >= b"\xef":
        for encoding, mark in _BOMS.items():
            if body.startswith(mark):
                return encoding
    return None


def xml_encoding(body: bytes) -> str | None:
    """The encoding in an XML declaration at the very start of the body."""
    if body.startswith(b"<\0?\0x\0"):
        return "utf-16le"
    if body.startswith(b"\0<\0?\0x"):
        return "utf-16be"
    match = _XML_DECLARATION.match(body, 0, _PRESCAN_BYTES)
    encoding = encoding_of(match[2].decode("latin-1")) if match else None
    return _IN_MARKUP.get(encoding, encoding) if encoding else None


def xml_encoding_of_html(body: bytes) -> str | None:
    """The one step of HTML's sniffing that the parser leaves out. A `meta` declaration outranks it."""
    has_meta = b"charset" in body[:_PRESCAN_BYTES].lower()
    return None if has_meta else xml_encoding(body)


def html_encoding(body: bytes) -> str:
    """What the start of an HTML page declares or looks like, for a caller that builds no tree."""
    return xml_encoding_of_html(body) or dom.detect_encoding(without_half_character(body[:_DETECT_BYTES]))


def text_encoding(body: bytes) -> str:
    """A guess from the start of a text. The blanks keep a `meta` element in it from being taken for a declaration."""
    return html_encoding(b" " * _PRESCAN_BYTES + body[:_DETECT_BYTES])


def without_half_character(body: bytes) -> bytes:
    """Drops an unfinished UTF-8 sequence from the end of a body that was cut, or it would not pass for UTF-8."""
    tail = body[-3:]
    unfinished = len(tail) - codecs.utf_8_decode(tail, "replace", False)[1]
    return body[: len(body) - unfinished]


def decode(body: bytes, encoding: str, *, cut: bool = False) -> str:
    """The text without its BOM. Bad bytes become U+FFFD, but half a character at a cut is dropped."""
    text = dom.decode(body, encoding).removeprefix("\ufeff")
    return text.removesuffix("\ufffd") if cut else text
