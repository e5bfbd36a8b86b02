"""The syntax of HTML's tags, attributes and character references, for readers that build no tree."""

import re
from html import unescape
from html.entities import html5

# These patterns are verbose. The groups are a name and its value in each of three kinds of quoting.
_ATTRIBUTE = r"""
    [\t\n\f\r /]*+ ([^\t\n\f\r />][^\t\n\f\r />=]*+)
    (?: [\t\n\f\r ]*+ = [\t\n\f\r ]*+ (?: "([^"]*+)" | '([^']*+)' | (?!["'])([^\t\n\f\r >]*+) ) | (?![\t\n\f\r ]*+=) )
"""
# Without the groups, as Python 3.11 mishandles them inside a possessive repeat.
ANY_ATTRIBUTE = re.sub(r"\((?!\?)", "(?:", _ATTRIBUTE)
REST_OF_TAG = rf"(?: {ANY_ATTRIBUTE} )*+ [\t\n\f\r /]*+ >"  # what follows its name

_ATTRIBUTES = re.compile(_ATTRIBUTE, re.VERBOSE)
_REFERENCE = re.compile(r"&(?:#([0-9]++);?|#[xX]([0-9a-fA-F]++);?|([a-zA-Z0-9]++[;=]?))")
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def written_attributes(rest_of_tag: str) -> dict[str, str]:
    """A tag's attributes by lower-case name, with character references unresolved. The first of a name counts."""
    return {
        name.lower() if name.isascii() else name.translate(_ASCII_LOWER): double or single or bare
        for name, double, single, bare in reversed(_ATTRIBUTES.findall(rest_of_tag))
    }


def attribute_value(written: str) -> str:
    """Resolves character references. A name with no ";" must stand alone, so `?a=1&copy=2&region=3` is kept."""
    return _REFERENCE.sub(lambda match: html5.get(match[3], match[0]) if match[3] else _numbered(match), written)


def text_value(written: str) -> str:
    return _REFERENCE.sub(lambda match: unescape(match[0]) if match[3] else _numbered(match), written)


def _numbered(reference: re.Match[str]) -> str:
    """Resolves a numeric reference. `html.unescape` would drop control characters, which HTML keeps."""
    digits = (reference[1] or reference[2]).lstrip("0")[:8] or "0"
    code = int(digits, 10 if reference[1] else 16)
    if 0x80 <= code <= 0x9F:
        return bytes([code]).decode("cp1252", "ignore") or chr(code)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"
