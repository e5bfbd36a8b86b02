"""Runs a field's clean-up steps, such as `trim`, `regex` and `number`. Each works on every value of a list."""

import re
from collections.abc import Callable
from typing import Any

from crawlstream.agents.parse.rules import builtin_fields, elements
from crawlstream.agents.parse.rules.dates import read_date
from crawlstream.agents.parse.rules.fragments import html_in
from crawlstream.agents.parse.rules.json_values import as_list, embedded_json, search
from crawlstream.agents.parse.rules.limits import RuleError, quoted
from crawlstream.agents.parse.rules.numbers import read_number
from crawlstream.agents.parse.rules.page import Page
from crawlstream.agents.parse.rules.templates import as_text, fill
from crawlstream.schemas.expressions import split_attribute
from crawlstream.schemas.steps import Step


def run_steps(value: Any, steps: tuple[Step, ...], page: Page, failures: list[str]) -> Any:
    """A value becomes None, or leaves its list, if a step finds nothing in it or fails. Causes go to `failures`."""
    for step in steps:
        if not isinstance(value, list):
            value = _run_step(value, step, page, failures)
        elif step.name == "join":
            value = step.arguments[0].join(as_text(each) for each in value if each not in (None, "")) or None
        else:
            results = (_run_step(each, step, page, failures) for each in value)
            value = [each for result in results for each in as_list(result) if each is not None]
    return value


def _run_step(value: Any, step: Step, page: Page, failures: list[str]) -> Any:
    if step.name not in _STEPS and step.name not in _PAGE_STEPS:
        raise RuleError(f"this release has no step {quoted(step.name)}")
    if value is None:
        return None
    try:
        if step.name in _PAGE_STEPS:
            return _PAGE_STEPS[step.name](value, page, *step.arguments)
        return _STEPS[step.name](value, *step.arguments)
    except RuleError as error:
        failures.append(f"{quoted(value)} {error}")
        return None


def _url(value: Any, page: Page) -> str | None:
    """Resolves a URL as a browser does. Unlike a link, it keeps its fragment, and may be `mailto:` or `data:`."""
    text = as_text(value).strip()
    if not text:
        return None
    if re.match(r"(?i)(?!https?:)[a-z][a-z0-9+.-]*:", text):
        return text
    url = page.absolute(text)
    if url is None:
        raise RuleError("is not a URL")
    return url + "".join(text.partition("#")[1:])


def _date(value: Any, page: Page, *formats: str) -> str | None:
    return read_date(value, *formats, language=lambda: builtin_fields.read("language", page))


def _regex(value: Any, pattern: str) -> str | None:
    match = re.search(pattern, as_text(value))
    return _first_group(match) if match else None


def _regex_all(value: Any, pattern: str) -> list[str]:
    return [text for match in re.finditer(pattern, as_text(value)) if (text := _first_group(match))]


def _first_group(match: re.Match[str]) -> str | None:
    """The first group that matched, or the whole match if the pattern has no groups."""
    if not match.re.groups:
        return match[0]
    return next((group for group in match.groups() if group is not None), None)


def _jmespath(value: Any, expression: str) -> Any:
    return search(expression, embedded_json(value) if isinstance(value, str) else value)


def _css(value: Any, expression: str) -> str | None:
    """The text or attribute of the first match in a piece of HTML."""
    selector, attribute = split_attribute(expression)
    [root] = html_in(as_text(value))
    found = elements.select(root, selector)
    texts = (match.attr(attribute) if attribute else elements.visible_text(match) for match in found)
    return next((text for text in texts if text is not None), None)


_PAGE_STEPS: dict[str, Callable[..., Any]] = {"url": _url, "date": _date}
_STEPS: dict[str, Callable[..., Any]] = {
    "trim": lambda value: " ".join(value.replace("\u200b", "").split()) if isinstance(value, str) else value,
    "lower": lambda value: as_text(value).lower(),
    "upper": lambda value: as_text(value).upper(),
    "regex": _regex,
    "regex_all": _regex_all,
    "replace": lambda value, pattern, replacement: re.sub(pattern, replacement, as_text(value)),
    "split": lambda value, separator: [part.strip() for part in as_text(value).split(separator) if part.strip()],
    "join": lambda value, separator: value,
    "number": read_number,
    "jmespath": _jmespath,
    "css": _css,
    "template": fill,
}
