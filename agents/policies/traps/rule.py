"""The base class of the trap rules, with their budgets, and the page that a rule is shown."""

from dataclasses import dataclass
from typing import ClassVar
from zlib import crc32

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.urls import without_inner_url

QUERY_FILTERS_ID = 3  # other rules refer to it

_MIN_NEW_WORDS = 3
_DOMAIN_BUDGET = 1200  # for all of a rule's templates together
_REDUCED_BUDGET = 30  # for each template, once the domain's budget is spent


@dataclass(slots=True)
class Page:
    """A fetched page as the rules see it. The detector makes it, and strips known session ids from its URL and links.

    Each `has_new_...` method also records what it saw, so that it is not new on the next page. Pages are compared only
    with others of the same `group`.
    """

    url: str
    parent: str
    domain: str
    context: LinkContext  # from the parent
    title: str
    body: bytes
    links: list[str]
    data: bytes  # the page's lists and fields, if an extraction rule found URLs on it
    duplicate: bool  # of an earlier page's content
    redirected: bool  # whether a redirect led here
    now: float
    filter_hashes: tuple[int, ...] = ()  # set by PathFilters, for the context of this page's links
    has_new_date: bool = False  # set by Numbers

    def internal_links(self) -> list[str]:
        """The links within the page's domain. Others, such as share buttons, are often new on every page."""
        return [without_inner_url(link) for link in self.links if self.domain in link[: link.find("/", 8)]]

    def has_new_link(self, stats: TrapStats, group: str, links: list[str]) -> bool:
        """The rule passes the links with whatever it expects to vary, such as dates, taken out."""
        return self._record_new(stats, group, [link.encode() for link in links]) > 0

    def has_new_item(self, stats: TrapStats, group: str, items: list[bytes]) -> bool:
        return self._record_new(stats, group, items) > 0

    def has_new_phrase(self, stats: TrapStats, group: str) -> bool:
        return self._record_new(stats, group, text.phrases(self.body)) > 0

    def has_new_words(self, stats: TrapStats, group: str) -> bool:
        """A stricter test than `has_new_phrase`, for pages that echo their URL and so put old words in new orders."""
        return self._record_new(stats, group, text.vocabulary(self.body)) >= _MIN_NEW_WORDS

    def has_new_link_or_words(self, stats: TrapStats, group: str, links: list[str]) -> bool:
        """Runs both tests, so that both the links and the words are recorded."""
        has_new_link = self.has_new_link(stats, group, links)
        has_new_words = self.has_new_words(stats, group)
        return has_new_link or has_new_words

    def has_new_data(self, stats: TrapStats) -> bool:
        return bool(self.data) and self._record_new(stats, "data", [self.data]) > 0

    def _record_new(self, stats: TrapStats, group: str, items: list[bytes]) -> int:
        return stats.record_new(crc32(self.url.encode()), group, items)


class Rule:
    """One kind of trap. The detector calls it; the package's docstring explains templates, budgets and streaks.

    A subclass says which URLs are suspect, and what counts as new content on their pages. It keeps no state. Its `id`,
    its `name` and the spelling of its templates are part of stored keys, so they must not change.
    """

    id: ClassVar[int]
    name: ClassVar[str]  # begins the `detail` of a URL that is cut
    budget: ClassVar[int]  # how many pages of one template in a row may have no new content
    # Until a streak is this long, its pages are not searched for new content and their links are not cut.
    unchecked_streak: ClassVar[int] = 0
    # The id of a rule whose pages may alternate with this rule's without breaking the streak.
    continues_streak_of: ClassVar[int | None] = None
    # Whether a domain's templates also share one budget, for traps that make templates without end.
    has_domain_budget: ClassVar[bool] = False

    def page_template(self, page: Page) -> str | None:
        """The URL template of a fetched page, or None if this rule does not find the page suspect."""
        raise NotImplementedError

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        """The URL template of a link that is not fetched yet, or None if this rule must not cut the link."""
        raise NotImplementedError

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        """Whether a suspect page has something that earlier ones lacked. What it has is recorded in `stats`."""
        raise NotImplementedError

    def streak(self, context: LinkContext) -> int:
        """The context's streak if it counts for this rule, and otherwise 0."""
        return context.streak if context.rule in (self.id, self.continues_streak_of) else 0

    def cost(self, page: Page) -> int:
        """How much of the budget a page with no new content spends."""
        return 1

    def refill_budget(self, page: Page, template: str, stats: TrapStats) -> None:
        stats.reset(f"{self.id} {template}")
        if self.has_domain_budget:
            stats.reset(str(self.id))

    def spend_budget(self, page: Page, template: str, stats: TrapStats) -> None:
        stats.add(f"{self.id} {template}", self.cost(page))
        if self.has_domain_budget:
            stats.add(str(self.id), 1)

    def is_budget_spent(self, template: str, stats: TrapStats) -> bool:
        spent = stats.count(f"{self.id} {template}")
        if spent >= self.budget:
            return True
        return self.has_domain_budget and spent >= _REDUCED_BUDGET and stats.count(str(self.id)) >= _DOMAIN_BUDGET
