"""The trap rule for endless calendars, and the patterns that find a date in a URL."""

import re
from time import gmtime

from crawlstream.agents.policies.traps.rule import QUERY_FILTERS_ID, Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.text import MONTHS
from crawlstream.agents.policies.traps.urls import has_item_id, origin_end, pagination_template, url_template

_FIRST_WEB_YEAR = 1990
_SHORTEST_MONTH_DAYS = 28

_YEAR = r"(?:1[89]|2[0-2])\d\d"
_MONTH = rf"(?:1[0-2]|0?[1-9]|{MONTHS})"
_SEP = r"(?:[-/_.]|%2F)"
_TIME = r"(?:T[\d:%A.Z+-]+)?"
# 2026-06-15, 2026/06, 2026/w24, 15.06.2026 or june-2026
_WRITTEN_DATE = (
    rf"{_YEAR}{_SEP}(?:(?:w|week{_SEP}?)\d\d?|{_MONTH}(?:{_SEP}\d\d?{_TIME})?)"
    rf"|(?:\d\d?[-.]\d\d?|(?:\d\d?{_SEP})?(?:{MONTHS})){_SEP}{_YEAR}"
)
_PACKED_DATE = rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])|1\d{{7}}00(?:000)?"  # 20260615, or a round timestamp
_UNITS = "year|month|week|day|date|jahr|monat|woche|datum|annee|mois|jour|anno|mese|ano|mes|dia|fecha"
# A date in any of those spellings, or the value of a parameter or folder that is named like one: ?month=6, /day/12.
_DATE = re.compile(
    rf"(?i)(?<![a-z\d])(?:{_WRITTEN_DATE}|{_PACKED_DATE})(?![a-z\d])|(?<=[?&;]t=)\d{{10}}\d*"
    rf"|(?<=[?&;_])(?:{_UNITS}|time|timestamp|ts|when)=(?:-?\d[^&;]*|{MONTHS})"
    rf"|(?<=/)(?:{_UNITS}|cal|calendar|kalender|agenda)/-?\d+(?=/?$|/?\?|/(?:{_UNITS})/)"
)
# ?m=6 and ?d=15 are parts of a date only beside a year, such as ?y=2026.
_SHORT_YEAR = re.compile(rf"[?&;](?:y|yr)={_YEAR}(?!\d)")
_SHORT_UNIT = re.compile(r"(?<=[?&;])(?:y|yr|m|mo|w|d)=\d+")
_LONE_YEAR = re.compile(rf"/{_YEAR}/?$")
# What may follow a date in a calendar's path, such as /week or /add-event. Anything else is an article's name.
_VIEW = re.compile(
    r"(?i)/?(?!article|story|post|news|entry)(?:[a-z]+|(?:add|new|create)[-_/]event|(?:hour|slot)[-/]\d+)?/?(?:\.[a-z]+)?"
)
_DAY_NUMBER = re.compile(r"[-/]?\d\d?(?:/|\.html?)?")
_MONTH_AT_END = re.compile(rf"{_YEAR}{_SEP}\d\d?/?$")
# Days counted from today: /events/-3, or any number in the query of /calendar.
_OFFSET = re.compile(r"(?i)[=/]-\d+(?:$|[&/])|/(?:cal|calendar|kalender|agenda)(?:\.\w+|/)?\?.*\d")
_DATED_TITLE = re.compile(
    rf"(?i)\b(?:{_WRITTEN_DATE}|(?:{MONTHS})\b[\w ,.]{{1,7}}{_YEAR}|week \d\d?\D{{1,4}}{_YEAR})\b"
)
_ANY_YEAR = re.compile(_YEAR)
# A cheap first test, for a lower-case URL. It matches every URL that has a date or an offset, and some others.
_DATE_HINT = re.compile(rf"{_YEAR}|\d{{10}}|[=/]-\d|{_UNITS}|cal|kalender|agenda|time|ts=|when=")
_PAGE_WORD = re.compile(r"(?i)[/?&]page")


class Calendars(Rule):
    """Pages that differ only by a date: `/cal/2026/06/15` links to `/cal/2026/06/16`, and so on for ever.

    A page is suspect if its URL has a date and nothing more particular, or a number that stands for a date. It is new
    if it has a link, other than to another date, or a phrase that no other calendar page had. So a day with an event
    keeps the crawl going.
    """

    id = 1
    name = "endless calendar"
    budget = 400
    continues_streak_of = QUERY_FILTERS_ID
    unchecked_streak = 2  # so a year, its months and their days are fetched whenever another page links to that year
    has_domain_budget = True

    def page_template(self, page: Page) -> str | None:
        template = date_template(page.url)
        if template:
            return template
        if _number_is_date(page) and not has_item_id(page.url):
            return url_template(page.url)
        return None

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        if self.streak(context) > self.unchecked_streak and not has_item_id(url):
            return _calendar_template(url)
        return None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        path_template = url_template(page.url).partition("?")[0]
        links = [_normalize_link(link, path_template) for link in page.internal_links()]
        # Both run, because each also records what it saw.
        has_new_link = page.has_new_link(stats, self.name, links)
        has_new_phrase = page.has_new_phrase(stats, self.name)
        return has_new_link or has_new_phrase or _is_archive_month(page)

    def refill_budget(self, page: Page, template: str, stats: TrapStats) -> None:
        super().refill_budget(page, template, stats)
        # A month may look empty while its days are not.
        super().refill_budget(page, _calendar_template(page.parent), stats)


def may_be_dated(url: str) -> bool:
    """A cheap test that is false only for a URL with no date."""
    return _DATE_HINT.search(url.lower(), origin_end(url)) is not None


def has_year(text: str) -> bool:
    return _ANY_YEAR.search(text) is not None


def date_template(url: str) -> str | None:
    """The URL without its dates: `/cal/2026/06/15` becomes `/cal/#`.

    None if it has no date, or also names something more particular, as `/news/2026/06/15/storm-hits-coast` does.
    """
    if not may_be_dated(url) or has_item_id(url):
        return None
    end = origin_end(url)
    target = _DATE.sub("#", url[end:])
    if _SHORT_YEAR.search(url):
        target = _SHORT_UNIT.sub("#", target)
    if "#" not in target:
        return None
    path = target.partition("?")[0]
    if "#" in path and not _VIEW.fullmatch(path.rpartition("#")[2]):
        return None
    return url[:end] + target


def _calendar_template(url: str) -> str:
    return date_template(url) or url_template(url)


def _normalize_link(link: str, page_path_template: str) -> str:
    """Reduces a link to another page of the calendar to its template. Any other link is returned as it is."""
    template = date_template(link)
    if template:
        return template
    template = url_template(link)
    is_calendar_page = template.partition("?")[0] == page_path_template or _LONE_YEAR.search(link)
    return template if is_calendar_page and not has_item_id(link) else link


def _number_is_date(page: Page) -> bool:
    """Whether a number in the URL stands for a date, though it is not spelt like one.

    It does in an offset such as `/events/-3`, in `/events/2026` if that links to its months, and in `/c?k=9731` if the
    page's title has a date.
    """
    url = page.url
    if may_be_dated(url):
        if _OFFSET.search(url):
            return True
        if _LONE_YEAR.search(url):
            folder = url.rstrip("/") + "/"
            if any(link.startswith(folder) and link != url and date_template(link) for link in page.links):
                return True
    if not (has_year(page.title) and _DATED_TITLE.search(page.title)):
        return False
    is_article_or_list = _DATE.search(url) or (pagination_template(url) and _PAGE_WORD.search(url))
    return not is_article_or_list and url_template(url) != url


def _is_archive_month(page: Page) -> bool:
    """Whether the page is a month, not of a future year, that links to only some of its days.

    A calendar's month links to all of them. An archive's links to those on which something was published.
    """
    url = page.url
    year = _ANY_YEAR.search(url, origin_end(url))
    if not year or not _FIRST_WEB_YEAR <= int(year[0]) <= gmtime(page.now).tm_year:
        return False
    days = {link for link in page.links if link.startswith(url) and _DAY_NUMBER.fullmatch(link, len(url))}
    return 0 < len(days) < _SHORTEST_MONTH_DAYS and _MONTH_AT_END.search(url) is not None
