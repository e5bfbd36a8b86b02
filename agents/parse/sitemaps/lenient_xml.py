"""Tags and text from a stream of XML that need not be well formed.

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
    """Where the chunks are divided makes no difference, except to how text is divided."""

    def __init__(self) -> None:
        self._held = ""
        self._closer = ""  # what ends the comment or CDATA section that is open

    def feed(self, chunk: str, *, last: bool = False) -> Iterator[Token]:
        text = self._held + chunk
        # A tag holds no "<", so only the last one can be incomplete.
        stop = text.rfind("<")
        if last or stop < 0 or len(text) - stop > _LONGEST_TAG:
            stop = len(text)
        at = 0
        while True:
            if closer := self._closer:
                end = text.find(closer, at)
                until = end if end >= 0 else max(at, len(text) - len(closer) + 1)
                if closer == "]]>":
                    yield CDATA, text[at:until], ""
                if end < 0:
                    at = until
                    break
                self._closer, at = "", end + len(closer)
            for markup in _MARKUP.finditer(text, at, max(at, stop)):
                if (start := markup.start()) > at:
                    yield TEXT, text[at:start], ""
                at = markup.end()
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
                    self._closer = "-->"
                    break
                else:
                    self._closer = "]]>"
                    break
            else:
                if at < stop:
                    yield TEXT, text[at:stop], ""
                    at = stop
                break
        self._held = text[at:]


def attributes_of(attributes: str) -> dict[str, str]:
    """Those of a START token, by lower-case name."""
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
