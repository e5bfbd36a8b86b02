"""The trap rules for faceted navigation: filters and sort orders whose combinations list the same items again.

A *facet* is one chosen value, such as `color=red`. A *listing* is a page that lists the items that match its facets.
"""

import re
from collections.abc import Set
from functools import lru_cache
from zlib import crc32

from crawlstream.agents.policies.traps.calendars import date_template
from crawlstream.agents.policies.traps.rule import QUERY_FILTERS_ID, Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.urls import (
    ROOT_SLASHES,
    has_item_id,
    origin,
    terms,
    url_template,
    without_page_number,
)

_VALUE_SEPARATOR = re.compile(r"[,+|]|%2[Cc0]|%7[Cc]")
_ANY_SEPARATOR = re.compile(r"[&;,+|%]")
_MAX_CHANGES_PER_CLICK = 2  # a sort key and its direction, or a name and a value in a path
_MAX_FILTER_HASHES = 4  # every link of the page carries them


class QueryFilters(Rule):
    """Facets in the query: `/shop?color=red&size=m` links to `/shop?color=red&size=m&brand=x`, and to many more.

    A page is suspect if it has two or more facets, and its links to the same path add, drop or swap some. It is new if
    it has an item, a facet or some words that no other listing had. All combinations of one path share a budget.
    """

    id = QUERY_FILTERS_ID
    name = "multiplying filters"
    budget = 800
    has_domain_budget = True

    def page_template(self, page: Page) -> str | None:
        facets = _combined_facets(page.url)
        if len(facets) < 2:
            return None
        path = _listing_path(page.url)
        changed_names: set[str] = set()
        links_that_add_or_drop = 0
        for link in page.links:
            if not link.startswith(path) or _listing_path(link) != path:
                continue
            link_facets = _facets(link)
            if not _one_click_apart(facets, link_facets):
                continue
            changed_names.update(facet.partition("=")[0] for facet in link_facets - facets)
            if link_facets > facets or link_facets < facets:
                links_that_add_or_drop += 1
            # Links that only swap the value of one parameter lead through a series, and do not multiply.
            if len(changed_names) > 1 or links_that_add_or_drop > 1:
                return url_template(path + "/")
        return None

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        if "?" not in parent:
            return None
        facets = _combined_facets(url)
        if len(facets) < 2:
            return None
        path = _listing_path(url)
        if path != _listing_path(parent):
            return None
        parent_facets = _facets(parent)
        if not _one_click_apart(parent_facets, facets):
            return None
        if facets == parent_facets and self.streak(context) < 2 and sorted(terms(url)) != sorted(terms(parent)):
            return None  # a listing that had new content still gets its next page
        return url_template(path + "/")

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        path = _listing_path(page.url)
        facets: list[str] = []
        item_links = []
        for link in page.internal_links():
            if _listing_path(link) == path and not has_item_id(link):
                facets += _facets(link)
            else:
                item_links.append(link)
        return page.has_new_link_or_words(stats, self.name, _unseen_items(page, item_links, stats) + facets)


class PathFilters(Rule):
    """Facets in the path: `/shop/red` links to `/shop/red/small` and `/shop/red/wool`, and those link to each other.

    That looks like a tree of folders. But a folder's children differ from its siblings, whereas a listing offers again
    the segments that its parent offered. So a page passes hashes of the segments that it offers on to its links, and is
    suspect if it offers two of its parent's. All such pages of one origin share a budget.
    """

    id = 4
    name = "multiplying filters"
    budget = 800

    def page_template(self, page: Page) -> str | None:
        """Also sets `page.filter_hashes`, whether or not the page is suspect."""
        url = page.url
        context = page.context
        parent_was_suspect = context.rule == self.id
        is_deeper = url.count("/") > max(ROOT_SLASHES, page.parent.count("/"))
        if not (parent_was_suspect or context.filter_hashes or is_deeper):
            return None
        last_segment = url.rstrip("/").rpartition("/")[2]
        links = [link for link in page.links if last_segment in link]
        if len(links) < 2:
            return None

        page_terms = terms(url)
        facets = set(page_terms)
        similar_links = 0
        offered: set[int] = set()
        for link in links:
            link_terms = terms(link)
            link_facets = set(link_terms)
            if not _one_click_apart(facets, link_facets):
                continue
            if link_facets == facets and len(link_terms) > len(page_terms):
                return None  # a filter is not offered twice, so this is a tree with the same names at each level
            similar_links += 1
            if link_facets > facets:
                offered.add(crc32("/".join(sorted(link_facets - facets)).encode()))

        if len(offered) > 1:
            page.filter_hashes = tuple(sorted(offered)[:_MAX_FILTER_HASHES])
        if len(offered.intersection(context.filter_hashes)) > 1:
            return origin(url)
        if parent_was_suspect and similar_links > 1 and _is_refiltered(url, page.parent):
            return origin(url)
        return None

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        return origin(url) if self.streak(context) > 1 and _is_refiltered(url, parent) else None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        facets = []
        item_links = []
        for link in page.internal_links():
            if _is_refiltered(link, page.url):
                facets += terms(without_page_number(link))
            else:
                item_links.append(link)
        return page.has_new_link_or_words(stats, self.name, _unseen_items(page, item_links, stats) + facets)


def without_inherited_query(url: str, listing: str) -> str | None:
    """For a link to an item that repeats its listing's whole query, the link without that query. Otherwise None.

    On `/shop?color=red&size=m`, the link `/product/7?color=red&size=m` becomes `/product/7?`.
    """
    path, _, query = url.partition("?")
    parameters = query.split("&")
    inherited = set(listing.partition("?")[2].split("&"))
    if not query or not inherited < {"", *parameters}:
        return None
    if _listing_path(url) == _listing_path(listing) and not has_item_id(url):
        return None
    return path + "?" + "&".join(parameter for parameter in parameters if parameter not in inherited)


def _unseen_items(page: Page, links: list[str], stats: TrapStats) -> list[str]:
    """The links that the job has not seen yet, without their dates, page numbers and inherited filters."""
    inherited = set(page.url.partition("?")[2].split("&"))
    items = []
    for link in links:
        if stats.is_seen(link):
            continue
        path, _, query = without_page_number(date_template(link) or link).partition("?")
        parameters = [parameter for parameter in query.split("&") if parameter not in inherited]
        if has_item_id(link):
            parameters = [parameter for parameter in parameters if has_item_id("?" + parameter)]
        items.append(f"{path}?{'&'.join(parameters)}")
    return items


@lru_cache(maxsize=256)  # a listing is the parent of many links
def _facets(url: str) -> frozenset[str]:
    """The facets in the query: `?c=red,blue&page=2` has `c=red` and `c=blue`. Page numbers and dates are none."""
    query = "&" + (date_template(url) or url).partition("?")[2]
    facets = []
    for parameter in without_page_number(query).replace(";", "&").split("&"):
        name, _, values = parameter.partition("=")
        if name and "#" not in parameter:
            for value in _VALUE_SEPARATOR.split(values):
                facets.append(f"{name}={value}")
    return frozenset(facets)


def _combined_facets(url: str) -> Set[str]:
    """Like `_facets`, but empty at little cost for a URL that names an item or cannot have two facets."""
    query_start = url.find("?")
    if query_start > 0 and _ANY_SEPARATOR.search(url, query_start) and not has_item_id(url):
        return _facets(url)
    return set()


def _listing_path(url: str) -> str:
    """The URL without its query and page number, which is the same for all pages and filters of a listing."""
    return without_page_number(url.partition("?")[0]).rstrip("/")


def _one_click_apart(facets: Set[str], other: Set[str]) -> bool:
    return len(other - facets) <= _MAX_CHANGES_PER_CLICK and len(facets - other) <= _MAX_CHANGES_PER_CLICK


def _is_refiltered(url: str, listing: str) -> bool:
    """Whether the URL looks like the listing with a filter changed, as `/shop/red/wool` does for `/shop/red/small`."""
    facets = set(terms(url))
    listing_facets = set(terms(listing))
    if len(facets) <= 2 or len(facets & listing_facets) <= 1:
        return False
    return _one_click_apart(facets, listing_facets) and not has_item_id(url)
