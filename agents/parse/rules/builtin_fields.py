"""The fields that need no selector: JSON-LD, OpenGraph, the main text, the language, the URL and headers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crawlstream.agents.parse.rules.json_values import as_list, embedded_json
from crawlstream.agents.parse.rules.limits import RuleError, cpu_timer_paused, quoted
from crawlstream.agents.parse.rules.page import Page
from crawlstream.schemas.rules import BUILTINS

_OPENGRAPH_PREFIXES = ("og:", "article:", "book:", "profile:", "product:", "music:", "video:")


def can_read(name: str, page: Page) -> bool:
    if name not in BUILTINS:
        raise RuleError(f"this release has no builtin {quoted(name)}")
    if name == "url":
        return True
    if name == "body":
        return page.is_text
    return page.is_html or (name == "language" and page.kind in ("text/plain", "text/markdown"))


def read(name: str, page: Page) -> Any:
    if not can_read(name, page):
        return None
    if name not in page.builtins:
        page.builtins[name] = _READERS[name](page)
    return page.builtins[name]


def header(name: str, page: Page) -> str | None:
    """A response header, read as UTF-8 if it is valid as that. Cookies are kept out of records."""
    value = page.headers.get(name)
    if name == "set-cookie" or value is None:
        return None
    with suppress(UnicodeError):
        value = value.encode("latin-1").decode()
    return value.replace("\n", ", ")


def _jsonld(page: Page) -> list[Any]:
    """The objects of all scripts, with lists and `@graph` flattened."""
    objects = []
    for script in page.html.css('script[type*="application/ld+json" i]'):
        text = script.text_lexbor().strip()
        try:
            value = embedded_json(text) if text else []
        except RuleError as error:
            page.errors.add("extract, JSON-LD", f"a script {error}")
            continue
        for node in as_list(value):
            if isinstance(node, dict):
                graph = node.get("@graph", [])
                if "@graph" not in node or "@type" in node:
                    objects.append({key: item for key, item in node.items() if key != "@graph"})
                objects += [each for each in as_list(graph) if isinstance(each, dict)]
    return objects


def _opengraph(page: Page) -> dict[str, str] | None:
    """Where a property is repeated the first one counts, as the protocol says."""
    found: dict[str, str] = {}
    for meta in page.html.css("meta[content]"):
        attributes = meta.attributes
        content = (attributes["content"] or "").strip()
        for key in (attributes.get("property"), attributes.get("name")):
            for name in (key or "").lower().split():
                if name.startswith(_OPENGRAPH_PREFIXES) and content:
                    found.setdefault(name.removeprefix("og:"), content)
    return found or None


def _article(page: Page, *, markdown: bool) -> str | None:
    with cpu_timer_paused():
        from crawlstream.agents.parse.rules.articles import article
    return article(page, markdown=markdown)


def _language(page: Page) -> str | None:
    with cpu_timer_paused():
        from crawlstream.agents.parse.rules.language import language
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
