"""URLs that grow with every link: relative links that loop, ever deeper paths, ever longer queries."""

from crawlstream.agents.policies.traps.notes import Notes, Trail
from crawlstream.agents.policies.traps.rule import Page, Rule, origin
from crawlstream.agents.policies.traps.shapes import shape, terms

_MOST_REPEATS = 4
_LONGEST_CYCLE = 6
_MOST_TERMS = 48
_DEEP = 8  # terms
_LONG_QUERY = 200


def _grew(url: str, parent: str) -> bool:
    if len(url) <= len(parent):
        return False
    (path, _, query), (before, _, asked) = url.partition("?"), parent.partition("?")
    if path.count("/") > before.count("/"):
        return path.startswith(before[: before.rfind("/", 0, before.rfind("/"))])
    return len(query) > _LONG_QUERY or (bool(asked) and path == before and _extends(query, asked))


def _extends(query: str, asked: str) -> bool:
    return asked in query and not query.removeprefix(asked).isdigit()  # id=12 does not extend id=1


def _names(parts: list[str]) -> list[str]:
    return [part for part in parts if not part.isdigit()]


def absurdity(url: str, parent: str) -> str | None:
    """What rules it out with no need to count."""
    if not _grew(url, parent):
        return None
    parts = terms(url)
    if len(parts) > _MOST_TERMS:
        return f"ever longer URL: it has more than {_MOST_TERMS} segments and parameters"
    for size in range(1, _LONGEST_CYCLE + 1):
        for start in range(len(parts) - size * (_MOST_REPEATS + 1) + 1):
            cycle = parts[start : start + size]
            if parts[start : start + size * (_MOST_REPEATS + 1)] == cycle * (_MOST_REPEATS + 1) and _names(cycle):
                return f"repeating segments: a part of the URL comes more than {_MOST_REPEATS} times in a row"
    return None


class Loops(Rule):
    number = 5
    name = "ever longer URL"
    patience = 400

    def family_of_page(self, page: Page) -> str | None:
        url = page.url
        if not (page.redirected or _grew(url, page.parent)):
            return None
        parts = terms(url)
        names, query = _names(parts), url.partition("?")[2]
        repeats = len(parts) > 3 and len(set(names)) < len(names)
        long_value = len(query) > _LONG_QUERY or (len(query) > _DEEP and "&" not in query and not page.redirected)
        copy = page.duplicate and len(parts) > 1 and not query and shape(url) == url  # numbered pages are often alike
        suspect = repeats or long_value or copy or len(parts) > _DEEP
        return origin(url) if suspect else None

    def family_of_link(self, url: str, parent: str, trail: Trail) -> str | None:
        return origin(url) if self.steps(trail) > 2 and _grew(url, parent) else None

    def is_news(self, page: Page, family: str, notes: Notes) -> bool:
        links = [self._gist(link, page.url) for link in page.own_links() if not notes.has_met(link)]
        return page.shows(notes, self.name, links) | page.has_new_words(notes, self.name)

    @staticmethod
    def _gist(link: str, url: str) -> str:
        """A relative link counts as its last segment."""
        above = url.partition("?")[0].rsplit("/", 2)[0] + "/"
        if _grew(link, url) or (above.count("/") > 3 and link.startswith(above)):
            return shape(link).partition("?")[0].rstrip("/").rpartition("/")[2]
        return link
