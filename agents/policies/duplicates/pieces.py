"""Cuts a page's text into pieces, so that a change in one place leaves all the others as they were.

The pieces are lines and sentences. They need no spaces, and are far fewer than shingles of words.
"""

import re
import string

MAX_PIECES = 1 << 15

_LONG = 240
_STOPS = tuple(stop.encode() for stop in "。，！？।")
# Text with no punctuation is cut at some rare letters, and at bytes that turn up in the UTF-8 of any other script.
_CUTS = b"bvkq7\x82\x8c\x99\xa7"
_TO_BREAKS = bytes.maketrans(_CUTS, b"\n" * len(_CUTS))

_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_TO_SHAPE = bytes.maketrans(_ALPHANUMERIC, b"0" * len(_ALPHANUMERIC))
_SIGNS = b"0:00:00", b"-0000-0000-", b"0" * 16
_STAMP = re.compile(
    rb"""
      (?: \d{1,4} [-/.] \d\d? [-/.] \d{1,4} [T,\ ]{1,2} | (?: \w{3},?\ )? \d\d?\ \w{3}\ \d{4}\  )?
      \d\d? : \d\d : \d\d (?: [.,] \d++ )?
    | \b [0-9a-fA-F]{8} (?: - [0-9a-fA-F]{4} ){3} - [0-9a-fA-F]{12}
    | \b (?= [a-zA-Z]*+ \d ) [0-9a-zA-Z]{16,}+
    """,
    re.VERBOSE,
)
_TIME = re.compile(rb"\d\d?:\d\d:\d\d(?:[.,]\d++)?")
_MOST_STAMPS = 4
_END_BYTES = 512
_BEFORE, _AFTER = 24, 128


def without_times(name: bytes) -> bytes:
    """An id in a title or heading stays, since it names the thing shown."""
    return _TIME.sub(b"", name) if b":" in name else name


def without_stamps(text: bytes) -> bytes:
    """Drops times to the second and long ids, unless there are so many that they are what the page is about.

    Only the ends of a long text are searched. That is where they mostly are, and it can afford a few elsewhere.
    """
    if len(text) <= 3 * _END_BYTES:
        return _without_stamps(text)
    head, tail = text.rfind(b"\n", 0, _END_BYTES) + 1, text.find(b"\n", -_END_BYTES) + 1 or len(text)
    return b"".join((_without_stamps(text[:head]), text[head:tail], _without_stamps(text[tail:])))


def _without_stamps(text: bytes) -> bytes:
    shape = text.translate(_TO_SHAPE)  # the pattern is too slow for more than the places that this points to
    stamps: list[bytes] = []
    for sign in _SIGNS:
        end = 0
        for _ in range(2 * _MOST_STAMPS):
            if (at := shape.find(sign, end)) < 0:
                break
            end = at + len(sign)
            for found in _STAMP.finditer(text, max(0, at - _BEFORE), at + _AFTER):
                if found.end() > at:
                    stamps.append(found[0])
                    end = max(end, found.end())
                    break
    if len(set(stamps)) <= _MOST_STAMPS:
        for stamp in stamps:
            text = text.replace(stamp, b"")
    return text


def cut(text: bytes) -> list[bytes] | None:
    """In the order of the page, or None if there are too many."""
    text = text.replace(b". ", b".\n")
    for stop in _STOPS:
        if stop[0] in text:
            text = text.replace(stop, b"\n")
    pieces = text.split(b"\n", MAX_PIECES)
    for place in reversed([place for place, piece in enumerate(pieces) if len(piece) > _LONG]):
        if len(pieces) > MAX_PIECES:
            break
        pieces[place : place + 1] = pieces[place].translate(_TO_BREAKS).split(b"\n", MAX_PIECES)
    return pieces if len(pieces) <= MAX_PIECES else None
