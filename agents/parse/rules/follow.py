"""The URLs that a rule yields."""

import re
from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.rules.fields import FieldReader, cause_of
from crawlstream.agents.parse.rules.limits import RuleError, quoted
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.templates import as_text, fill, parameter, with_parameter
from crawlstream.schemas.rules import Follow


def targets(follow: Follow, reader: FieldReader, where: str) -> Iterator[str]:
    """Canonical URLs. Null, false and empty values yield none, as that is how a last page says so."""
    field, failures = follow.field, list[str]()
    try:
        links = not (follow.template or follow.param or field.steps or field.take != "text")
        found = reader.values(field, failures, links=links, whole=bool(follow.increment and not field.steps))
        values = [value for value in found if _says_more(value, follow)]
        if field.required and not values and not failures:
            failures.append("it is required, but was not found")
        for value in values[: 1 if follow.increment else None]:
            try:
                if url := _target(value, follow, reader.page):
                    yield url
            except RuleError as error:
                failures.append(str(error) if follow.increment else f"{quoted(value)} {error}")
    except Exception as error:
        failures.append(cause_of(error))
    for cause in failures:
        reader.errors.note(where, cause)


def _says_more(value: Any, follow: Follow) -> bool:
    if value is None or value is False:
        return False
    if follow.increment:  # an element counts even if it has no text, as an arrow often has none
        return (follow.field.source in ("css", "xpath") and value == "") or value not in ("", [], {}, 0, "0", "false")
    return not isinstance(value, str) or bool(value.strip())


def _target(value: Any, follow: Follow, page: Page) -> str | None:
    if follow.param and follow.increment:
        present = parameter(page.url, follow.param) or str(follow.start)
        if not re.fullmatch(r"[0-9]{1,18}", present):
            raise RuleError(f"{follow.param} is {quoted(present)} in the page's URL, which is not a whole number")
        return page.absolute(with_parameter(page.url, follow.param, str(int(present) + follow.increment)))
    if value is True:
        raise RuleError("says only that there is more; use param and increment")
    if follow.param:
        return page.absolute(with_parameter(page.url, follow.param, as_text(value)))
    if follow.template:
        href = fill(value, follow.template)
        # `?page=2` is about this page, wherever <base> points.
        return href and page.absolute(page.url.partition("?")[0] + href if href.startswith("?") else href)
    if not isinstance(value, str):
        raise RuleError("is not a URL; use template or param")
    return page.absolute(as_text(value))
