"""Reads a page's text for the trap rules, without the numbers and dates that differ on every page of a trap.

It works on the body's bytes and not on the parsed text, so that the rules decide the same whatever `--keep` says.
"""

import re

MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
DAYS = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_MAX_BYTES = 256 << 10  # no more of a body is read, because this runs on the event loop
# An element that is not closed matches to the end of the body, so that no byte is scanned twice.
_MARKUP = re.compile(rb"(?s)<(?:(script|style)\b.*?(?:</\1>|\Z)|!--.*?(?:-->|\Z)|[^>]*+>?)")
_LINK = re.compile(rb"(?s)<a\s.*?(?:</a>|\Z)")
_PICTURE = re.compile(rb"""(?i)<img\s[^<>]{0,500}?src=["']?([^"'\s<>]+)""")
_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
_DATE_WORD = re.compile(f"{MONTHS}|{DAYS}".encode())
_DIGIT = re.compile(rb"\d")
_NO_RESULTS = re.compile(
    rb"\b(?:no (?:more |matching )?(?:results|items|products|posts|entries|matches)|nothing found)\b"
)


def text_nodes(body: bytes, *, with_links: bool = True) -> list[bytes]:
    """The distinct runs of text between tags, in lower case."""
    html = body[:_MAX_BYTES].lower()
    if not with_links:
        html = _LINK.sub(b"\0", html)
    nodes = map(bytes.strip, _MARKUP.sub(b"\0", html).split(b"\0"))
    return list(dict.fromkeys(filter(None, nodes)))


def pictures(body: bytes) -> list[bytes]:
    """The sources of the images, as they are written."""
    return _PICTURE.findall(body, 0, _MAX_BYTES)


def words(text: bytes) -> list[bytes]:
    """The words of lower-case text, except those with a digit and the names of months and days."""
    return [word for word in _WORD.findall(text) if not (_DIGIT.search(word) or _DATE_WORD.fullmatch(word))]


def phrases(body: bytes) -> list[bytes]:
    """Each text node as its words: `Events on Monday, 15 June` becomes `events on`."""
    return [b" ".join(words(node)) for node in text_nodes(body)]


def vocabulary(body: bytes) -> list[bytes]:
    """The distinct words outside links."""
    text = b" ".join(text_nodes(body, with_links=False))
    distinct = dict.fromkeys(_WORD.findall(text))
    return words(b" ".join(distinct))


def says_no_results(body: bytes) -> bool:
    return any(map(_NO_RESULTS.search, text_nodes(body)))
