"""Lists that offer a next page for ever."""

from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.rule import QUERY_FILTERS, Page, Rule
from crawlstream.agents.policies.traps.shapes import list_of
from crawlstream.agents.policies.traps.wording import says_empty


class Lists(Rule):
    number = 2
    name = "endless list"
    patience = 1000
    continues = QUERY_FILTERS
    unread_steps = 10  # so a real list is read on one page in ten

    def family_of_page(self, page: Page) -> str | None:
        return list_of(page.url)

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        return list_of(url) if self.steps(trail) > self.unread_steps else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        links = [list_of(link) or link for link in page.own_links()]
        return page.shows(notes, family, links) or page.has_new_phrase(notes, family)

    def cost(self, page: Page) -> int:
        return 50 if says_empty(page.body) else 1
