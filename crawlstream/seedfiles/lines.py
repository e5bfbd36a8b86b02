"""Bytes to numbered lines in bounded memory: gzip, encodings and line ends."""

import codecs
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from crawlstream.schemas.textfiles import repair_line, sniff_encoding

Line = tuple[int, str]

MAX_LINE = 2**20
_CHUNK = 2**16
_HEAD = 4096
_GZIP = b"\x1f\x8b"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# Two returns are what Python's csv module writes on Windows to a file opened as text.
_LINE_END = re.compile(r"\r(?:\r?\n)?")
_OTHER_FORMATS = (
    (rb"PK\x03\x04", "it is a workbook or a ZIP archive; save it as CSV, or unpack it"),
    (rb"\xd0\xcf\x11\xe0", "it is an Excel or Word file; save it as CSV or plain text"),
    (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "it is compressed, but not with gzip; unpack it"),
    (rb"(?s).{257}ustar[\x00 ][0 ]", "it is a tar archive; unpack it"),
    (rb"PAR1\x15", "it is a Parquet file; save it as CSV or JSON Lines"),
    (rb"%PDF-|\{\\rtf", "it is a PDF or RTF document; save it as plain text"),
)


class UnreadableError(Exception):
    """The whole file, or all that is left of it, cannot be read. The message is the cause alone."""


def read_lines(file: BinaryIO) -> Iterator[Line]:
    """Lines without their ends, numbered from 1. An endless line is cut, to a length that is still over MAX_LINE."""
    head, chunks = _peek(_chunks(file))
    if head.startswith(_GZIP):
        head, chunks = _peek(_unzipped(chunks))
    for signature, cause in _OTHER_FORMATS:
        if re.match(signature, head):
            raise UnreadableError(cause)
    encoding, errors = sniff_encoding(head)
    # A stray control character spoils only its line.
    if len(_CONTROL.findall(head.decode(encoding, errors))) > max(3, len(head) // 50):
        raise UnreadableError("it is not a text file")
    return enumerate(chain.from_iterable(_split(codecs.iterdecode(chunks, encoding, errors))), 1)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read)  # takes what a pipe holds, without waiting for a full chunk
    try:
        while chunk := read(_CHUNK):
            yield chunk
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD:
            break
    return head[:_HEAD], chain([head], chunks)


def _unzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:  # joined files have several members, and some tools pad with zeros
                    if not (chunk := chunk.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(chunk, _CHUNK)
                chunk = member.unused_data if member.eof else member.unconsumed_tail
    except zlib.error as error:
        raise UnreadableError("its gzip data is damaged") from error
    if not member.eof:
        raise UnreadableError("its gzip data ends too soon")


def _split(texts: Iterator[str]) -> Iterator[list[str]]:
    unfinished = returns = ""
    for text in texts:
        text = returns + text
        # The line feed that belongs to these may be in the next chunk.
        returns = "\r\r" if text.endswith("\r\r") else "\r" if text.endswith("\r") else ""
        text = text.removesuffix(returns)
        if "\r" in text:
            text = _LINE_END.sub("\n", text)
        lines = text.split("\n")
        lines[0] = unfinished + lines[0]
        plain = text.isascii() and unfinished.isascii()
        unfinished = lines.pop()[: MAX_LINE + 2]
        yield lines if plain else list(map(repair_line, lines))
    # A final Ctrl-Z is how DOS tools, and Windows' `copy`, end a file.
    if last := unfinished.removesuffix("\x1a"):
        yield [repair_line(last)]
