"""Ends the parts of a site that have no end. docs/traps.md has the rules."""

import re

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.traps import sessions
from crawlstream.agents.policies.traps.calendars import Calendars, has_year, may_be_dated
from crawlstream.agents.policies.traps.filters import PathFilters, QueryFilters, carrier
from crawlstream.agents.policies.traps.hosts import Subdomains
from crawlstream.agents.policies.traps.lists import Lists
from crawlstream.agents.policies.traps.loops import Loops, absurdity
from crawlstream.agents.policies.traps.notes import TRAIL, Notes, Trail
from crawlstream.agents.policies.traps.rule import Page, Rule
from crawlstream.agents.policies.traps.shapes import list_of, origin_end, tokens
from crawlstream.schemas.messages import PAGE, Task
from crawlstream.streams.staged import StagedTable

_FILTERS = QueryFilters()
_RULES = _FILTERS, Calendars(), Lists(), Loops(), PathFilters(), Subdomains()  # a page falls under the first that fits
_NO_TRAIL = Trail()
_DIGIT = re.compile(r"\d")
_SHALLOW_FILE = 4  # slashes: a file in a top folder
_MOST_LINKS = 2000  # that are looked at on one page


class Traps:
    def __init__(self, seen: StagedTable) -> None:
        self._seen = seen

    def cause(self, job: Job, domain: str, task: Task) -> str | None:
        """Why the task is not to be fetched, if so. It writes nothing."""
        if not (task.trail or "?" in task.url) or not task.parent or not task.depth or task.repeat or task.kind != PAGE:
            return None
        cause = self._cause(Notes(self._seen, job, domain), task.url, task.parent, _trail_of(task))
        return cause and f"{cause}; --no-traps turns this rule off"

    def learn(self, job: Job, domain: str, task: Task, document: Document, duplicate: bool) -> bytes:
        """Learns from a page whose links are not admitted yet, and returns what they are to carry."""
        if job.deleted or not task.parent or (not task.trail and _plain(task.url, task.parent, document.title)):
            return b""
        notes, before = Notes(self._seen, job, domain), _trail_of(task)
        url, links, title = task.url, document.follow[:_MOST_LINKS], document.title or ""
        token = sessions.minted(url, links)
        gist = _without(document.gist, before.token, token)
        if before.token and before.token in url:
            if not task.revisit:
                sessions.compare(notes, url, before.token, token, title, document.body, links, gist)
            if token and sessions.proven(notes):
                url, links = url.replace(before.token, ""), [link.replace(token, "") for link in links]
        page = Page(
            url, task.parent, domain, before, title, document.body, links, duplicate, bool(task.redirects), gist
        )
        if before.rule == QueryFilters.number and (item := carrier(url, task.parent)):
            notes.add(item, 1)
        for rule in _RULES:
            if family := rule.family_of_page(page):
                steps = _weigh(rule, page, family, notes, counted=not task.revisit)
                return TRAIL.to_row(Trail(rule.number, steps, token, page.offers))
        return TRAIL.to_row(Trail(token=token, offers=page.offers)) if token or page.offers else b""

    @staticmethod
    def _cause(notes: Notes, url: str, parent: str, trail: Trail) -> str | None:
        if trail.token and trail.token in url and sessions.proven(notes):
            url, parent = url.replace(trail.token, ""), sessions.without_id(parent, trail.token)
            if sessions.is_copy(notes, url):
                return "session id: the page was already fetched under another one"
        if trail.steps and (cause := absurdity(url, parent)):
            return cause
        stale = _FILTERS.steps(trail) > 1
        if stale and (item := carrier(url, parent)) and notes.count(item):
            return f"{QueryFilters.name}: the page was already fetched with other filters attached"
        for rule in _RULES if trail.steps else (_FILTERS,):
            if (family := rule.family_of_link(url, parent, trail)) and rule.exhausted(family, notes):
                return f"{rule.name}: a long run of pages like it showed nothing new"
        return None


def _plain(url: str, parent: str, title: str | None) -> bool:
    """A quick way to see that no rule applies, as for most pages."""
    end = origin_end(url) + 1
    if "?" in url or not parent.startswith(url[:end]) or tokens(url):
        return False
    if url.count("/") > max(parent.count("/"), _SHALLOW_FILE if url.endswith(".html") else 3):
        return False
    return not _DIGIT.search(url, end) or not (may_be_dated(url) or list_of(url) or has_year(title or ""))


def _without(gist: bytes, *ids: str) -> bytes:
    for token in filter(None, ids if gist else ()):
        gist = gist.replace(token.encode(), b"")
    return gist


def _trail_of(task: Task) -> Trail:
    return TRAIL.from_row(task.trail) if task.trail else _NO_TRAIL


def _weigh(rule: Rule, page: Page, family: str, notes: Notes, *, counted: bool) -> int:
    """Returns the steps of the page's trail. After a page that was read and showed nothing new, they are 2 or more."""
    steps = rule.steps(page.trail)
    if steps < rule.unread_steps:
        return steps + 1
    if rule.is_news(page, family, notes) | page.has_new_data(notes):
        if counted:
            rule.credit(page, family, notes)
        return 1
    if counted:
        rule.charge(page, family, notes)
    return max(steps + 1, 2)
