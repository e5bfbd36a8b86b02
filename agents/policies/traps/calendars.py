"""Calendars: pages that differ only by a date, and link to the next one."""

import re
from time import gmtime

from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.rule import QUERY_FILTERS, Page, Rule
from crawlstream.agents.policies.traps.shapes import list_of, names_item, origin_end, shape
from crawlstream.agents.policies.traps.wording import MONTHS
from crawlstream.streams.clock import now

_YEAR = r"(?:1[89]|2[0-2])\d\d"
_MONTH = rf"(?:1[0-2]|0?[1-9]|{MONTHS})"
_GAP = r"(?:[-/_.]|%2F)"
_CLOCK = r"(?:T[\d:%A.Z+-]+)?"
_WRITTEN = (
    rf"{_YEAR}{_GAP}(?:(?:w|week{_GAP}?)\d\d?|{_MONTH}(?:{_GAP}\d\d?{_CLOCK})?)"
    rf"|(?:\d\d?[-.]\d\d?|(?:\d\d?{_GAP})?(?:{MONTHS})){_GAP}{_YEAR}"
)
_PACKED = rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])|1\d{{7}}00(?:000)?"  # 20260615, or a round timestamp
_UNITS = "year|month|week|day|date|jahr|monat|woche|datum|annee|mois|jour|anno|mese|ano|mes|dia|fecha"
_DATE = re.compile(
    rf"(?i)(?<![a-z\d])(?:{_WRITTEN}|{_PACKED})(?![a-z\d])|(?<=[?&;]t=)\d{{10}}\d*"
    rf"|(?<=[?&;_])(?:{_UNITS}|time|timestamp|ts|when)=(?:-?\d[^&;]*|{MONTHS})"
    rf"|(?<=/)(?:{_UNITS}|cal|calendar|kalender|agenda)/-?\d+(?=/?$|/?\?|/(?:{_UNITS})/)"
)
_SHORT_YEAR = re.compile(rf"[?&;](?:y|yr)={_YEAR}(?!\d)")
_SHORT_UNIT = re.compile(r"(?<=[?&;])(?:y|yr|m|mo|w|d)=\d+")
_LONE_YEAR = re.compile(rf"/{_YEAR}/?$")
# What may follow a date in a path. Anything else is an article's name.
_VIEW = re.compile(
    r"(?i)/?(?!article|story|post|news|entry)(?:[a-z]+|(?:add|new|create)[-_/]event|(?:hour|slot)[-/]\d+)?/?(?:\.[a-z]+)?"
)
_DAY_NUMBER = re.compile(r"[-/]?\d\d?(?:/|\.html?)?")
_MONTH_AT_END = re.compile(rf"{_YEAR}{_GAP}\d\d?/?$")
_FIRST_WEB_YEAR = 1990
_OFFSET = re.compile(r"(?i)[=/]-\d+(?:$|[&/])|/(?:cal|calendar|kalender|agenda)(?:\.\w+|/)?\?.*\d")
_DATED_TITLE = re.compile(rf"(?i)\b(?:{_WRITTEN}|(?:{MONTHS})\b[\w ,.]{{1,7}}{_YEAR}|week \d\d?\D{{1,4}}{_YEAR})\b")
_A_YEAR = re.compile(_YEAR)
_HINT = re.compile(rf"{_YEAR}|\d{{10}}|[=/]-\d|{_UNITS}|cal|kalender|agenda|time|ts=|when=")  # on the lower-case URL
_PAGED = re.compile(r"(?i)[/?&]page")


def may_be_dated(url: str) -> bool:
    return _HINT.search(url.lower(), origin_end(url)) is not None


def has_year(text: str) -> bool:
    return _A_YEAR.search(text) is not None


def without_dates(url: str) -> str | None:
    """None unless it names a date and nothing more particular."""
    end = origin_end(url)
    if not may_be_dated(url) or names_item(url):
        return None
    rest = _DATE.sub("#", url[end:])
    if _SHORT_YEAR.search(url):
        rest = _SHORT_UNIT.sub("#", rest)
    path = rest.partition("?")[0]
    if "#" not in rest or ("#" in path and not _VIEW.fullmatch(path.rpartition("#")[2])):
        return None
    return url[:end] + rest


def _family(url: str) -> str:
    return without_dates(url) or shape(url)


def _counts_days(page: Page) -> bool:
    """Whether a number that does not look like a date stands for one."""
    url = page.url
    if may_be_dated(url):
        if _OFFSET.search(url):
            return True
        if _LONE_YEAR.search(url):
            inside = url.rstrip("/") + "/"
            if any(link.startswith(inside) and link != url and without_dates(link) for link in page.links):
                return True
    if not (has_year(page.title) and _DATED_TITLE.search(page.title)):
        return False
    is_other = _DATE.search(url) or (list_of(url) and _PAGED.search(url))
    return not is_other and shape(url) != url


def _picks_days(page: Page) -> bool:
    """A calendar's month links to all its days. An archive's links to those on which something was published."""
    year, url = _A_YEAR.search(page.url, origin_end(page.url)), page.url
    if not year or not _FIRST_WEB_YEAR <= int(year[0]) <= gmtime(now()).tm_year:
        return False
    days = {link for link in page.links if link.startswith(url) and _DAY_NUMBER.fullmatch(link, len(url))}
    return 0 < len(days) < 28 and _MONTH_AT_END.search(url) is not None


class Calendars(Rule):
    number = 1
    name = "endless calendar"
    patience = 400
    continues = QUERY_FILTERS
    unread_steps = 2  # a year, its months and their days are fetched whenever another page links to that year
    shares_patience = True

    def family_of_page(self, page: Page) -> str | None:
        if form := without_dates(page.url):
            return form
        return shape(page.url) if _counts_days(page) and not names_item(page.url) else None

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        return _family(url) if self.steps(trail) > self.unread_steps and not names_item(url) else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        path = shape(page.url).partition("?")[0]

        def gist(link: str) -> str:
            if form := without_dates(link):
                return form
            form = shape(link)
            is_view = form.partition("?")[0] == path or _LONE_YEAR.search(link)
            return form if is_view and not names_item(link) else link

        links = [gist(link) for link in page.own_links()]
        return page.shows(notes, self.name, links) | page.has_new_phrase(notes, self.name) or _picks_days(page)

    def credit(self, page: Page, family: str, notes: Notes) -> None:
        super().credit(page, family, notes)
        super().credit(page, _family(page.parent), notes)  # a month may look empty while its days are not
