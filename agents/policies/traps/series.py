"""The trap rule for a series of plain numbers with no end, such as a calendar that counts its days."""

import re

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.rule import Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.urls import has_item_id, origin_end

_MAX_STEP = 31
_SECONDS_PER_HOUR = 3600
_CALENDAR_COST = 5  # so 400 such pages spend the whole budget
_NUMBER = re.compile(r"(?:(?<=[=/])-)?\d{1,18}")
_DIGITS = re.compile(rb"-?\d{1,18}")
_CALENDAR_WORDS = r"\b(?:day|week|month|calendar|agenda|events|schedule|bookings?)\b"
_NAMES_A_CALENDAR = re.compile(_CALENDAR_WORDS, re.IGNORECASE)
_DATE = re.compile(rf"\b(?:{text.MONTHS})\b|\b\d{{1,4}}[-./]\d\d?[-./]\d{{1,4}}\b|\b\d{{4}}-\d\d\b".encode())
_TIME = re.compile(rf"\d:\d\d|{_CALENDAR_WORDS}".encode())
_PART_OF_DATE = re.compile(rf"(?:\b\d+|#)(?:st|nd|rd|th)?(?!\w)|\b(?:{text.MONTHS}|{text.DAYS})\b".encode())


class Numbers(Rule):
    """Pages that each link to the next number, and say nothing but that number or a date: `/c/9731`, `/c/9732`.

    A page is suspect if its URL is its parent's with a number one step on. It is new if it has a link, a picture or any
    text that the others lacked, leaving out dates and its own number. So a price is enough to make a product new.
    """

    id = 7
    name = "endless numbers"
    budget = 2000
    unchecked_streak = 10  # so only one page in ten of a real series is searched

    def page_template(self, page: Page) -> str | None:
        if not is_next_number(page.url, page.parent):
            return None
        if has_item_id(page.url) and not _is_named_as_calendar(page):
            return None
        return _template(page.url)

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        if self.streak(context) > self.unchecked_streak and is_next_number(url, parent):
            return _template(url)
        return None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        own_numbers = _numbers(page.url)
        items = text.pictures(page.body)
        dates = []
        for node in text.text_nodes(page.body):
            masked = _without_own_numbers(node, own_numbers)
            if _DATE.search(node):
                dates.append(masked)
            is_about_time = _DATE.search(node) or _TIME.search(node)
            items.append(_PART_OF_DATE.sub(b"#", masked) if is_about_time else masked)
        for link in page.internal_links():
            link_template = _template(link)
            is_in_a_series = link_template == template or stats.count(f"{self.id} {link_template}") > 0
            items.append(link_template.encode() if is_in_a_series else _without_own_numbers(link.encode(), own_numbers))
        page.has_new_date = page.has_new_item(stats, f"dates of {template}", dates)
        return page.has_new_item(stats, template, items)

    def cost(self, page: Page) -> int:
        return _CALENDAR_COST if page.has_new_date or _is_named_as_calendar(page) else 1


def is_next_number(url: str, parent: str) -> bool:
    """Whether the URLs differ only by numbers, and each of those by a small step or by whole hours of seconds."""
    if abs(len(url) - len(parent)) > 2 or url == parent or _without_digits(url) != _without_digits(parent):
        return False
    if _template(url) != _template(parent):
        return False
    steps = (abs(new - old) for new, old in zip(_numbers(url), _numbers(parent), strict=False))
    return all(step <= _MAX_STEP or step % _SECONDS_PER_HOUR == 0 for step in steps)


def _without_digits(url: str) -> bytes:
    """A cheap stand-in for `_template`."""
    return url.encode().translate(None, b"-0123456789")


def _template(url: str) -> str:
    start = origin_end(url)
    return url[:start] + _NUMBER.sub("#", url[start:])


def _numbers(url: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(url, origin_end(url))]


def _without_own_numbers(item: bytes, own_numbers: list[int]) -> bytes:
    """Masks the numbers of the page's URL, and those of its neighbours."""

    def mask(number: re.Match[bytes]) -> bytes:
        is_own = any(abs(abs(int(number[0])) - abs(own)) <= _MAX_STEP for own in own_numbers)
        return b"#" if is_own else number[0]

    return _DIGITS.sub(mask, item)


def _is_named_as_calendar(page: Page) -> bool:
    return _NAMES_A_CALENDAR.search(f"{page.title} {page.url[origin_end(page.url) :]}") is not None
