"""Why `try` may have found less than its user expects."""

import re
from collections.abc import Iterator

from crawlstream.agents.fetch.browser.app_shell import PageKind, classify_page
from crawlstream.agents.fetch.browser.renderer import RENDERED
from crawlstream.agents.parse import mime
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.rules.urls import UrlPatterns
from crawlstream.schemas.http import Response
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.rules import all_fields

_ROWS_OF_TABLE = re.compile(r"table(?:\[[^]]*]|[.#][\w-]+)*\s*[>/]\s*tr\b")


def hints(options: JobOptions, url: str, fetched: Response, document: Document) -> Iterator[str]:
    if fetched.location:
        return
    kind, values = document.content_type or "of no type", document.fields or {}
    if not 200 <= fetched.status < 300:
        if options.extract or options.rules:
            yield "Rules read only responses with a 2xx status."
        return
    if kind == "text/html" and RENDERED not in fetched.headers and classify_page(fetched.body) is PageKind.SHELL:
        yield "The page looks empty until its scripts have run. --render auto runs them."
    numbers, _ = UrlPatterns([rule.urls for rule in options.rules]).matching(url)
    if options.rules and not numbers:
        yield "No rule's `urls` matches. They are searched for in the whole URL, which starts with its scheme."
    fields = all_fields(options.extract, (options.rules[number] for number in numbers))
    if unread := dict.fromkeys(each.name for each in fields if each.name not in values):
        way = "jmespath" if mime.is_json(kind) else "xpath" if mime.is_xml(kind) else None
        yield f"Left out, since the body is {kind}: {', '.join(unread)}." + (f" Read it with {way}." if way else "")
    if kind == "text/html" and any(not values.get(each.name) and _ROWS_OF_TABLE.search(each.query) for each in fields):
        yield "As in a browser, a table's rows are inside a tbody, even if the source has none."
