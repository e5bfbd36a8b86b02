"""Turns a seed file's bytes into numbered lines, in bounded memory. It sees to gzip, encodings and line ends."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crawlstream.schemas.textfiles import PrefixedStream, repair_line, sniff_encoding

Line = tuple[int, str]

MAX_LINE = 2**20
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an empty archive
_CHUNK_BYTES = 2**16
_HEAD_BYTES = 4096
_GZIP_MAGIC = b"\x1f\x8b"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# Two returns are what Python's csv module writes on Windows to a file opened as text.
_LINE_END = re.compile(r"\r(?:\r?\n)?")
_OTHER_FORMATS = (
    (rb"PK\x03\x04", "it is a workbook or a ZIP archive within gzip; unpack it"),
    (rb"\xd0\xcf\x11\xe0", "it is an old or encrypted Excel or Word file; save it as .xlsx, CSV or plain text"),
    (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "it is compressed, but not with gzip; unpack it"),
    (rb"(?s).{257}ustar[\x00 ][0 ]", "it is a tar archive; unpack it"),
    (rb"PAR1\x15", "it is a Parquet file; save it as CSV or JSON Lines"),
    (rb"%PDF-|\{\\rtf", "it is a PDF or RTF document; save it as plain text"),
)


class UnreadableError(Exception):
    """The whole file, or all that is left of it, cannot be read. The message is the cause alone."""


def read_lines(file: Any) -> Iterator[Line]:
    """Lines without their ends, numbered from 1. An endless line is cut, to a length that is still over MAX_LINE."""
    head = read_head(file)
    stream = PrefixedStream(head, file)
    if head.startswith(_GZIP_MAGIC):
        unpacked = gzip.GzipFile(fileobj=io.BufferedReader(stream))
        head = read_head(unpacked)
        stream = PrefixedStream(head, unpacked)
    for signature, cause in _OTHER_FORMATS:
        if re.match(signature, head):
            raise UnreadableError(cause)
    encoding, errors = sniff_encoding(head)
    # A stray control character spoils only its line.
    if len(_CONTROL.findall(head.decode(encoding, errors))) > max(3, len(head) // 50):
        raise UnreadableError("it is not a text file")
    chunks = iter(lambda: _read(stream, _CHUNK_BYTES), b"")
    texts = codecs.iterdecode(chunks, encoding, errors)
    return enumerate(chain.from_iterable(_split(texts)), 1)


def read_head(file: Any) -> bytes:
    head = b""
    while len(head) < _HEAD_BYTES:  # a pipe may give less than is asked for
        chunk = _read(file, _HEAD_BYTES - len(head))
        if not chunk:
            break
        head += chunk
    return head


def _read(file: Any, size: int) -> bytes:
    try:
        return bytes(file.read(size))
    except EOFError as error:
        raise UnreadableError("its gzip data ends too soon") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableError("its gzip data is damaged") from error
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def _split(texts: Iterator[str]) -> Iterator[list[str]]:
    """The complete lines of each piece of text. Universal newlines would take CR CR LF for two line ends."""
    unfinished = ""
    returns = ""
    for text in texts:
        text = returns + text
        # The line feed that belongs to these may be in the next chunk.
        returns = text[len(text.rstrip("\r")) :][-2:]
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
