"""Cuts a page's text into shingles, so that a change in one place leaves all the other shingles as they were.

Here a shingle is a line or a sentence, not the usual overlapping run of words. That works for scripts with no spaces,
and gives far fewer to hash. Volatile tokens, which are times and ids that change with each request, are removed first.
"""

import re
import string

_MAX_SHINGLES = 1 << 15
_LONG_SHINGLE_BYTES = 240
_NON_LATIN_PUNCTUATION = tuple(stop.encode() for stop in "。，！？।")
# A long run with no punctuation is cut at some rare letters, and at bytes that occur in the UTF-8 of any other script.
# The cuts depend on the content and not on the position, so an insertion does not move the later ones.
_CUT_BYTES = b"bvkq7\x82\x8c\x99\xa7"
_CUT_BYTES_TO_NEWLINES = bytes.maketrans(_CUT_BYTES, b"\n" * len(_CUT_BYTES))

# A time to the second with any date before it, a UUID, or 16 or more letters and digits with a digit among them.
_VOLATILE_TOKEN = re.compile(
    rb"""
      (?: \d{1,4} [-/.] \d\d? [-/.] \d{1,4} [T,\ ]{1,2} | (?: \w{3},?\ )? \d\d?\ \w{3}\ \d{4}\  )?
      \d\d? : \d\d : \d\d (?: [.,] \d++ )?
    | \b [0-9a-fA-F]{8} (?: - [0-9a-fA-F]{4} ){3} - [0-9a-fA-F]{12}
    | \b (?= [a-zA-Z]*+ \d ) [0-9a-zA-Z]{16,}+
    """,
    re.VERBOSE,
)
_TIME = re.compile(rb"\d\d?:\d\d:\d\d(?:[.,]\d++)?")
# _VOLATILE_TOKEN is too slow for a whole text. So all letters and digits are masked as zeros, a plain search finds
# these hints of a time, a UUID or a long id, and the pattern is tried only in a window around each.
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_ALPHANUMERIC_TO_ZEROS = bytes.maketrans(_ALPHANUMERIC, b"0" * len(_ALPHANUMERIC))
_HINTS = (b"0:00:00", b"-0000-0000-", b"0" * 16)
_WINDOW_BEFORE = 24
_WINDOW_AFTER = 128
_MAX_VOLATILE_TOKENS = 4
_END_BYTES = 512  # how much is searched at each end of a long text


def split_shingles(text: bytes) -> list[bytes] | None:
    """The text's shingles in the order of the page, or None if there are too many."""
    text = text.replace(b". ", b".\n")
    for punctuation in _NON_LATIN_PUNCTUATION:
        if punctuation[0] in text:  # a search for one byte is much faster, and most text fails it
            text = text.replace(punctuation, b"\n")
    shingles = text.split(b"\n", _MAX_SHINGLES)
    too_long = [index for index, shingle in enumerate(shingles) if len(shingle) > _LONG_SHINGLE_BYTES]
    for index in reversed(too_long):
        if len(shingles) > _MAX_SHINGLES:
            break
        shingles[index : index + 1] = shingles[index].translate(_CUT_BYTES_TO_NEWLINES).split(b"\n", _MAX_SHINGLES)
    return shingles if len(shingles) <= _MAX_SHINGLES else None


def without_times(title: bytes) -> bytes:
    """Removes times such as 10:31:07 from a title or heading. An id there stays, since it names the thing shown."""
    return _TIME.sub(b"", title) if b":" in title else title


def without_volatile_tokens(text: bytes) -> bytes:
    """Removes times and long ids, unless there are so many that they are the content, as in a timetable.

    Only the ends of a long text are searched. Most such tokens are there, and a long text can differ in a few others
    and still be a near duplicate.
    """
    if len(text) <= 3 * _END_BYTES:
        return _remove_volatile_tokens(text)
    head_end = text.rfind(b"\n", 0, _END_BYTES) + 1
    last_break = text.find(b"\n", -_END_BYTES)
    tail_start = last_break + 1 if last_break >= 0 else len(text)
    head = _remove_volatile_tokens(text[:head_end])
    tail = _remove_volatile_tokens(text[tail_start:])
    return b"".join((head, text[head_end:tail_start], tail))


def _remove_volatile_tokens(text: bytes) -> bytes:
    masked = text.translate(_ALPHANUMERIC_TO_ZEROS)
    tokens: list[bytes] = []
    for hint in _HINTS:
        searched_to = 0
        for _ in range(2 * _MAX_VOLATILE_TOKENS):
            position = masked.find(hint, searched_to)
            if position < 0:
                break
            searched_to = position + len(hint)
            for match in _VOLATILE_TOKEN.finditer(text, max(0, position - _WINDOW_BEFORE), position + _WINDOW_AFTER):
                if match.end() > position:
                    tokens.append(match[0])
                    searched_to = max(searched_to, match.end())
                    break
    if len(set(tokens)) <= _MAX_VOLATILE_TOKENS:
        for token in tokens:
            text = text.replace(token, b"")
    return text
