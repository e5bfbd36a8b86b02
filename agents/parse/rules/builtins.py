"""What a page says of itself: JSON-LD, OpenGraph, its article and language, its URL and headers."""

from collections.abc import Callable
from typing import Any

from crawlstream.agents.parse.rules.jsons import embedded_json
from crawlstream.agents.parse.rules.limits import RuleError, quoted, untimed
from crawlstream.agents.parse.rules.page import Page
from crawlstream.schemas.rules import BUILTINS

_OPENGRAPH = ("og:", "article:", "book:", "profile:", "product:", "music:", "video:")


def can_read(name: str, page: Page) -> bool:
    if name not in BUILTINS:
        raise RuleError(f"this release has no builtin {quoted(name)}")
    if name in ("url", "body"):
        return name == "url" or page.is_text
    return page.is_html or (name == "language" and page.kind in ("text/plain", "text/markdown"))


def read(name: str, page: Page) -> Any:
    if not can_read(name, page):
        return None
    if name not in page.builtins:
        page.builtins[name] = _READERS[name](page)
    return page.builtins[name]


def header(name: str, page: Page) -> str | None:
    if name == "set-cookie" or (value := page.headers.get(name)) is None:
        return None
    try:
        value = value.encode("latin-1").decode()
    except UnicodeError:
        value = str(value)
    return value.replace("\n", ", ")


def _jsonld(page: Page) -> list[Any]:
    """The objects of all scripts, with lists and `@graph` opened."""
    things = []
    for script in page.html.css('script[type*="application/ld+json" i]'):
        try:
            value = embedded_json(text) if (text := script.text_lexbor().strip()) else []
        except RuleError as error:
            page.errors.note("extract, JSON-LD", f"a script {error}")
            continue
        for thing in value if isinstance(value, list) else [value]:
            if isinstance(thing, dict):
                graph = thing.get("@graph", [])
                if "@graph" not in thing or "@type" in thing:
                    things.append({key: item for key, item in thing.items() if key != "@graph"})
                things += [each for each in (graph if isinstance(graph, list) else [graph]) if isinstance(each, dict)]
    return things


def _opengraph(page: Page) -> dict[str, str] | None:
    """Of a repeated property the first counts, as the protocol says."""
    found: dict[str, str] = {}
    for meta in page.html.css("meta[content]"):
        attributes = meta.attributes
        for key in (attributes.get("property"), attributes.get("name")):
            for name in (key or "").lower().split():
                if name.startswith(_OPENGRAPH) and (content := (attributes["content"] or "").strip()):
                    found.setdefault(name.removeprefix("og:"), content)
    return found or None


def _article(page: Page, *, markdown: bool) -> str | None:
    with untimed():
        from crawlstream.agents.parse.rules.articles import article
    return article(page, markdown=markdown)


def _language(page: Page) -> str | None:
    with untimed():
        from crawlstream.agents.parse.rules.languages import language
    return language(page)


_READERS: dict[str, Callable[[Page], Any]] = {
    "jsonld": _jsonld,
    "opengraph": _opengraph,
    "language": _language,
    "main_text": lambda page: _article(page, markdown=False),
    "markdown": lambda page: _article(page, markdown=True),
    "url": lambda page: page.url,
    "body": lambda page: page.text,
}
