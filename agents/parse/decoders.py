"""Decodes a body to text, with the decoders of the WHATWG Encoding Standard."""

import codecs
from collections.abc import Iterator

from webencodings.labels import LABELS

from crawlstream.agents.parse.lexbor import decode_slices

_SLICE = 1 << 20  # keeps each hold on the GIL short
_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_NOT_ASCII = frozenset({"utf-16le", "utf-16be", "iso-2022-jp", "replacement"})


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


def decode(body: bytes, encoding: str, *, cut: bool = False) -> Iterator[str]:
    """The text without its BOM, in pieces. Bad bytes become U+FFFD, but half a character at a cut is dropped."""
    if encoding == "replacement":
        yield "\ufffd" if body else ""
    elif mark := _BOMS.get(encoding):
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        for start in range(len(mark) if body.startswith(mark) else 0, len(body), _SLICE):
            yield decoder.decode(body[start : start + _SLICE], not cut and start + _SLICE >= len(body))
    else:
        yield from decode_slices(body, encoding, final=not cut)


def to_utf8(body: bytes, encoding: str, limit: int, *, cut: bool = False) -> tuple[bytes, bool]:
    """The text as at most `limit` bytes of UTF-8, and whether that is all. Bad bytes in UTF-8 are left as they are."""
    if encoding == "utf-8":
        body = body.removeprefix(codecs.BOM_UTF8)
    elif encoding in _NOT_ASCII or not body.isascii():
        pieces = []
        size = 0
        for piece in decode(body, encoding, cut=cut):
            pieces.append(piece.encode())
            size += len(pieces[-1])
            if size > limit:
                break
        body = b"".join(pieces)
    whole = len(body) <= limit
    if cut or not whole:
        end = min(len(body), limit)
        body = body[: end - _unfinished(body[max(end - 3, 0) : end])]
    return body, whole


def _unfinished(tail: bytes) -> int:
    """How many bytes at the end belong to a character that is not complete."""
    return len(tail) - codecs.utf_8_decode(tail, "replace", False)[1]


def is_utf8(body: bytes, *, cut: bool = False) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(body), _SLICE):
            decoder.decode(body[start : start + _SLICE], not cut and start + _SLICE >= len(body))
    except UnicodeDecodeError:
        return False
    return True
