"""Applies the trap rules: `cause` before a URL is fetched, and `learn` once its page is parsed.

Most URLs are dismissed by their spelling, without reading any statistics: `is_ordinary` does that for `learn`.
"""

import re

from crawlstream.agents.policies.traps import revisions, sessions, wasted
from crawlstream.agents.policies.traps.calendars import Calendars, has_year, may_be_dated
from crawlstream.agents.policies.traps.filters import PathFilters, QueryFilters, without_inherited_query
from crawlstream.agents.policies.traps.loops import Loops, exceeded_limit, nests_itself
from crawlstream.agents.policies.traps.pagination import Pagination
from crawlstream.agents.policies.traps.rule import Page, Rule
from crawlstream.agents.policies.traps.series import Numbers, is_next_number
from crawlstream.agents.policies.traps.state import LINK_CONTEXT, LinkContext, TrapStats
from crawlstream.agents.policies.traps.subdomains import Subdomains
from crawlstream.agents.policies.traps.urls import ROOT_SLASHES, origin_end, pagination_template, random_tokens
from crawlstream.schemas.messages import PAGE, Task

_QUERY_FILTERS = QueryFilters()
# A page falls under the first rule that finds it suspect.
_RULES = (_QUERY_FILTERS, Calendars(), Pagination(), Loops(), PathFilters(), Subdomains(), Numbers())

_NO_CONTEXT = LinkContext()
_DIGIT = re.compile(r"\d")
_TOP_FOLDER_SLASHES = ROOT_SLASHES + 1  # as in http://site.test/docs/intro.html
_MAX_LINKS = 2000  # that are looked at on one page


def is_exempt(task: Task) -> bool:
    """Whether the task is never cut: a seed, a sitemap, a repeat or a revisit."""
    return not task.parent or not task.depth or task.repeat or task.revisit or task.kind != PAGE


def cause(stats: TrapStats, task: Task) -> str | None:
    """The `detail` with which to cut a task that is not exempt, or None if it may be fetched. It only reads `stats`."""
    assert task.parent
    found = None
    if task.link_context or "?" in task.url:
        found = _find_cause(stats, task.url, task.parent, _context_of(task))
    if not found and "?" in task.url and not task.redirects and nests_itself(task.url, task.parent):
        found = f"{Loops.name}: a parameter holds the URL of the same page"
    if not found and revisions.has_hash(task.url):
        found = revisions.cause(stats, task.url)
    found = found or wasted.cause(stats, task)
    return f"{found}; --no-traps turns this rule off" if found else None


def _find_cause(stats: TrapStats, url: str, parent: str, context: LinkContext) -> str | None:
    token = context.session_token
    if token and token in url and sessions.site_uses_ids(stats):
        url = url.replace(token, "")
        parent = sessions.without_id(parent, token)
        if sessions.already_fetched(stats, url):
            return "session id: the page was already fetched under another one"

    if context.streak:
        limit = exceeded_limit(url, parent)
        if limit:
            return limit

    if _QUERY_FILTERS.streak(context) > 1:  # the link is on a filtered listing that had no new content
        item_url = without_inherited_query(url, parent)
        if item_url and stats.count(item_url):
            return f"{QueryFilters.name}: the page was already fetched with other filters attached"

    # Only the query filter rule can cut a link from a page that was not suspect.
    rules = _RULES if context.streak else (_QUERY_FILTERS,)
    for rule in rules:
        template = rule.link_template(url, parent, context)
        if template and rule.is_budget_spent(template, stats):
            return f"{rule.name}: a long run of pages like it showed nothing new"
    return None


def is_ordinary(task: Task, title: str | None) -> bool:
    """Whether it is plain at a glance that there is nothing to learn from the task's page, as for most pages."""
    url = task.url
    parent = task.parent
    if not parent:
        return True
    if task.link_context or "?" in url:
        return False
    path_start = origin_end(url) + 1
    if not parent.startswith(url[:path_start]) or random_tokens(url):
        return False
    shallow = _TOP_FOLDER_SLASHES if url.endswith(".html") else ROOT_SLASHES
    slashes = url.count("/")
    if slashes > shallow and slashes > parent.count("/"):
        return False
    if not _DIGIT.search(url, path_start):
        return True
    return not (may_be_dated(url) or pagination_template(url) or has_year(title or "") or is_next_number(url, parent))


def learn(
    stats: TrapStats,
    domain: str,
    task: Task,
    *,
    title: str,
    body: bytes,
    links: list[str],
    data: bytes,
    duplicate: bool,
    now: float,
) -> bytes:
    """Updates `stats` from a page that is not ordinary. `Page` describes the arguments.

    Returns the encoded `LinkContext` for the page's links, or no bytes if there is nothing to pass on.
    """
    assert task.parent
    context = _context_of(task)
    page = Page(
        task.url,
        task.parent,
        domain,
        context,
        title,
        body,
        links[:_MAX_LINKS],
        data,
        duplicate,
        bool(task.redirects),
        now,
    )
    token = _learn_session_ids(stats, page, revisit=task.revisit)

    if revisions.has_hash(task.url):
        revisions.learn(stats, task.url, body)

    if context.rule == QueryFilters.id:
        item_url = without_inherited_query(page.url, page.parent)
        if item_url:
            stats.add(item_url, 1)

    for rule in _RULES:
        template = rule.page_template(page)
        if template:
            streak = _update_budget(stats, rule, page, template, revisit=task.revisit)
            return LINK_CONTEXT.to_row(LinkContext(rule.id, streak, token, page.filter_hashes))
    if token or page.filter_hashes:
        return LINK_CONTEXT.to_row(LinkContext(session_token=token, filter_hashes=page.filter_hashes))
    return b""


def _learn_session_ids(stats: TrapStats, page: Page, *, revisit: bool) -> str:
    """Weighs the page as evidence of session ids, and strips those ids from it so that they do not pass for new.

    Returns the token in the page's links that may be a session id, or "".
    """
    old_token = page.context.session_token
    new_token = sessions.token_in_links(page.url, page.links)
    if page.data:
        page.data = page.data.replace(old_token.encode(), b"").replace(new_token.encode(), b"")
    if old_token and old_token in page.url:
        if not revisit:
            sessions.record_evidence(stats, page, old_token, new_token)
        if new_token and sessions.site_uses_ids(stats):
            page.url = page.url.replace(old_token, "")
            page.links = [link.replace(new_token, "") for link in page.links]
    return new_token


def _update_budget(stats: TrapStats, rule: Rule, page: Page, template: str, *, revisit: bool) -> int:
    """Refills or spends the template's budget for a suspect page, and returns the streak for the page's links.

    The streak is 1 after new content, and at least 2 after a search that found none. A revisit changes no budget.
    """
    streak = rule.streak(page.context)
    if streak < rule.unchecked_streak:
        return streak + 1
    # Both run, because each also records what it saw.
    has_new_content = rule.has_new_content(page, template, stats)
    has_new_data = page.has_new_data(stats)
    if has_new_content or has_new_data:
        if not revisit:
            rule.refill_budget(page, template, stats)
        return 1
    if not revisit:
        rule.spend_budget(page, template, stats)
    return max(streak + 1, 2)


def _context_of(task: Task) -> LinkContext:
    return LINK_CONTEXT.from_row(task.link_context) if task.link_context else _NO_CONTEXT
