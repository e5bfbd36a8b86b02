"""What a page says, apart from numbers and dates. It reads the bytes, so that `--keep` changes no verdict."""

import re

MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_DAYS = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
_MOST_BYTES = 256 << 10  # this runs on the event loop
# What is not closed runs to the end, so no byte is read twice.
_MARKUP = re.compile(rb"(?s)<(?:(script|style)\b.*?(?:</\1>|\Z)|!--.*?(?:-->|\Z)|[^>]*+>?)")
_LINK = re.compile(rb"(?s)<a\s.*?(?:</a>|\Z)")
_WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
_DATE_WORD = re.compile(f"{MONTHS}|{_DAYS}".encode())
_DIGIT = re.compile(rb"\d")
_EMPTY = re.compile(rb"\b(?:no (?:more |matching )?(?:results|items|products|posts|entries|matches)|nothing found)\b")


def passages(body: bytes, *, links: bool = True) -> list[bytes]:
    """The text between tags, in lower case."""
    html = body[:_MOST_BYTES].lower()
    pieces = _MARKUP.sub(b"\0", html if links else _LINK.sub(b"\0", html)).split(b"\0")
    return list(dict.fromkeys(filter(None, map(bytes.strip, pieces))))


def words(text: bytes) -> list[bytes]:
    return [word for word in _WORD.findall(text) if not (_DIGIT.search(word) or _DATE_WORD.fullmatch(word))]


def phrases(body: bytes) -> list[bytes]:
    return [b" ".join(words(passage)) for passage in passages(body)]


def vocabulary(body: bytes) -> list[bytes]:
    """For pages that echo their own URL, and so put old words in ever new orders."""
    return words(b" ".join(dict.fromkeys(_WORD.findall(b" ".join(passages(body, links=False))))))


def says_empty(body: bytes) -> bool:
    return any(map(_EMPTY.search, passages(body)))
