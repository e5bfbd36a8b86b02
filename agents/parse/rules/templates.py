"""Puts a page's values into URL templates and query parameters, escaped so that they cannot change the URL's shape."""

import re
from typing import Any
from urllib.parse import quote, unquote_plus

from crawlstream.agents.parse.rules.limits import RuleError, without_surrogates
from crawlstream.schemas.steps import PLACEHOLDER


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise RuleError("is a list or an object, where text is needed")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else without_surrogates(str(value))


def fill(value: Any, template: str) -> str | None:
    """Replaces `{}` with the value, and `{name}` with that key of an object. Returns None if one is missing."""
    if not isinstance(value, dict) and any(PLACEHOLDER.findall(template)):
        raise RuleError("is not an object, so the template can only have {}")
    missing = False

    def encoded(placeholder: re.Match[str]) -> str:
        nonlocal missing
        part = value.get(placeholder[1]) if placeholder[1] else value
        if part is None or part == "":
            missing = True
        if part in (".", "..") and "?" not in template[: placeholder.start()]:
            raise RuleError("cannot be part of a path")
        return quote(as_text(part), safe="")

    url = PLACEHOLDER.sub(encoded, template)
    return None if missing else url


def parameter(url: str, name: str) -> str | None:
    pairs = (pair.partition("=") for pair in url.partition("?")[2].split("&"))
    return next((unquote_plus(value) for key, _, value in pairs if unquote_plus(key) == name), None)


def with_parameter(url: str, name: str, value: str) -> str:
    """The URL with one query parameter set. The other parameters keep their order and spelling."""
    path, _, query = url.partition("?")
    pairs = [pair for pair in query.split("&") if pair]
    text = quote(value, safe="")
    keys = [pair.partition("=")[0] for pair in pairs]
    if name not in map(unquote_plus, keys):
        pairs.append(f"{quote(name, safe='[]')}={text}")
        return f"{path}?{'&'.join(pairs)}"
    changed = (f"{key}={text}" if unquote_plus(key) == name else pair for key, pair in zip(keys, pairs, strict=True))
    return f"{path}?{'&'.join(changed)}"
