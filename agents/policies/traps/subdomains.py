"""The trap rule for endless subdomains."""

from crawlstream.agents.policies.traps.rule import Page, Rule
from crawlstream.agents.policies.traps.state import LinkContext, TrapStats
from crawlstream.agents.policies.traps.urls import origin, origin_end

_TEMPLATE = "hosts"  # all of a domain's hosts share one budget


class Subdomains(Rule):
    """A site with wildcard DNS that invents hosts: `h1.site.test` links to `h2.site.test`, and so on for ever.

    A page is suspect if it was reached from another host of its domain. Its links are compared without their hosts, so
    it needs a new path or new words to count as new.
    """

    id = 6
    name = "endless subdomains"
    budget = 1000
    unchecked_streak = 2

    def page_template(self, page: Page) -> str | None:
        parent_origin = origin(page.parent)
        if parent_origin != origin(page.url) and page.domain in parent_origin:
            return _TEMPLATE
        return None

    def link_template(self, url: str, parent: str, context: LinkContext) -> str | None:
        if self.streak(context) > self.unchecked_streak and origin(url) != origin(parent):
            return _TEMPLATE
        return None

    def has_new_content(self, page: Page, template: str, stats: TrapStats) -> bool:
        targets = [link[origin_end(link) :] for link in page.internal_links()]
        return page.has_new_link_or_words(stats, self.name, targets)
