"""The `date` step: reads a date into ISO 8601. What could mean two days is refused, and nothing is taken from today."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.templates import as_text
from crawlstream.schemas.steps import DATE_ORDERS, DATE_UNITS

_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9:.,]+(?:Z|[-+][0-9:]+)?)?|[0-9]{8}(T[0-9]{6}Z?)")
_NUMERIC = re.compile(
    r"(?<![\d:])(\d{1,4})(?:([-/.]) ?|\s*[年년]\s*)(\d{1,2})(?:\2 ?|\s*[月월]\s*)(\d{1,4})(?![\d:])[日일]?"
)
_YEAR = re.compile(r"(?<![\d:+])\d{4}(?!\d)")
_TIME = re.compile(r"(?i)\d(?::\d|h| ?[ap]\.?m)")
_WORD = re.compile(r"[^\W\d_]+\.?")
_OFFSET_AFTER_UTC = re.compile(r"\b(?:GMT|UTC) ?(?=[-+]\d)")
# German, French, Spanish, Italian, Portuguese and Dutch, where they differ from English.
_MONTHS = {
    "Jan": "januar jänner janvier janv enero ene gennaio janeiro januari",
    "Feb": "februar février févr febrero febbraio fevereiro fev februari",
    "Mar": "märz mär mrz mars marzo março maart mrt",
    "Apr": "avril avr abril abr aprile",
    "May": "mai mayo maggio maio mei",
    "Jun": "juni juin junio giugno junho",
    "Jul": "juli juillet juil julio luglio julho",
    "Aug": "août agosto augustus",
    "Sep": "septembre septiembre settembre setembro",
    "Oct": "oktober okt octobre octubre ottobre outubro",
    "Nov": "novembre noviembre novembro",
    "Dec": "dezember dez décembre déc diciembre dic dicembre dezembro",
}
_ENGLISH = {name: month for month, names in _MONTHS.items() for name in names.split()}
_FILLERS = frozenset({"de", "del", "um", "à", "uhr", "er", "om", "às", "alle", "the"})
# Only names with one meaning. CST and IST have three each.
_ZONES = {"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_AMBIGUOUS = 'can be read two ways; state the order, as in { date = "dmy" }'
_MAX_CHARS = 200


def read_date(value: Any, *formats: str) -> str | None:
    """A day, or a moment with its offset if the text has one. None if the text is empty."""
    text = " ".join(as_text(value).split())
    if not text:
        return None
    for form in formats or ("",):
        if len(text) > _MAX_CHARS:
            break
        try:
            if form in DATE_UNITS:
                return datetime.fromtimestamp(float(text) / DATE_UNITS[form], UTC).isoformat()
            return _read_any_format(text, form) if form in ("", *DATE_ORDERS) else _read_format(text, form)
        except RuleError:
            if len(formats) < 2:
                raise
        except (ValueError, OverflowError, OSError):
            pass
    raise RuleError(f"is not a date as {' or '.join(formats)}" if formats else "is not a date")


def _read_format(text: str, form: str) -> str:
    """The result is only as precise as the `strptime` format: a moment, a day, a month or a year."""
    moment = datetime.strptime(text, form)
    codes = set(re.findall("%(.)", form))
    if codes & set("HIX"):
        return moment.isoformat()
    if codes & set("djuwaA"):
        return moment.date().isoformat()
    if codes & set("mbB"):
        return f"{moment.year:04}-{moment.month:02}"
    return f"{moment.year:04}"


def _read_any_format(text: str, order: str) -> str:
    if iso := _ISO.fullmatch(text):
        moment = datetime.fromisoformat(text)
        has_time = iso[1] or iso[2]
        return moment.isoformat() if has_time else moment.date().isoformat()
    from dateutil import parser

    text = _OFFSET_AFTER_UTC.sub("", text)  # dateutil turns GMT+2 into -2
    text = _without_label(_WORD.sub(_in_english, text))
    text = re.sub(r"(?<=\d)\.(?= ?[A-Z][a-z]{2})|[|·•]| [-–] ", " ", text)
    if numeric := _NUMERIC.search(text):
        day = _numeric_day(numeric[1], numeric[3], numeric[4], order)
        text = text[: numeric.start()] + day + text[numeric.end() :]
    elif not any(map(_parser_info().month, re.findall("[A-Za-z]+", text))):
        raise ValueError
    # dateutil fills in what is missing from a default. Two different defaults show what the text does not say.
    one = parser.parse(text, default=datetime(2004, 1, 1), tzinfos=_zone_offset)
    other = parser.parse(text, default=datetime(2008, 3, 28, 1), tzinfos=_zone_offset)
    if one.date() != other.date() or f"{one.year:04}" not in _YEAR.findall(text):
        raise RuleError("is not a whole date: it needs a day, a month and a year of four digits")
    if one == other and not _TIME.search(text):  # a stray number was taken for the hour
        raise ValueError
    return str(one.isoformat() if one == other else one.date().isoformat())


def _numeric_day(first: str, second: str, third: str, order: str) -> str:
    """The one day that three numbers can mean. Raises ValueError if there is none."""
    if len(first) == 4:
        orders = ["ymd"]
    elif order:
        orders = [order]
    elif len(third) == 4:
        orders = ["dmy", "mdy"]
    else:
        raise RuleError(_AMBIGUOUS)
    days = set()
    for each in orders:
        parts = dict(zip(each, (first, second, third), strict=True))
        year_code = "%Y" if len(parts["y"]) == 4 else "%y"
        try:
            days.add(datetime.strptime("{y} {m} {d}".format_map(parts), f"{year_code} %m %d").date())
        except ValueError:
            continue
    if len(days) > 1:
        raise RuleError(_AMBIGUOUS)
    [found] = days
    return found.isoformat()


def _in_english(word: re.Match[str]) -> str:
    name = word[0].removesuffix(".").lower()
    return " " if name in _FILLERS else _ENGLISH.get(name, word[0])


def _without_label(text: str) -> str:
    """The text from its first digit or month on, which drops a weekday or "Posted on"."""
    for token in re.finditer(r"\d|[^\W\d_]+", text):
        if token[0].isdigit() or _parser_info().month(token[0]):
            return text[token.start() :]
    return text


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if offset is None and name and name not in _ZONES:
        raise RuleError(f"has the zone {name}, which has no one offset; remove it with a replace step")
    return _ZONES[name] * 3600 if offset is None and name else offset


@cache
def _parser_info() -> Any:
    from dateutil.parser import parserinfo

    return parserinfo()
