"""What the rules share. Spelling only makes a page suspect. URLs are cut once many like them showed nothing new."""

from dataclasses import dataclass
from typing import ClassVar
from zlib import crc32

from crawlstream.agents.policies.traps import wording
from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.shapes import origin_end, without_inner_url

QUERY_FILTERS = 3
_NEW_WORDS = 3
_DOMAIN_PATIENCE = 1200
_SHORT_PATIENCE = 30  # of each family, once the domain's has run out


@dataclass(slots=True)
class Page:
    """Its URLs have no session id."""

    url: str
    parent: str
    domain: str
    trail: Trail
    title: str
    body: bytes
    links: list[str]
    duplicate: bool
    redirected: bool
    gist: bytes = b""  # its data, if an extraction rule found URLs on it
    offers: tuple[int, ...] = ()  # for its own trail

    def own_links(self) -> list[str]:
        """Those within its domain. Others, such as share buttons, are often new on every page."""
        links = (link for link in self.links if self.domain in link[: link.find("/", 8)])
        return [without_inner_url(link) for link in links]

    def shows(self, notes: Notes, where: str, things: list[str]) -> bool:
        return self._first(notes, where, [thing.encode() for thing in things]) > 0

    def has_new_phrase(self, notes: Notes, where: str) -> bool:
        return self._first(notes, where, wording.phrases(self.body)) > 0

    def has_new_words(self, notes: Notes, where: str) -> bool:
        return self._first(notes, where, wording.vocabulary(self.body)) >= _NEW_WORDS

    def has_new_data(self, notes: Notes) -> bool:
        return bool(self.gist) and self._first(notes, "data", [self.gist]) > 0

    def _first(self, notes: Notes, where: str, things: list[bytes]) -> int:
        return notes.first_to_show(crc32(self.url.encode()), where, things)


def origin(url: str) -> str:
    return url[: origin_end(url)]


class Rule:
    number: ClassVar[int]  # stored in trails
    name: ClassVar[str]
    patience: ClassVar[int]  # pages of one family in a row that may show nothing new
    unread_steps: ClassVar[int] = 0  # so many pages of a trail are taken on trust
    continues: ClassVar[int | None] = None  # another rule, whose pages may alternate with its own
    shares_patience: ClassVar[bool] = False  # whether many families in a domain shorten each one's

    def family_of_page(self, page: Page) -> str | None:
        """The name that it shares with the pages like it, if it is suspect."""
        raise NotImplementedError

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        """The same for a URL that is not fetched yet, if it may be cut."""
        raise NotImplementedError

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        raise NotImplementedError

    def steps(self, trail: Trail) -> int:
        """Those that count for this rule."""
        return trail.steps if trail.rule in (self.number, self.continues) else 0

    def cost(self, page: Page) -> int:
        return 1

    def credit(self, page: Page, family: str, notes: Notes) -> None:
        notes.reset(f"{self.number} {family}")
        if self.shares_patience:
            notes.reset(str(self.number))

    def charge(self, page: Page, family: str, notes: Notes) -> None:
        notes.add(f"{self.number} {family}", self.cost(page))
        if self.shares_patience:
            notes.add(str(self.number), 1)

    def exhausted(self, family: str, notes: Notes) -> bool:
        count = notes.count(f"{self.number} {family}")
        if count >= self.patience:
            return True
        return self.shares_patience and count >= _SHORT_PATIENCE and notes.count(str(self.number)) >= _DOMAIN_PATIENCE
