"""Turns what a `follow` with a method, a body or `carry` selects into requests."""

from collections.abc import Iterator
from typing import Any

from crawlstream.agents.parse.document import RuleRequest
from crawlstream.agents.parse.dom import Element
from crawlstream.agents.parse.request import ReadRequest
from crawlstream.agents.parse.rules.bodies import MissingValueError
from crawlstream.agents.parse.rules.fields import WHOLE_PAGE, FieldReader, describe_error
from crawlstream.agents.parse.rules.follow import leads_on, takes_links, url_from
from crawlstream.agents.parse.rules.limits import MAX_NAME_CHARS, RuleError, quoted
from crawlstream.agents.parse.rules.nearby import Nearby, owners_of
from crawlstream.agents.parse.rules.submit import Submitter
from crawlstream.schemas.rules import Field, Follow


def requests_to_make(follow: Follow, reader: FieldReader, own: ReadRequest, label: str) -> Iterator[RuleRequest]:
    """`own` is the page. What goes wrong is added to the reader's errors."""
    failures: list[str] = []
    try:
        yield from _requests(follow, reader, own, label, failures)
    except Exception as error:  # it is reported in the page's record
        failures.append(describe_error(error))
    for cause in failures:
        reader.errors.add(label, cause)


def _requests(
    follow: Follow, reader: FieldReader, own: ReadRequest, label: str, failures: list[str]
) -> Iterator[RuleRequest]:
    selected = _select(follow, reader, failures)
    if not selected:
        if follow.field.required and not failures:
            failures.append("it is required, but was not found")
        return
    nearby = Nearby(reader, [owner for _, owner in selected], follow.item)
    carried = {each.name: nearby.values(each, f"{label}, carry {each.name[:MAX_NAME_CHARS]}") for each in follow.carry}
    in_body = [_body_values(nearby, each, f"{label}, value {each.name} of its body") for each in follow.body_fields]
    submitter = Submitter(follow, reader.page, own) if follow.submits else None
    for index, (value, owner) in enumerate(selected):
        try:
            if submitter:
                request = submitter.request(value, owner, [values[index] for values in in_body])
            else:
                url = url_from(value, follow, reader.page)
                request = RuleRequest(url) if url else None
        except MissingValueError:
            continue
        except RuleError as error:
            failures.append(f"{quoted(value)} {error}" if str(error).startswith(("is ", "says ")) else str(error))
            continue
        if request:
            request.carry = {name: values[index] for name, values in carried.items()}
            request.carry_names = follow.carry_names
            yield request


def _select(follow: Follow, reader: FieldReader, failures: list[str]) -> list[tuple[Any, Any]]:
    """Each value that leads on, with the element or JSON object that it is from."""
    field = follow.field
    matches, is_array = reader.matches(field, WHOLE_PAGE, failures)
    if follow.increment and is_array and not field.steps:
        return [(matches, None)] if matches else []
    as_links = takes_links(follow) and not follow.submits
    selected = []
    for match, owner in zip(matches, owners_of(field, matches, reader), strict=True):
        is_bare_element = isinstance(match, Element) and not field.steps
        link = _link_in(match) if as_links and is_bare_element else match
        for value in reader.values_of(field, [link], failures, as_links=as_links):
            if leads_on(value, follow) or (follow.submits and is_bare_element):  # a form or an arrow may have no text
                selected.append((value, owner))
    return selected[:1] if follow.increment else selected


def _link_in(element: Element) -> Element:
    """An item that is no link stands for its first."""
    inner = None if "href" in element.attrs else element.select_one("a[href]")
    return element if inner is None else inner


def _body_values(nearby: Nearby, field: Field, label: str) -> list[Any]:
    """An empty cursor is a missing one. An empty field of an HTML form is a value."""
    values = nearby.values(field, label)
    if field.source in ("css", "xpath") and not field.jmespath:
        return values
    return [None if value == "" and not field.default else value for value in values]
