"""The form of `Document.context`, which is stored with a tracked document, and the keys by which it knows lines."""

import re
import zlib

import msgspec

MAX_LINES = 100_000  # a longer document has no context, and is compared exactly
MAX_LINE_CHARS = 20_000

LINE_START = re.compile(r"(?:[ \t]*+(?:>|[-*+] |#{1,6} ))*+")  # the marks of quotations, bullets and headings
_NOT_PAGE_TEXT = re.compile(r"^[ >]*+\d{1,9}\. |!\[(?:[^\[\]\\]|\\.){0,1000}+\]|(?<=\])\([^\s()]*+\)")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


class Context(msgspec.Struct, omit_defaults=True):
    """What a page's tree told of its Markdown. Lines are numbered from 0."""

    checksum: int  # of the Markdown, which a plugin may have changed since
    asides: list[int] = []  # the lines of teasers, advertisements and menus
    counters: list[tuple[int, str]] = []  # a line, and the text of a counter or a clock in it
    left_out: list[int] = []  # the keys of the page's lines that are not in the Markdown


def read_context(stored: bytes, markdown: str) -> Context | None:
    """None if it is empty, of another form, or about other Markdown."""
    try:
        context = msgspec.msgpack.decode(stored, type=Context)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return context if context.checksum == checksum(markdown) else None


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def text_key(line: str) -> int:
    """Stands for the letters and digits of a line of the page. It is 0 if there are none."""
    return checksum(_NOT_ALPHANUMERIC.sub("", line[:MAX_LINE_CHARS]))


def markdown_key(line: str) -> int:
    """The `text_key` of the page's line from which this line of Markdown was made."""
    return text_key(_NOT_PAGE_TEXT.sub("", line[:MAX_LINE_CHARS]))
