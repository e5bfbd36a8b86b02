"""Turns what a rule's `follow` selects into URLs: as they are, through a template, or as a query parameter."""

import re
from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.rules.fields import FieldReader, describe_error
from crawlstream.agents.parse.rules.limits import RuleError, quoted
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.templates import as_text, fill, parameter, with_parameter
from crawlstream.schemas.rules import Follow


def urls_to_follow(follow: Follow, reader: FieldReader, label: str) -> Iterator[str]:
    """Yields canonical URLs. Null, false and empty values yield none, since that is how a last page says so."""
    field = follow.field
    failures: list[str] = []
    try:
        array_as_one = bool(follow.increment and not field.steps)
        found = reader.values(field, failures, as_links=takes_links(follow), array_as_one=array_as_one)
        values = [value for value in found if leads_on(value, follow)]
        if field.required and not values and not failures:
            failures.append("it is required, but was not found")
        if follow.increment:
            values = values[:1]  # every value would give the same next page
        for value in values:
            try:
                if url := url_from(value, follow, reader.page):
                    yield url
            except RuleError as error:
                failures.append(str(error) if follow.increment else f"{quoted(value)} {error}")
    except Exception as error:  # it is reported in the page's record
        failures.append(describe_error(error))
    for cause in failures:
        reader.errors.add(label, cause)


def takes_links(follow: Follow) -> bool:
    """Whether an element that it selects stands for its href, and not for its text."""
    return not (follow.template or follow.param or follow.field.steps or follow.field.take != "text")


def leads_on(value: Any, follow: Follow) -> bool:
    """Whether a value says that there is another page."""
    if value is None or value is False:
        return False
    if not follow.increment:
        return not isinstance(value, str) or bool(value.strip())
    if value == "":  # an element counts even if it has no text, as an arrow often has none
        return follow.field.source in ("css", "xpath")
    return value not in ([], {}, 0, "0", "false")


def url_from(value: Any, follow: Follow, page: Page) -> str | None:
    if follow.param and follow.increment:
        current = parameter(page.url, follow.param) or str(follow.start)
        if not re.fullmatch(r"[0-9]{1,18}", current):
            raise RuleError(f"{follow.param} is {quoted(current)} in the page's URL, which is not a whole number")
        return page.absolute(with_parameter(page.url, follow.param, str(int(current) + follow.increment)))
    if value is True:
        raise RuleError("says only that there is more; use param and increment")
    if follow.param:
        return page.absolute(with_parameter(page.url, follow.param, as_text(value)))
    if follow.template:
        href = fill(value, follow.template)
        if not href:
            return None
        if href.startswith("?"):  # `?page=2` is about this page, wherever <base> points
            href = page.url.partition("?")[0] + href
        return page.absolute(href)
    if not isinstance(value, str):
        raise RuleError("is not a URL; use template or param")
    return page.absolute(as_text(value))
