"""Reads a page's author, description and date of publication, without changing its tree."""

from dataclasses import dataclass

from crawlstream.agents.parse.content.authors import find_author
from crawlstream.agents.parse.content.declarations import Declarations, plain_text
from crawlstream.agents.parse.content.published import find_published
from crawlstream.agents.parse.dom import Tree

MAX_DESCRIPTION_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Metadata:
    """What a page says of itself. A value is None where the page does not say, or leaves doubt."""

    author: str | None = None
    description: str | None = None
    published_at: str | None = None  # RFC 3339, or a date alone


def read_metadata(tree: Tree, url: str) -> Metadata:
    page = Declarations(tree, url)
    return Metadata(find_author(page), _description(page), find_published(page))


def _description(page: Declarations) -> str | None:
    candidates = page.meta("description", "og:description", "twitter:description", "dc.description")
    candidates += [each.get("description") for each in page.subjects]
    for candidate in candidates:
        text = plain_text(candidate)
        if any(map(str.isalpha, text)) and text not in ("null", "undefined", "None") and not text.startswith("{{"):
            return text[:MAX_DESCRIPTION_CHARS].rstrip()
    return None
