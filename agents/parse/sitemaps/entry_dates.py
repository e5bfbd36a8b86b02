"""Reads the dates of a sitemap's or a feed's entries."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from crawlstream.agents.parse.rules.dates import read_date
from crawlstream.agents.parse.rules.limits import RuleError

_LONGEST_DATE = 64
_MOST_FAILURES = 20  # a text that is no date is tried in every language, which is slow
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")
_UNIX_TIME = re.compile(r"(1[0-9]{9})(?:[0-9]{3})?")
_ZONE_NAME = re.compile(r"(?<=[\dMm]) \(?[A-Z]{2,4}T\)?$")


class EntryDates:
    """For one document. It reads W3C and RFC 822 dates, which sites mix up, and with `any_form` all others."""

    def __init__(self, *, any_form: bool) -> None:
        self._failures_left = _MOST_FAILURES if any_form else 0

    def first_timestamp(self, dates: tuple[str, ...]) -> float | None:
        """Of the first date that can be read. One with no zone is in UTC."""
        for date in dates:
            if not date or len(date) > _LONGEST_DATE:
                continue
            timestamp = _read_standard(date)
            if timestamp is None and self._failures_left:
                timestamp = _read_any_form(date)
                if timestamp is None:
                    self._failures_left -= 1
            if timestamp is not None:
                return timestamp
        return None


def _read_standard(date: str) -> float | None:
    if len(date) < 8 and _YEAR_OR_MONTH.fullmatch(date):
        date = f"{date}-01-01"[:10]
    if unix_time := _UNIX_TIME.fullmatch(date):
        return float(unix_time[1])
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            return _timestamp(read(date.upper()))
        except (ValueError, OverflowError, IndexError):
            continue
    return None


def _read_any_form(date: str) -> float | None:
    """Of two readings, as of 03/04/2024, the later counts, so that no new entry is taken for an old one."""
    date = _ZONE_NAME.sub("", date)  # a name such as CST has several meanings, and hours do not matter here
    readings = []
    for order in ("dmy", "mdy"):
        with suppress(RuleError, ValueError, OverflowError):
            readings.append(_timestamp(datetime.fromisoformat(read_date(date, order) or "")))
    return max(readings, default=None)


def _timestamp(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
