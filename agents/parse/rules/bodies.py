"""Puts a page's values into a rule's `form` or `json`. They become values, and can never change the body's shape."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qs

from crawlstream.agents.parse.rules.limits import RuleError, without_surrogates
from crawlstream.agents.parse.rules.templates import as_text
from crawlstream.schemas.follows import FIELD_MARK
from crawlstream.schemas.steps import PLACEHOLDER

_QUOTED_PLACEHOLDER = re.compile(r'"\{(\w*)\}"')


class MissingValueError(Exception):
    """A placeholder or a field has no value, which is how a last page says that no request follows."""


def fill_body(template: Any, value: Any, field_values: Sequence[Any]) -> Any:
    """A text that is only a placeholder takes the value with its type."""
    if isinstance(template, dict):
        return {key: fill_body(each, value, field_values) for key, each in template.items()}
    if isinstance(template, list):
        return [fill_body(each, value, field_values) for each in template]
    if not isinstance(template, str):
        return template
    if template.startswith(FIELD_MARK):
        found = field_values[int(template[1:])]
        if found is None:
            raise MissingValueError
        return found
    whole = PLACEHOLDER.fullmatch(template)
    if whole:
        return _part(value, whole[1])
    if _is_code(template):
        return _QUOTED_PLACEHOLDER.sub(lambda found: json.dumps(as_text(_part(value, found[1]))), template)
    return PLACEHOLDER.sub(lambda found: as_text(_part(value, found[1])), template)


def has_placeholder(template: Any) -> bool:
    if isinstance(template, dict | list):
        return any(map(has_placeholder, template.values() if isinstance(template, dict) else template))
    if not isinstance(template, str):
        return False
    return bool((_QUOTED_PLACEHOLDER if _is_code(template) else PLACEHOLDER).search(template))


def to_json(body: Any) -> bytes:
    return without_surrogates(json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))).encode()


def read_body(body: bytes | None) -> tuple[Any, bool]:
    """What a page's own request sent, and whether that is JSON. A form gives a list for a repeated name."""
    if body and body.startswith((b"{", b"[")):
        return json.loads(body), True
    fields = parse_qs((body or b"").decode(), keep_blank_values=True)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}, False


def value_at(body: Any, path: Sequence[str]) -> Any:
    for key in path:
        body = body.get(key) if isinstance(body, dict) else None
    return body


def with_value_at(body: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    if not isinstance(body, dict | None):
        raise RuleError(f"{path[0]} cannot be set, since the body has no object there")
    inner = (body or {}).get(path[0])
    return {**(body or {}), path[0]: with_value_at(inner, path[1:], value)}


def _is_code(text: str) -> bool:
    """Whether it has braces of its own, as GraphQL and JSON have. `{id}` is then no placeholder, but `"{id}"` is."""
    return bool(re.search("[{}]", PLACEHOLDER.sub("", text)))


def _part(value: Any, name: str) -> Any:
    if name and not isinstance(value, dict):
        raise RuleError("is not an object, so the body can only have {}")
    part = value.get(name) if name else value
    if part is None or part == "":
        raise MissingValueError
    return part
