"""Rewrites the year of a date as four Gregorian digits, where the text says which year it is."""

import re
from collections.abc import Callable

from crawlstream.agents.parse.rules.limits import RuleError

# The Gregorian year before each era's first. These calendars have the Gregorian months and days.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "民國": 1911, "民国": 1911}
_ERAS |= {"R": 2018, "H": 1988, "S": 1925}
_ERA_YEAR = re.compile(r"(令和|平成|昭和|大正|民[國国]|\b[RHS](?=\d\d?[./]\d\d?[./]\d)) ?(\d{1,3}|元)(?= ?[年./-])")
_BUDDHIST_ERA = 543
_BUDDHIST_YEAR = re.compile(r"(?<![\d:+])(?:(?:พ\. ?ศ\.|B\.?E\.?) ?)?(\d{4})(?!\d)(?: ?B\.?E\b\.?)?")
_BUDDHIST_YEARS = range(2484, 2700)  # before these, the Thai year began in April
_SIGN_OF_BUDDHIST_ERA = re.compile(r"[ก-๙]|\bB\.?E\b")
_SHORT_YEAR = re.compile(r"(?<!\d)['‘’](\d\d)(?![\d'’:])")
# Years of other calendars that are, or were lately, in use: the Republic of China's, Hijri, Buddhist and Hebrew.
_ROC_YEARS = range(60, 200)
_HIJRI_YEARS = range(1250, 1500)
_FUTURE_YEARS = (range(2400, 2700), range(5600, 5900))
_OTHER_CALENDAR = re.compile(r"\d ?(?:هـ|ه\.? ?[شق]|A\.?H\b|B\.S\.)|明治|民[國国]前|वि\.? ?सं|ዓ[./]ም")
_NOT_GREGORIAN = 'seems to be of another calendar; if it is Gregorian, state its format, as in { date = "%Y/%m/%d" }'


def with_gregorian_year(text: str, language: Callable[[], str | None]) -> str:
    """`language` gives the page's language. It is asked only about a year that may be Buddhist."""
    if _OTHER_CALENDAR.search(text):
        raise RuleError(_NOT_GREGORIAN)

    def from_buddhist(match: re.Match[str]) -> str:
        year = int(match[1])
        if year in _BUDDHIST_YEARS and (_SIGN_OF_BUDDHIST_ERA.search(text) or language() == "th"):
            return str(year - _BUDDHIST_ERA)
        return match[0]

    rewritten = _BUDDHIST_YEAR.sub(from_buddhist, text)
    rewritten = _ERA_YEAR.sub(_from_era, rewritten)
    return _SHORT_YEAR.sub(_from_short_year, rewritten)


def check_year(year: int, *, month_is_named: bool) -> None:
    """Refuses a year that is more likely another calendar's. The Hijri calendars have other names for their months."""
    is_past = year in _ROC_YEARS or year in _HIJRI_YEARS
    if (is_past and not month_is_named) or any(year in years for years in _FUTURE_YEARS):
        raise RuleError(_NOT_GREGORIAN)


def _from_era(match: re.Match[str]) -> str:
    year = 1 if match[2] == "元" else int(match[2])
    return f" {_ERAS[match[1]] + year}"


def _from_short_year(match: re.Match[str]) -> str:
    """A year from '40 to '69 may be of either century, so it stays, and is refused."""
    year = int(match[1])
    if year < 40:
        return f" {2000 + year}"
    return f" {1900 + year}" if year >= 70 else match[0]
