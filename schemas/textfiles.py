"""Decodes text files as editors and spreadsheets save them: seed files, job files, secrets and files of pages.

The standard library reads byte order marks. Two forms are handled here, since statistical detectors misread them in
short files: UTF-16 without a mark, and Windows-1252, which a file may have in only some of its lines.
"""

import io
import json
import re
from pathlib import Path
from typing import Any

from crawlstream.schemas.errors import InputError

_MAX_BYTES = 16 * 2**20

# Bytes that are not UTF-8, as `surrogateescape` marks them, to Windows-1252. Its five gaps stay control characters.
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0x100)}
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class PrefixedStream(io.RawIOBase):
    """The bytes that were read to tell a file's format, and then the rest of the file, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = io.BytesIO(head)
        self._read = getattr(rest, "read1", rest.read)  # takes what a pipe holds, without waiting for more

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def sniff_encoding(head: bytes) -> tuple[str, str]:
    """The codec and error handler for a file that starts with `head`. Pass each decoded line to `repair_line`."""
    marked = json.detect_encoding(head)  # for any text; it gives these three names only for a byte order mark
    if marked in ("utf-16", "utf-32"):
        return marked, "replace"
    if marked != "utf-8-sig":
        # In UTF-16 the high half of each ASCII character is zero. Other text has no zero bytes.
        even = head[0::2].count(0)
        odd = head[1::2].count(0)
        if max(even, odd) * 10 > len(head) and min(even, odd) * 4 < max(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le", "replace"
    return "utf-8", "surrogateescape"


def repair_line(line: str) -> str:
    """Read a line that was not UTF-8 as Windows-1252, and drop byte order marks, which joined files have midway."""
    if line.isascii():
        return line
    line = line.lstrip("\ufeff")
    if _NOT_UTF8.search(line):
        return line.encode("utf-8", "surrogateescape").decode("ascii", "surrogateescape").translate(_WINDOWS_1252)
    return line


def read_text(path: Path) -> str:
    """The text of a small file in UTF-8, UTF-16, UTF-32 or Windows-1252, with every line end as a line feed."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > _MAX_BYTES:
        raise InputError(f"Cannot read {path}: it is larger than {_MAX_BYTES >> 20} MiB.")
    text = data.decode(*sniff_encoding(data))
    if "\0" in text:
        raise InputError(f"Cannot read {path}: it is not a text file.")
    # A final Ctrl-Z is how DOS tools, and Windows' `copy`, end a file.
    return "\n".join(map(repair_line, re.split("\r*\n|\r", text.removesuffix("\x1a"))))
