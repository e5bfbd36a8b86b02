"""Dates as ISO 8601. What could mean two days is refused, and nothing is filled in from today."""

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
_TWO_WAYS = 'can be read two ways; state the order, as in { date = "dmy" }'
_LONGEST = 200


def read_date(value: Any, *formats: str) -> str | None:
    """A day, or a moment with its offset if the text has one. None if the text is empty."""
    if not (text := " ".join(as_text(value).split())):
        return None
    for form in formats or ("",):
        try:
            if len(text) > _LONGEST:
                break
            if form in DATE_UNITS:
                return datetime.fromtimestamp(float(text) / DATE_UNITS[form], UTC).isoformat()
            return _freely(text, form) if form in ("", *DATE_ORDERS) else _by_format(text, form)
        except RuleError:
            if len(formats) < 2:
                raise
        except (ValueError, OverflowError, OSError):
            pass
    raise RuleError(f"is not a date as {' or '.join(formats)}" if formats else "is not a date")


def _by_format(text: str, form: str) -> str:
    moment, codes = datetime.strptime(text, form), set(re.findall("%(.)", form))
    if codes & set("HIX"):
        return moment.isoformat()
    return moment.isoformat()[: 10 if codes & set("djuwaA") else 7 if codes & set("mbB") else 4]


def _freely(text: str, order: str) -> str:
    if iso := _ISO.fullmatch(text):
        return datetime.fromisoformat(text).isoformat()[: None if iso[1] or iso[2] else 10]
    from dateutil import parser

    text = _without_label(_WORD.sub(_in_english, _OFFSET_AFTER_UTC.sub("", text)))  # dateutil turns GMT+2 into -2
    text = re.sub(r"(?<=\d)\.(?= ?[A-Z][a-z]{2})|[|·•]| [-–] ", " ", text)
    if numeric := _NUMERIC.search(text):
        text = f"{text[: numeric.start()]}{_day(numeric[1], numeric[3], numeric[4], order)}{text[numeric.end() :]}"
    elif not any(map(_words().month, re.findall("[A-Za-z]+", text))):
        raise ValueError
    # What the text does not say differs between these.
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2004, 1, 1), datetime(2008, 3, 28, 1))
    )
    if one.date() != other.date() or f"{one.year:04}" not in _YEAR.findall(text):
        raise RuleError("is not a whole date: it needs a day, a month and a year of four digits")
    if one == other and not _TIME.search(text):  # a stray number was taken for the hour
        raise ValueError
    return str(one.isoformat() if one == other else one.date().isoformat())


def _day(first: str, second: str, third: str, order: str) -> str:
    if len(first) == 4:
        orders = ["ymd"]
    elif order or len(third) == 4:
        orders = [order] if order else ["dmy", "mdy"]
    else:
        raise RuleError(_TWO_WAYS)
    days = set()
    for each in orders:
        year, month, day = ({"ymd": (first, second, third), "dmy": (third, second, first)}).get(
            each, (third, first, second)
        )
        try:
            days.add(datetime.strptime(f"{year} {month} {day}", f"%{'Y' if len(year) == 4 else 'y'} %m %d").date())
        except ValueError:
            continue
    if len(days) > 1:
        raise RuleError(_TWO_WAYS)
    [found] = days
    return found.isoformat()


def _in_english(word: re.Match[str]) -> str:
    name = word[0].removesuffix(".").lower()
    return " " if name in _FILLERS else _ENGLISH.get(name, word[0])


def _without_label(text: str) -> str:
    """From the first digit or month on, which drops a weekday or "Posted on"."""
    for token in re.finditer(r"\d|[^\W\d_]+", text):
        if token[0].isdigit() or _words().month(token[0]):
            return text[token.start() :]
    return text


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is None and name and name not in _ZONES:
        raise RuleError(f"has the zone {name}, which has no one offset; remove it with a replace step")
    return _ZONES[name] * 3600 if offset is None and name else offset


@cache
def _words() -> Any:
    from dateutil.parser import parserinfo

    return parserinfo()
