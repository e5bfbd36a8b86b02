"""The trap rule for URLs that grow with every link: relative links that loop, deeper paths and longer queries."""

import re
from urllib.parse import parse_qsl, unquote

from crawlstream.agents.policies.traps.rule import Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.urls import ROOT_SLASHES, origin, origin_end, terms, url_template

# Past these, a URL is cut at once.
_MAX_TERMS = 48
_MAX_REPEATS = 4
_MAX_CYCLE_TERMS = 6  # longer cycles are not looked for

# Past these, a URL is only suspect.
_MANY_TERMS = 8
_LONG_QUERY_CHARS = 200
_LONG_PARAMETER_CHARS = 8  # for a query of one parameter

_ORIGIN = re.compile(r"^(?:https?://[^/]*)?/")


class Loops(Rule):
    """A URL that extends its parent's without end.

    A server that answers any path, with the relative link `a/b/` on the page, gives `/a/b/`, `/a/b/a/b/` and so on. A
    search page may do the same to its query: `?q=a`, `?q=aa`. A URL that grew is suspect if it repeats a name, is very
    long or gives a duplicate page. All such URLs of one origin share a budget.
    """

    id = 5
    name = "ever longer URL"
    budget = 400

    def page_template(self, page: Page) -> str | None:
        url = page.url
        if not (page.redirected or _grew(url, page.parent)):
            return None
        url_terms = terms(url)
        names = _without_numbers(url_terms)
        query = url.partition("?")[2]
        repeats_a_name = len(url_terms) > 3 and len(set(names)) < len(names)
        is_long = len(url_terms) > _MANY_TERMS or len(query) > _LONG_QUERY_CHARS
        has_growing_parameter = len(query) > _LONG_PARAMETER_CHARS and "&" not in query and not page.redirected
        # Numbered pages are often alike, so a duplicate counts only if its URL has no number.
        is_duplicate = page.duplicate and len(url_terms) > 1 and not query and url_template(url) == url
        if repeats_a_name or is_long or has_growing_parameter or is_duplicate:
            return origin(url)
        return None

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        return origin(url) if self.streak(context) > 2 and _grew(url, parent) else None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        links = [_normalize_link(link, page.url) for link in page.internal_links() if not stats.is_seen(link)]
        return page.has_new_link_or_words(stats, self.name, links)


def exceeded_limit(url: str, parent: str) -> str | None:
    """Why a URL that grew from its parent is cut whatever the budget, such as `/a/a/a/a/a/`, or None."""
    if not _grew(url, parent):
        return None
    url_terms = terms(url)
    if len(url_terms) > _MAX_TERMS:
        return f"ever longer URL: it has more than {_MAX_TERMS} segments and parameters"
    times = _MAX_REPEATS + 1
    for size in range(1, _MAX_CYCLE_TERMS + 1):
        for start in range(len(url_terms) - size * times + 1):
            cycle = url_terms[start : start + size]
            if url_terms[start : start + size * times] == cycle * times and _without_numbers(cycle):
                return f"repeating segments: a part of the URL comes more than {_MAX_REPEATS} times in a row"
    return None


def nests_itself(url: str, parent: str) -> bool:
    """Whether a parameter holds the parent's URL, and the page is already among those that are nested there.

    `/login?next=/login?next=/maps` is. `/b?back=/a?back=/` is not, since `/b` may be a new page.
    """
    if "?" not in parent or len(url) <= len(parent):
        return False
    page, inner = _split_off_inner_url(url[origin_end(url) :])
    if not _fully_unquoted(inner).endswith(_fully_unquoted(parent.partition("?")[2])):
        return False
    for _ in range(_MAX_TERMS):
        if "?" not in inner:
            break
        inner_page, inner = _split_off_inner_url(inner)
        if inner and inner_page == page:
            return True
    return False


def _split_off_inner_url(url: str) -> tuple[list[str], str]:
    """A URL's path and plain parameters, and the URL that a further parameter holds, if any does."""
    path, _, query = url.partition("?")
    page = [_ORIGIN.sub("", path)]
    inner = ""
    for name, value in parse_qsl(query, keep_blank_values=True):
        if "?" in value or value.startswith(("/", "http")):
            inner = value
        else:
            page.append(f"{name}={value}")
    return page, inner


def _fully_unquoted(text: str) -> str:
    for _ in range(_MAX_REPEATS):
        text = unquote(text)
    return text


def _grew(url: str, parent: str) -> bool:
    """Whether the URL is its parent's with more added: a deeper path near the parent's, or a longer query."""
    if len(url) <= len(parent):
        return False
    path, _, query = url.partition("?")
    parent_path, _, parent_query = parent.partition("?")
    if path.count("/") > parent_path.count("/"):
        # A relative link may go up one folder before it goes down.
        folder_end = parent_path.rfind("/")
        return path.startswith(parent_path[: parent_path.rfind("/", 0, folder_end)])
    if len(query) > _LONG_QUERY_CHARS:
        return True
    if not parent_query or path != parent_path:
        return False
    return parent_query in query and not query.removeprefix(parent_query).isdigit()  # id=12 does not extend id=1


def _without_numbers(url_terms: list[str]) -> list[str]:
    return [term for term in url_terms if not term.isdigit()]


def _normalize_link(link: str, page_url: str) -> str:
    """Reduces a link that looks relative to its last segment, since it resolves to a new URL on each page of a loop."""
    folder_above = page_url.partition("?")[0].rsplit("/", 2)[0] + "/"
    if _grew(link, page_url) or (folder_above.count("/") > ROOT_SLASHES and link.startswith(folder_above)):
        path = url_template(link).partition("?")[0]
        return path.rstrip("/").rpartition("/")[2]
    return link
