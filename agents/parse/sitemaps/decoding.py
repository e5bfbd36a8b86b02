"""Turns a sitemap's bytes into a stream of text: gunzipped, held to the size limit, and decoded."""

import codecs
import re
import zlib
from collections.abc import Iterator
from itertools import chain

import webencodings

MAX_SITEMAP_BYTES = 64 * 2**20

_CHUNK = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WBITS = 31  # makes zlib expect a gzip header
_GZIP_LAYERS = 2  # servers that compress a .gz file again do not always say so
_MAX_GZIP_MEMBERS = 10_000
_DECLARED = re.compile(rb"""<\?xml\s[^<>]{0,100}?encoding\s*=\s*["']([\w.:-]{1,40})["']""", re.IGNORECASE)
# A declaration that could be read as ASCII is wrong about these.
_NOT_ASCII = frozenset({"utf-16le", "utf-16be", "replacement"})


class SitemapError(Exception):
    """The document is not a sitemap, or the rest of it cannot be read. The message says why."""


class TruncatedGzipError(Exception):
    """The gzip stream stops before its end."""


def text_chunks(body: bytes) -> Iterator[str]:
    """Yields all the text that can be read, and only then raises SitemapError or TruncatedGzipError."""
    decoder = None
    for chunk in _decompressed(body):
        if decoder is None:
            decoder = _decoder(chunk)
            yield decoder.decode(chunk).lstrip("\ufeff")
        else:
            yield decoder.decode(chunk)


def text_start(body: bytes, size: int) -> str:
    """The text in the first `size` bytes after unpacking, at a small fixed cost. Empty if they are damaged."""
    head = body[:size]
    for _ in range(_GZIP_LAYERS):
        if head.startswith(_GZIP_MAGIC):
            try:
                head = zlib.decompressobj(_GZIP_WBITS).decompress(head, size)
            except zlib.error:
                return ""
    return head.decode(_utf16(head) or "utf-8", "ignore").lstrip("\ufeff")


def _decompressed(body: bytes) -> Iterator[bytes]:
    chunks = _limited(body[offset : offset + _CHUNK] for offset in range(0, len(body), _CHUNK))
    for _ in range(_GZIP_LAYERS):
        first = next(chunks, b"")
        chunks = chain([first], chunks)
        if not first.startswith(_GZIP_MAGIC):
            break
        chunks = _limited(_coalesced(_gunzip(chunks)))
    return chunks


def _limited(chunks: Iterator[bytes]) -> Iterator[bytes]:
    bytes_left = MAX_SITEMAP_BYTES
    for chunk in chunks:
        yield chunk[:bytes_left]
        bytes_left -= len(chunk)
        if bytes_left < 0:
            raise SitemapError(f"larger than {MAX_SITEMAP_BYTES // 2**20} MiB; the rest was not read")


def _coalesced(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Joins small chunks, since the first one must be enough to tell the encoding and the format."""
    pending = bytearray()
    try:
        for chunk in chunks:
            pending += chunk
            if len(pending) >= _CHUNK:
                yield bytes(pending)
                pending.clear()
    except (SitemapError, TruncatedGzipError):
        if pending:
            yield bytes(pending)
        raise
    yield bytes(pending)


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(_GZIP_WBITS)
    members = 1
    for data in chunks:
        while True:
            if inflater.eof:
                if not data:
                    break
                if not _GZIP_MAGIC.startswith(data[:2]):
                    return  # padding, or a comment that a cache added
                members += 1
                if members > _MAX_GZIP_MEMBERS:
                    raise SitemapError(f"more than {_MAX_GZIP_MEMBERS:,} gzip members; the rest was not read")
                inflater = zlib.decompressobj(_GZIP_WBITS)
            before = inflater.copy()
            try:
                chunk = inflater.decompress(data, _CHUNK)
            except zlib.error:
                # zlib drops the output of a call that fails, so go up to the damage again in small steps.
                try:
                    for offset in range(len(data)):
                        yield before.decompress(data[offset : offset + 1])
                except zlib.error:
                    pass
                raise SitemapError("damaged gzip data") from None
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if not chunk and not data:
                break
            yield chunk
    if not inflater.eof:
        raise TruncatedGzipError


def _utf16(head: bytes) -> str | None:
    if head.startswith(codecs.BOM_UTF16_LE) or (head[1:4:2] == b"\0\0" and head[0]):
        return "utf-16-le"
    if head.startswith(codecs.BOM_UTF16_BE) or (head[0:4:2] == b"\0\0" and head[1]):
        return "utf-16-be"
    return None


def _decoder(head: bytes) -> codecs.IncrementalDecoder:
    if utf16 := _utf16(head):
        return codecs.getincrementaldecoder(utf16)("replace")
    declared = None if head.startswith(codecs.BOM_UTF8) else _DECLARED.search(head, 0, 4096)
    encoding = webencodings.lookup(declared[1].decode()) if declared else None
    if encoding is None or encoding.name == "utf-8" or encoding.name in _NOT_ASCII:
        # A byte that is not UTF-8 is kept, to be requested as it was written.
        return codecs.getincrementaldecoder("utf-8")("surrogateescape")
    # The Encoding Standard decodes GBK as its superset.
    codec: codecs.CodecInfo = codecs.lookup("gb18030") if encoding.name == "gbk" else encoding.codec_info
    return codec.incrementaldecoder("replace")
