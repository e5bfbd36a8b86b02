"""The `number` step: reads a number as shops write it. What could mean two things is refused, never guessed."""

import math
import re
import unicodedata
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.templates import as_text

# What stands between two digits of different elements. The second says that the later element is marked as cents.
ELEMENT_BOUNDARY = "\u2063"
CENTS_BOUNDARY = "\u2064"

_TO_PLAIN_MARKS = str.maketrans("’ʼ٬٫，．－﹣‐‑‒—（）", "'''.,.-----–()", "\u200b\u200e\u200f\u2060\u061c")
_BIDI_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_LINE_OR_CELL_BREAK = re.compile("[\t\n\v\f\r\x85\u2028\u2029]")
# A mark begins a number only after a space, a sign or a currency's symbol. In "Rs.99" and "S/.99" it ends a word.
_DIGITS = re.compile(r"(?:(?<![^\s$¢-¥₠-⃀(\[+\u2212–<>≤≥=~≈±:-])[.,])?\d+(?:[.,' \u2063\u2064]\d+)*")
_POWER = re.compile(r"(?:2|10)\u2064[0-9]{2}")
_SCIENTIFIC = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,3}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,' ])(?:[0-9]{3}\1)*[0-9]{3}|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")
_CURRENCY = r"(?:[A-Z]{3}|[A-Z]{0,2}[^\w\s(:,;-]|[kK]r\.?|R[sp]\.?|RM?|S?Fr\.?|zł|Kč|Ft|S/\.?)"
# A dash with space on both sides is punctuation, and one within a word is a hyphen.
_MINUS = re.compile(
    rf"(?:\u2212 ?|^[-–] |(?<!\w)[-–])(?:{_CURRENCY} ?)?$|(?<!\w)(?:CHF|EUR|GBP|USD|kr|R[sp])[-–]$|^{_CURRENCY} [-–] $"
    rf"|\b(?i:minus|negative) (?:{_CURRENCY} ?)?$"
)
_SIGN_OR_MULTIPLIER = re.compile(
    r"(?:[kKMB]|bn| [kKMB])\b(?![-/])|[kK]/(?![hs]\b)|[-–\u2212](?![\w-])| [-\u2212]$| ?(?:CR|DR|Cr|Dr)\b"
    r"|\s?[十百万萬千億亿兆만천억조]| ?[kKMTmt](?:EUR|USD|CHF|SEK|NOK|DKK|kr)\b| ?m ?(?:[$£€]|views|followers|users)"
    r"|\s?(?i:hundred|thousands?|dozen|and a half|[mb]illion\w*|trillions?|mill?i?[aj]+rd\w*|mill[oó]n(?:es)?"
    r"|mil[ij]o\w+|milyon|milyar|[mb]ilh[ãõ]\w+|mil|mila|mille|mill|mio|mrd|mld|mln|mn|bn|tn|mds?|tsd|tausend|tys|tis"
    r"|lakhs?|lacs?|crores?|bin|rb|ribu|jt|juta|nghìn|ngàn|triệu|tỷ|тыс\w*|тис\w*|млн|млрд|миллион\w*|миллиард\w*)\b"
    r"|\s?(?:ألف|آلاف|مليون|مليار|هزار|میلیون|אלף|מיליון|हज़ार|हजार|लाख|करोड़|พัน|หมื่น|แสน|ล้าน)"
)
# After an amount of money these letters multiply it. Elsewhere they are units, such as metres and litres.
_MULTIPLIER_OF_MONEY = re.compile(r"(?i)(?:[kmbtl]|mm|cr)\b| (?:[kmb]|mm|cr)\b(?![-²³])| L$")
_MONEY_BEFORE = re.compile(r"(?:[$¢-¥₠-⃀]|\b(?:USD|EUR|GBP|CHF|INR|Rs\.?)) ?[-\u2212]?$")
_SIGN_OR_NUMERAL_BEFORE = re.compile(r"[▼▽△] ?$|[十百千万萬億亿]$")
_IN_BRACKETS = re.compile(rf"({_CURRENCY} ?)?\( ?({_CURRENCY} ?)?[\d.,' ]+%?( ?{_CURRENCY})? ?\)( ?{_CURRENCY})?")
_NO_CENTS = re.compile(r"([.,])[-–=]")  # as in "1.299,-"
_WITH_CENTS = re.compile(r"([0-9.,' ]+)\u2064([0-9]{2})")
_SPLIT_WITHIN_GROUPS = re.compile(r"[0-9]{1,3}([.,' ])(?:(?:[0-9]\u2063?){2}[0-9]\1?)+(?:(?!\1)[.,][0-9]+)?")
_CURRENCY_WITH_COMMA_GROUPS = re.compile(r"(?:(?<![A-Za-z])(?:US|AU?|CA?|NZ)?\$|[£¥￥₹₩]|USD|GBP|JPY|INR) ?-?$")
_SPLIT = "has digits in several elements, which may be several numbers; select one of the elements"
_MAX_CHARS = 100


def read_number(value: Any, decimal: str | None = None) -> int | float | None:
    """None if the text is empty. `decimal` is the decimal mark, if it is known."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = _BIDI_CONTROLS.sub("", as_text(value)).translate(_TO_PLAIN_MARKS).strip()
    text = " ".join(_LINE_OR_CELL_BREAK.sub(" | ", text).split())  # digits on two lines are two numbers
    if not text:
        return None
    if _SCIENTIFIC.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    found = _DIGITS.search(text)
    if found is None or len(found[0]) > _MAX_CHARS:
        raise RuleError("is not a number")
    before = text[: found.start()][-_MAX_CHARS:]
    after = text[found.end() :]
    _check_surroundings(before, after)
    digits = "".join(str(unicodedata.decimal(each, each)) for each in found[0])
    if CENTS_BOUNDARY in digits:
        if _POWER.fullmatch(digits) and not before and not after:
            raise RuleError("may be a power or a price with its cents; take its parts as two fields")
        number: int | float = _with_cents(digits, decimal)
    else:
        digits = _joined(digits, decimal)
        number = _number(digits, decimal or _decimal_mark(digits, before, after))
    # A whole number in brackets is most often a count, as in "Reviews (12)".
    bracketed = _IN_BRACKETS.fullmatch(text)
    if bracketed and (isinstance(number, float) or any(bracketed.groups())):
        raise RuleError("is in brackets, which can mean that it is negative; remove them with a replace step")
    return -number if _MINUS.search(before) else number


def _check_surroundings(before: str, after: str) -> None:
    """Refuses digits whose value is changed by what stands beside them."""
    if _DIGITS.search(after) or re.search("[¼-¾⅐-⅞]", before + after) or re.match("[., ]?[⁰¹²³⁴-⁹₀-₉]", after):
        raise RuleError("holds more than one number; choose one with a regex step")
    if _SIGN_OR_MULTIPLIER.match(after) or (_MONEY_BEFORE.search(before) and _MULTIPLIER_OF_MONEY.match(after)):
        raise RuleError("has a sign or a multiplier after its digits")
    if _SIGN_OR_NUMERAL_BEFORE.search(before):
        raise RuleError("has a sign or a numeral before its digits that can change their value")


def _with_cents(digits: str, decimal: str | None) -> float:
    """A price whose last two digits are in an element of their own, with no decimal mark before them."""
    match = _WITH_CENTS.fullmatch(digits)
    if match is None or not (match[1].isdigit() or _GROUPED.fullmatch(match[1])) or (decimal and decimal in digits):
        raise RuleError(_SPLIT)
    whole = re.sub(r"\D", "", match[1])
    return float(f"{whole}.{match[2]}")


def _joined(digits: str, decimal: str | None) -> str:
    """Joins the digits of several elements, if they are a counter's or their separators show one number."""
    if ELEMENT_BOUNDARY not in digits:
        return digits
    joined = digits.replace(ELEMENT_BOUNDARY, "")
    # "4.5" and "8" may be a rating and its count.
    is_counter = not re.search("[0-9]{2}", digits) and (joined.isdigit() or digits.count(ELEMENT_BOUNDARY) > 1)
    grouped = _SPLIT_WITHIN_GROUPS.fullmatch(digits)
    if is_counter or (grouped and grouped[1] != decimal and _GROUPED.match(joined)):
        return joined
    raise RuleError(_SPLIT)


def _decimal_mark(digits: str, before: str, after: str) -> str:
    """Tells the decimal mark from the separators among the digits, and from what stands beside them."""
    marks = re.findall(r"\D", digits)
    last = marks[-1] if marks else " "
    other = "," if last == "." else "."
    if last not in ".," or marks.count(last) > 1:
        return other
    if len(marks) == 1 and _GROUPED.fullmatch(digits):
        if last == "," and _CURRENCY_WITH_COMMA_GROUPS.search(before):
            return "."
        no_cents = _NO_CENTS.match(after)
        if no_cents and no_cents[1] == other:
            return other
        raise RuleError('can be read two ways; state the decimal mark, as in { number = "." }')
    return last


def _number(digits: str, mark: str) -> int | float:
    whole, has_mark, fraction = digits.partition(mark)
    if (has_mark and not fraction.isdigit()) or (whole and not whole.isdigit() and not _GROUPED.fullmatch(whole)):
        raise RuleError(f"is not one number with {mark!r} as its decimal mark")
    whole = re.sub(r"\D", "", whole)
    return float(f"{whole}.{fraction}") if has_mark else int(whole)
