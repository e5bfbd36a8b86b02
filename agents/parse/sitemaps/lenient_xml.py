"""Splits a stream of XML, which need not be well formed, into tags and text.

A conforming parser stops at a bare "&" or a blank first line, and real sitemaps have both. This one keeps no stack
and reads no DTD, so there is no entity to fetch or expand.
"""

import re
from collections.abc import Iterator

# A token is (kind, value, attributes). Names are in lower case, and text is as written: see `unescape`.
START, END, TEXT, CDATA, ENTITY_DECLARED, COMMENT = range(6)
Token = tuple[int, str, str]

_LONGEST_TAG = 2**17
_MARKUP = re.compile(
    r"""<(?: (/?) ([^\W\d][^\s<>/]*+) ((?: [^<>"']++ | "[^<"]*+" | '[^<']*+' | ["'] )*+) >
           | (!-- | !\[CDATA\[ | !ENTITY) | )""",
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s="']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_REFERENCE = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#0*([0-9]{1,7})|#[xX]0*([0-9A-Fa-f]{1,6}));")
_PREDEFINED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


class Tokenizer:
    """Is fed XML in chunks, and yields tokens. Where the chunks end changes only how text is split into tokens."""

    def __init__(self) -> None:
        self._unread = ""
        self._terminator = ""  # what ends the comment or CDATA section that is open

    def feed(self, chunk: str, *, last: bool = False) -> Iterator[Token]:
        text = self._unread + chunk
        # A tag holds no "<", so only the last one can be incomplete.
        stop = text.rfind("<")
        if last or stop < 0 or len(text) - stop > _LONGEST_TAG:
            stop = len(text)
        position = 0
        while True:
            if terminator := self._terminator:
                end = text.find(terminator, position)
                until = end if end >= 0 else max(position, len(text) - len(terminator) + 1)
                if terminator == "]]>":
                    yield CDATA, text[position:until], ""
                if end < 0:
                    position = until
                    break
                self._terminator = ""
                position = end + len(terminator)
            for markup in _MARKUP.finditer(text, position, max(position, stop)):
                start = markup.start()
                if start > position:
                    yield TEXT, text[position:start], ""
                position = markup.end()
                slash, name, attributes, special = markup.groups()
                if name:
                    name = name.lower()
                    if not slash:
                        yield START, name, attributes
                    if slash or attributes.endswith("/"):
                        yield END, name, ""
                elif special is None:
                    yield TEXT, "<", ""
                elif special == "!ENTITY":
                    yield ENTITY_DECLARED, "", ""
                elif special == "!--":
                    yield COMMENT, "", ""
                    self._terminator = "-->"
                    break
                else:
                    self._terminator = "]]>"
                    break
            else:
                if position < stop:
                    yield TEXT, text[position:stop], ""
                    position = stop
                break
        self._unread = text[position:]


def attributes_of(attributes: str) -> dict[str, str]:
    """The attributes of a START token, by lower-case name."""
    pairs = _ATTRIBUTE.findall(attributes.removesuffix("/"))
    return {name.lower(): unescape("".join(value)) for name, *value in pairs}


def unescape(text: str) -> str:
    """Resolves XML's five entities and character references. Any other "&" stands for itself."""
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    name, decimal, hexadecimal = reference.groups()
    if name:
        return _PREDEFINED[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"
