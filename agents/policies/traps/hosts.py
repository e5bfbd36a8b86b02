"""Subdomains that are made up as they are linked."""

from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.rule import Page, Rule, origin
from crawlstream.agents.policies.traps.shapes import origin_end


class Subdomains(Rule):
    number = 6
    name = "endless subdomains"
    patience = 1000
    unread_steps = 2

    def family_of_page(self, page: Page) -> str | None:
        before = origin(page.parent)
        return "hosts" if before != origin(page.url) and page.domain in before else None

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        walked = self.steps(trail) > self.unread_steps
        return "hosts" if walked and origin(url) != origin(parent) else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        targets = [link[origin_end(link) :] for link in page.own_links()]
        return page.shows(notes, self.name, targets) | page.has_new_words(notes, self.name)
