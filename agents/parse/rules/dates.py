"""The `date` step: reads a date into ISO 8601. What could mean two days is refused, and nothing is taken from today."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from crawlstream.agents.parse.rules.date_languages import names_a_month, translations
from crawlstream.agents.parse.rules.date_years import check_year, with_gregorian_year
from crawlstream.agents.parse.rules.limits import RuleError
from crawlstream.agents.parse.rules.templates import as_text
from crawlstream.schemas.steps import DATE_ORDERS, DATE_UNITS

_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9:.,]+(?:Z|[-+][0-9:]+)?)?|[0-9]{8}(T[0-9]{6}Z?)")
_NUMERIC = re.compile(
    r"(?<![\d:])(\d{1,4})(?:([-/.]) ?|\s*[年년]\s*)(\d{1,2})(?:\2 ?|\s*[月월]\s*)(\d{1,4})(?![\d:])[日일]?"
)
_YEAR = re.compile(r"(?<![\d:+])\d{4}(?!\d)")
_TIME = re.compile(r"(?i)\d(?::\d|h| ?[ap]\.?m)")
_OFFSET_AFTER_UTC = re.compile(r"\b(?:GMT|UTC) ?(?=[-+]\d)")
_DOTTED_CLOCK = re.compile(r"(?i)(?<![\d.:])(\d\d?)\.(\d\d)(?= ?(?:[ap]\.?m|uhr|uur|(?-i:[A-Z]{1,3}T|UTC))\b)")
_CLOCK_WITH_H = re.compile(r"(?<![\w.:])(\d\d?)h(\d\d)?\b")
_TIME_RANGE = re.compile(r"(?i)(?::\d\d [-–] |:\d\d–)\d\d?:\d\d|[ap]\.?m\.? ?[-–] ?[\d:]+ ?[ap]\.?m")
_SMALL_WORDS = re.compile(r"(?i)(?<![^\W\d])(?:de|del|um|à|uhr|er|om|às|alle|the)\b\.?|@")
_ZONE_AT_END = re.compile(r"(?:(?<![^\W\d])(?![AP]M\b)[A-Z]{1,5})?(?: ?[-+]\d\d?(?::?\d\d)?)?$")
_CLOCK = r"\d\d?(?::\d\d(?::\d\d)?(?i: ?[ap]\.?m\b\.?)?|(?i: ?[ap]\.?m\b\.?))(?: ?[A-Z]{1,5}\b)?(?: ?[-+]\d[\d:]*)?"
# The last of these ends the date. What follows it is a remark.
_DATE_PART = re.compile(rf"{_NUMERIC.pattern}|{_YEAR.pattern}|{_CLOCK}")
_REMARK = re.compile(r"\W*+(?:\d++\W*+)?(?:[a-zA-Z]{2}|[^\W\d_a-zA-Z])")
_DIVIDER = re.compile(r" ?[|·•]| [-–—/] ")
# Only names with one meaning. CST and IST have three each.
_ZONES: dict[str, float] = {"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "WIB": 7, "HKT": 8, "SGT": 8}
_ZONES |= {"JST": 9, "KST": 9, "AWST": 8, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10}
# The offset of these depends on the day.
_REGIONS = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_AMBIGUOUS = 'can be read two ways; state the order, as in { date = "dmy" }'
_MAX_CHARS = 200


def read_date(value: Any, *formats: str, language: Callable[[], str | None] = lambda: None) -> str | None:
    """A day, or a moment with its offset if the text has one. None if the text is empty.

    `language` gives the page's language. It is asked only about a month or a year that has two meanings.
    """
    text = " ".join(as_text(value).split())
    if not text:
        return None
    for form in formats or ("",):
        if len(text) > _MAX_CHARS:
            break
        try:
            if form in DATE_UNITS:
                return datetime.fromtimestamp(float(text) / DATE_UNITS[form], UTC).isoformat()
            if form in ("", *DATE_ORDERS):
                return _read_any_format(text, form, language)
            return _read_format(text, form)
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


def _read_any_format(text: str, order: str, language: Callable[[], str | None]) -> str:
    text = with_gregorian_year(text, language).strip()
    if iso := _ISO.fullmatch(text):
        check_year(int(text[:4]), month_is_named=False)
        moment = datetime.fromisoformat(text)
        has_time = iso[1] or iso[2]
        return moment.isoformat() if has_time else moment.date().isoformat()
    text = _OFFSET_AFTER_UTC.sub("", text)  # dateutil turns GMT+2 into -2
    text = _DOTTED_CLOCK.sub(r"\1:\2", text)
    text = _CLOCK_WITH_H.sub(lambda clock: f"{clock[1]}:{clock[2] or '00'}", text)
    text = " ".join(_SMALL_WORDS.sub(" ", text).split())
    if _TIME_RANGE.search(text):
        raise RuleError("holds two times; choose one with a regex step")
    try:
        return _read_any_language(text, order, language)
    except ValueError:
        bare, may_qualify_time = _without_remarks(text)
        if bare == text:
            raise
    date = _read_any_language(bare, order, language)
    return date.partition("T")[0] if may_qualify_time else date


def _without_remarks(text: str) -> tuple[str, bool]:
    """The text without remarks such as "6 min read", and whether one could change the time, as "at night" would.

    What names a month or holds a year is no remark, so a range or a second date stays, and is refused.
    """
    parts = list(_DATE_PART.finditer(text))
    if not parts:
        return text, False
    start = max(text.rfind(divider, 0, parts[0].start()) for divider in "|·•") + 1
    if not _is_remark(text[:start]):
        start = 0
    after = text[parts[-1].end() :]
    if not _is_remark(after):
        return text[start:], False
    return text[start : parts[-1].end()], not _DIVIDER.match(after)


def _is_remark(text: str) -> bool:
    """A month counts only beside a number, since many short words are one in some language."""
    beside_numbers = re.findall(r"[^\s\d]*\W*\d+\W*[^\s\d]*", text)
    return bool(_REMARK.match(text)) and not any(map(names_a_month, beside_numbers))


def _read_any_language(text: str, order: str, language: Callable[[], str | None]) -> str:
    try:
        return _read_english(text, order)
    except ValueError as error:
        failure = error
    # dateparser knows one meaning of every zone's name, so the zone is kept from it.
    at_end = _ZONE_AT_END.search(text) if _TIME.search(text) else None
    zone = at_end[0] if at_end else ""
    dates: dict[str, list[str]] = {}
    for translation in translations(text.removesuffix(zone)):
        try:
            dates.setdefault(_read_english(f"{translation.english} {zone}", order), translation.languages)
        except RuleError as error:
            failure = error
        except ValueError:
            continue
    if not dates:
        raise failure
    if len({date[:10] for date in dates}) == 1:
        return next(iter(dates))
    for date, languages in dates.items():
        if language() in languages:
            return date
    raise RuleError("can be read two ways, since its month differs by language; put it in English with a replace step")


def _read_english(text: str, order: str) -> str:
    from dateutil import parser

    text = _without_label(text)
    text = re.sub(r"(?<=\d)\.(?= ?[A-Za-z][a-z]{2})|[|·•]| [-–—] ", " ", text)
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
    check_year(one.year, month_is_named=True)
    if one == other and not _TIME.search(text):  # a stray number was taken for the hour
        raise ValueError
    return str(one.isoformat() if one == other else one.date().isoformat())


def _numeric_day(first: str, second: str, third: str, order: str) -> str:
    """The one day that three numbers can mean. Raises ValueError if there is none."""
    for number in (first, third):
        if len(number) > 2:
            check_year(int(number), month_is_named=False)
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


def _without_label(text: str) -> str:
    """The text from its first digit or month on, which drops a weekday or "Posted on"."""
    for token in re.finditer(r"\d|[^\W\d_]+", text):
        if token[0].isdigit() or _parser_info().month(token[0]):
            return text[token.start() :]
    return text


def _zone_offset(name: str | None, offset: int | None) -> int | ZoneInfo | None:
    if offset is not None or not name:
        return offset
    if name in _REGIONS:
        return ZoneInfo(_REGIONS[name])
    if name not in _ZONES:
        raise RuleError(f"has the zone {name}, which has no one offset; remove it with a replace step")
    return int(_ZONES[name] * 3600)


@cache
def _parser_info() -> Any:
    from dateutil.parser import parserinfo

    return parserinfo()
