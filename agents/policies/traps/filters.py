"""Filters and sort orders, whose combinations list the same things again and again."""

import re
from collections.abc import Set
from functools import lru_cache
from zlib import crc32

from crawlstream.agents.policies.traps.calendars import without_dates
from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.rule import QUERY_FILTERS, Page, Rule, origin
from crawlstream.agents.policies.traps.shapes import names_item, shape, terms, without_page_number

_VALUES = re.compile(r"[,+|]|%2[Cc0]|%7[Cc]")
_SEVERAL = re.compile(r"[&;,+|%]")
_MOST_CHANGED = 2  # by one click: a sort key and its direction, or a name and a value in a path
_OFFERS_KEPT = 4


@lru_cache(maxsize=256)  # a listing is the parent of many
def _facets(url: str) -> frozenset[str]:
    """The names and values of its query, but for page numbers and dates."""
    query = "&" + (without_dates(url) or url).partition("?")[2]
    pairs = (pair.partition("=") for pair in without_page_number(query).replace(";", "&").split("&"))
    named = [(name, values) for name, _, values in pairs if name and "#" not in name + values]
    return frozenset(f"{name}={value}" for name, values in named for value in _VALUES.split(values))


def _one_click(here: Set[str], there: Set[str]) -> bool:
    return len(there - here) <= _MOST_CHANGED and len(here - there) <= _MOST_CHANGED


def _path(url: str) -> str:
    return without_page_number(url.partition("?")[0]).rstrip("/")


def carrier(url: str, listing: str) -> str | None:
    """If a link to another page takes a listing's whole query along, the link without it."""
    path, _, query = url.partition("?")
    pairs, carried = query.split("&"), set(listing.partition("?")[2].split("&"))
    if not carried < {"", *pairs} or not query or (_path(url) == _path(listing) and not names_item(url)):
        return None
    return path + "?" + "&".join(pair for pair in pairs if pair not in carried)


def _new_items(page: Page, links: list[str], notes: Notes) -> list[str]:
    """Without the filters that a link to an item may carry along."""
    carried, items = set(page.url.partition("?")[2].split("&")), []
    for link in links:
        if not notes.has_met(link):
            path, _, query = without_page_number(without_dates(link) or link).partition("?")
            named = names_item(link)
            own = (pair for pair in query.split("&") if pair not in carried and (not named or names_item("?" + pair)))
            items.append(f"{path}?{'&'.join(own)}")
    return items


class QueryFilters(Rule):
    number = QUERY_FILTERS
    name = "multiplying filters"
    patience = 800
    shares_patience = True

    def family_of_page(self, page: Page) -> str | None:
        if len(mine := self._combination(page.url)) < 2:
            return None
        start, changed, nested = _path(page.url), set[str](), 0
        for link in page.links:
            if link.startswith(start) and _path(link) == start and _one_click(mine, theirs := _facets(link)):
                changed.update(facet.partition("=")[0] for facet in theirs - mine)
                nested += theirs > mine or theirs < mine
                if len(changed) > 1 or nested > 1:
                    return shape(start + "/")
        return None

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        if "?" not in parent or len(theirs := self._combination(url)) < 2 or _path(url) != _path(parent):
            return None
        mine = _facets(parent)
        turns_page = mine == theirs and self.steps(trail) < 2 and sorted(terms(url)) != sorted(terms(parent))
        return shape(_path(url) + "/") if _one_click(mine, theirs) and not turns_page else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        start, others, values = _path(page.url), [], list[str]()
        for link in page.own_links():
            if _path(link) == start and not names_item(link):
                values += _facets(link)
            else:
                others.append(link)
        things = _new_items(page, others, notes) + values
        return page.shows(notes, self.name, things) | page.has_new_words(notes, self.name)

    @staticmethod
    def _combination(url: str) -> Set[str]:
        at = url.find("?")
        return _facets(url) if at > 0 and _SEVERAL.search(url, at) and not names_item(url) else set()


class PathFilters(Rule):
    """A folder's children differ from its siblings. A filter offers again what the page before it offered."""

    number = 4
    name = "multiplying filters"
    patience = 800

    def family_of_page(self, page: Page) -> str | None:
        url, trail = page.url, page.trail
        known = trail.rule == self.number
        if not (known or trail.offers or url.count("/") > max(3, page.parent.count("/"))):
            return None
        last = url.rstrip("/").rpartition("/")[2]
        links = [link for link in page.links if last in link]
        if len(links) < 2:
            return None
        mine = set(parts := terms(url))
        near = [(more, theirs) for link in links if _one_click(mine, theirs := set(more := terms(link)))]
        if any(len(more) - len(theirs) > len(parts) - len(mine) and theirs == mine for more, theirs in near):
            return None  # a tree that uses the same names at each level
        offers = {crc32("/".join(sorted(theirs - mine)).encode()) for _, theirs in near if theirs > mine}
        page.offers = tuple(sorted(offers)[:_OFFERS_KEPT]) if len(offers) > 1 else ()
        again = len(offers.intersection(trail.offers)) > 1
        return origin(url) if again or (known and len(near) > 1 and self._beside(url, page.parent)) else None

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        return origin(url) if self.steps(trail) > 1 and self._beside(url, parent) else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        others, values = [], []
        for link in page.own_links():
            if self._beside(link, page.url):
                values += terms(without_page_number(link))
            else:
                others.append(link)
        things = _new_items(page, others, notes) + values
        return page.shows(notes, self.name, things) | page.has_new_words(notes, self.name)

    @staticmethod
    def _beside(url: str, other: str) -> bool:
        mine, theirs = set(terms(url)), set(terms(other))
        return len(mine) > 2 and len(mine & theirs) > 1 and _one_click(mine, theirs) and not names_item(url)
