"""The `number` step: reads a number as shops write it. What could mean two things is refused, never guessed."""

import math
import re
import unicodedata
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.templates import as_text

_TO_ASCII_MARKS = str.maketrans("’ʼ٬٫，．－", "'''.,.-", "\u200b\u200e\u200f\u2060")
_DIGITS = re.compile(r"(?:(?<![\w.,])[.,])?\d+(?:[.,' ]\d+)*")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,3}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,' ])(?:[0-9]{3}\1)*[0-9]{3}|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")
_CURRENCY = r"(?:[A-Z]{3}|[A-Z]{0,2}[^\w\s(:,;-]|kr\.?|Rs\.?|zł)"
# A dash with space on both sides is punctuation, and one within a word is a hyphen.
_MINUS = re.compile(
    rf"(?:\u2212 ?|^[-–] |(?<!\w)[-–])(?:{_CURRENCY} ?)?$|(?<!\w)(?:CHF|EUR|GBP|USD)[-–]$|^{_CURRENCY} [-–] $"
)
_SIGN_OR_MULTIPLIER = re.compile(
    r"(?:[kKMB]|bn| [kKMB])\b(?![-/])|[-\u2212](?![\w-])|\s?[万萬千億亿만천억]"
    r"|\s?(?i:thousand|[mb]illion(?:s|en)?|trillions?|milliard\w*|mill[oó]n(?:es)?|mil|mio|mrd|mln|tsd|lakhs?|crores?)\b"
)
_CURRENCY_WITH_COMMA_GROUPS = re.compile(r"(?:(?<![A-Za-z])(?:US|AU?|CA?|NZ)?\$|[£¥￥₹₩]|USD|GBP|JPY|INR) ?-?$")
_MAX_CHARS = 100


def read_number(value: Any, decimal: str | None = None) -> int | float | None:
    """None if the text is empty. `decimal` is the decimal mark, if it is known."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = as_text(value).translate(_TO_ASCII_MARKS)
    text = " ".join(text.replace("\n", " | ").split())  # digits on two lines are two numbers
    if not text:
        return None
    if _SCIENTIFIC.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    found = _DIGITS.search(text)
    if found is None or len(found[0]) > _MAX_CHARS:
        raise RuleError("is not a number")
    before = text[: found.start()][-_MAX_CHARS:]
    after = text[found.end() :]
    if _DIGITS.search(after) or re.search("[¼-¾⅐-⅞]", text) or re.match("[.,]?[⁰¹²³⁴-⁹]", after):
        raise RuleError("holds more than one number; choose one with a regex step")
    if _SIGN_OR_MULTIPLIER.match(after):
        raise RuleError("has a sign or a multiplier after its digits")
    digits = "".join(str(unicodedata.decimal(each, each)) for each in found[0])
    number = _number(digits, decimal or _decimal_mark(digits, before))
    return -number if _MINUS.search(before) else number


def _decimal_mark(digits: str, before: str) -> str:
    """Tells the decimal mark from the separators among the digits, and from the currency before them."""
    marks = re.findall(r"\D", digits)
    last = marks[-1] if marks else " "
    other = "," if last == "." else "."
    if last not in ".," or marks.count(last) > 1:
        return other
    if len(marks) == 1 and _GROUPED.fullmatch(digits):
        if last == "," and _CURRENCY_WITH_COMMA_GROUPS.search(before):
            return "."
        raise RuleError('can be read two ways; state the decimal mark, as in { number = "." }')
    return last


def _number(digits: str, mark: str) -> int | float:
    whole, has_mark, fraction = digits.partition(mark)
    if (has_mark and not fraction.isdigit()) or (whole and not whole.isdigit() and not _GROUPED.fullmatch(whole)):
        raise RuleError(f"is not one number with {mark!r} as its decimal mark")
    whole = re.sub(r"\D", "", whole)
    return float(f"{whole}.{fraction}") if has_mark else int(whole)
