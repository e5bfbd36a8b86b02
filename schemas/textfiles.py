"""Text files as editors and spreadsheets save them."""

import codecs
import re
from pathlib import Path

from crawlstream.schemas.errors import InputError

# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_MAX_BYTES = 16 * 2**20

# Bytes that are not UTF-8, as `surrogateescape` marks them, to Windows-1252. Its five gaps stay control characters.
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0x100)}
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def sniff_encoding(head: bytes) -> tuple[str, str]:
    """The codec and error handler for a file that starts with `head`. Pass each decoded line to `repair_line`."""
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    if encoding is None:
        # In UTF-16 the high half of each ASCII character is zero. Other text has no zero bytes.
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if max(even, odd) * 10 > len(head) and min(even, odd) * 4 < max(even, odd):
            encoding = "utf-16-be" if even > odd else "utf-16-le"
        else:
            encoding = "utf-8"
    return encoding, "surrogateescape" if encoding == "utf-8" else "replace"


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
