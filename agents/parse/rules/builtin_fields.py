"""The fields that need no selector: JSON-LD, OpenGraph, the main text, the language, the URL and headers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crawlstream.agents.parse.content.jsonld import read_jsonld
from crawlstream.agents.parse.main_document import MainDocument
from crawlstream.agents.parse.rules.limits import RuleError, quoted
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
    return page.main.exists if name in ("markdown", "main_text", "language") else page.is_html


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
    objects, problems = read_jsonld(page.html)
    for problem in problems:
        page.errors.add("extract, JSON-LD", problem)
    return objects


def _opengraph(page: Page) -> dict[str, str] | None:
    """Where a property is repeated the first one counts, as the protocol says."""
    found: dict[str, str] = {}
    for meta in page.html.select("meta[content]"):
        content = (meta.attr("content") or "").strip()
        for key in (meta.attr("property"), meta.attr("name")):
            for name in (key or "").lower().split():
                if name.startswith(_OPENGRAPH_PREFIXES) and content:
                    found.setdefault(name.removeprefix("og:"), content)
    return found or None


def _main(page: Page) -> MainDocument:
    page.partial |= page.source.cut or page.source.problem is not None
    return page.main


_READERS: dict[str, Callable[[Page], Any]] = {
    "jsonld": _jsonld,
    "opengraph": _opengraph,
    "language": lambda page: _main(page).language,
    "main_text": lambda page: _main(page).text or None,
    "markdown": lambda page: _main(page).markdown or None,
    "url": lambda page: page.url,
    "body": lambda page: page.text,
}
