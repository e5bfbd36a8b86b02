"""The trap rule for endless pagination."""

from crawlstream.agents.policies.traps.rule import QUERY_FILTERS_ID, Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.text import says_no_results
from crawlstream.agents.policies.traps.urls import pagination_template

_NO_RESULTS_COST = 50  # so 20 such pages spend the whole budget


class Pagination(Rule):
    """A list that always offers a next page: `/news?page=900` is empty, and still links to `/news?page=901`.

    Any URL with a page number is suspect. Its page is new if it has a link, other than to a further page, or a phrase
    that the earlier pages of the same list lacked.
    """

    id = 2
    name = "endless list"
    budget = 1000
    continues_streak_of = QUERY_FILTERS_ID
    unchecked_streak = 10  # so only one page in ten of a real list is searched

    def page_template(self, page: Page) -> str | None:
        return pagination_template(page.url)

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        return pagination_template(url) if self.streak(context) > self.unchecked_streak else None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        links = [pagination_template(link) or link for link in page.internal_links()]
        return page.has_new_link(stats, template, links) or page.has_new_phrase(stats, template)

    def cost(self, page: Page) -> int:
        return _NO_RESULTS_COST if says_no_results(page.body) else 1
