"""A rule's `follow` as a job stores it, and how it is read: what it selects, the request to make, and what to carry."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs

import msgspec

from crawlstream.schemas import expressions
from crawlstream.schemas.fields import (
    BUILTINS,
    SOURCES,
    Field,
    FieldSpec,
    FieldTable,
    Selection,
    as_table,
    errors_about,
    is_name,
    language_within,
    read_field,
    read_named_fields,
    text_of,
)
from crawlstream.schemas.posts import encode_json, form_values, read_method
from crawlstream.schemas.secrets import PREFIX
from crawlstream.schemas.steps import PLACEHOLDER, check_template

# In a stored body, this and a number stand for one of `body_fields`. No text of the user's can hold it.
FIELD_MARK = "\0"
_MAX_BODY_CHARS = 64 * 1024
_MAX_BODY_DEPTH = 32


class Follow(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """Requests to make: one for each value of `field`, which is a URL or goes into `template`, `param` or the body."""

    field: Field
    template: str | None = None
    param: str | None = None  # of the page's own URL or of the body, which is set to the value
    increment: int | None = None  # or is raised by this, if there is a value
    start: int = 0  # what a request without that parameter stands for
    url: str | None = None  # where a form or JSON goes, whatever the value is
    method: str | None = None  # None: that of the HTML form, or POST if there is a body and no such form
    form: str | None = None  # as JSON, with placeholders
    json: str | None = None  # the same
    body_fields: tuple[Field, ...] = ()
    carry: tuple[Field, ...] = ()
    carry_names: tuple[str, ...] = ()  # of the page's own fields
    item: str | None = None  # CSS for the element around a link, in which `carry` and `body_fields` look

    @property
    def submits(self) -> bool:
        """Whether it asks for more than a link's GET. Nothing else ever leads to a POST."""
        return self.method is not None or self.form is not None or self.json is not None

    @property
    def carries(self) -> bool:
        return bool(self.carry or self.carry_names)


class FollowTable(Selection, total=False):
    """A `Follow` as a user writes it, in a job file or in Python."""

    template: str
    param: str
    increment: int
    start: int
    url: str
    method: str
    form: Mapping[str, Any] | str
    json: Mapping[str, Any] | Sequence[Any] | str
    carry: Mapping[str, FieldSpec] | Sequence[str]
    item: str


def read_follow(number: int, value: object) -> Follow:
    with errors_about(f"follow {number}"):
        table = dict(as_table(value, "css", FollowTable, 0))
        if table.keys() & {"method", "form", "json"} and not table.keys() & set(SOURCES):
            table["builtin"] = "url"  # which has one value on every page
        follow = Follow(read_field(str(number), {**table, "many": True}, 0))
        follow = _with_request(follow, table)
        follow = _with_target(follow, table)
        return _with_carry(follow, table)


def _with_request(follow: Follow, table: Mapping[str, Any]) -> Follow:
    method = read_method(table["method"]) if "method" in table else None
    if "form" in table and "json" in table:
        raise ValueError("it can have form or json, but not both")
    if "json" in table and method == "GET":
        raise ValueError("json needs the method POST")
    fields: list[Field] = []
    form = _read_form(table["form"], fields) if "form" in table else None
    body = _read_json(table["json"], fields) if "json" in table else None
    return msgspec.structs.replace(follow, method=method, form=form, json=body, body_fields=tuple(fields))


def _with_target(follow: Follow, table: dict[str, Any]) -> Follow:
    if "url" in table and "template" in table:
        raise ValueError("it can have url or template, but not both")
    written = next((text_of(table, key) for key in ("url", "template") if key in table), None)
    is_fixed = written is not None and follow.submits and not re.search("[{}]", written)
    template = None if is_fixed else written
    if template:
        check_template(template)
    if "increment" in table and "param" not in table:  # the number may be the body's one {}
        paths = list(_paths_of_value(json.loads(follow.form or follow.json or "null")))
        if len(paths) == 1:
            table["param"] = ".".join(paths[0])
    param = text_of(table, "param") if "param" in table else None
    if template and param:
        raise ValueError("it can have template or param, but not both")
    for key, needed, least in (("increment", "param", 1), ("start", "increment", 0)):
        if key in table and needed not in table:
            raise ValueError(f"{key} needs {needed}")
        if key in table and (type(table[key]) is not int or not least <= table[key] < 2**53):
            raise ValueError(f"{key} must be a whole number, {least} or more")
    increment = table.get("increment")
    start = table.get("start", 1 if increment == 1 else 0)  # page numbers start at 1, and offsets at 0
    url = written if is_fixed else None
    return msgspec.structs.replace(follow, template=template, param=param, increment=increment, start=start, url=url)


def _with_carry(follow: Follow, table: Mapping[str, Any]) -> Follow:
    item = text_of(table, "item").strip() if "item" in table else None
    if item:
        expressions.check_css(item)
    follow = msgspec.structs.replace(follow, item=item)
    carry = table.get("carry", {})
    if isinstance(carry, Mapping):
        with errors_about("carry"):
            specs = {name: _with_builtin(spec) for name, spec in carry.items()}
            fields = read_named_fields(specs, language_within(table) or "css", 1)
        return msgspec.structs.replace(follow, carry=fields)
    names = tuple(carry) if isinstance(carry, list | tuple) else (carry,)
    if not all(map(is_name, names)):
        raise ValueError('carry must be a table such as { price = ".price" }, or a list of the names of fields')
    return msgspec.structs.replace(follow, carry_names=names)


def _with_builtin(spec: object) -> object:
    """`@url` is the builtin, and `@data-id` an attribute of the link or its item."""
    is_builtin = isinstance(spec, str) and spec.startswith("@") and spec[1:] in BUILTINS
    return {"builtin": str(spec)[1:]} if is_builtin else spec


def _read_form(value: object, fields: list[Field]) -> str:
    if isinstance(value, str) and re.fullmatch(r"[^\s=&\[]+=\S*", value):
        value = parse_qs(value, keep_blank_values=True)
    if not isinstance(value, Mapping):
        raise ValueError('form must be a table of values such as { q = "lamp" }; css selects the form itself')
    with errors_about("form"):
        stored = _stored(value, fields, 0)
        for each in stored.values():
            form_values(each)
        return _as_text(stored)


def _read_json(value: object, fields: list[Field]) -> str:
    """JSON that is given as text has no fields in it, so it can hold a key such as `css`, and null."""
    if isinstance(value, str):
        stored = _stored(json.loads(encode_json(value)), None, 0)
    else:
        with errors_about("json"):
            stored = _stored(value, fields, 0)
    return _as_text(json.loads(encode_json(stored)))


def _stored(value: Any, fields: list[Field] | None, depth: int) -> Any:
    """The value with a mark in place of each field's table. Those are added to `fields`."""
    if depth > _MAX_BODY_DEPTH:
        raise ValueError(f"it can be nested at most {_MAX_BODY_DEPTH} deep")
    if isinstance(value, str) and FIELD_MARK in value:
        raise ValueError("it cannot hold a NUL character")
    if isinstance(value, str) and value.startswith(PREFIX):
        raise ValueError("it cannot hold a secret, since a request's body is written to the page's record")
    if isinstance(value, list | tuple):
        return [_stored(each, fields, depth + 1) for each in value]
    if not isinstance(value, Mapping):
        return value
    if fields is None or not depth or not _is_field(value):
        return {str(key): _stored(each, fields, depth + 1) for key, each in value.items()}
    fields.append(read_field(str(len(fields) + 1), value, 1))
    return f"{FIELD_MARK}{len(fields) - 1}"


def _is_field(table: Mapping[str, Any]) -> bool:
    selects = any(isinstance(table.get(source), str) for source in SOURCES)
    return selects and table.keys() <= FieldTable.__annotations__.keys()


def _as_text(stored: Any) -> str:
    text = encode_json(stored).decode()
    if len(text) > _MAX_BODY_CHARS:
        raise ValueError(f"a body can be written with at most {_MAX_BODY_CHARS:,} characters")
    return text


def _paths_of_value(body: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(body, str) and PLACEHOLDER.fullmatch(body):
        yield ()
    elif isinstance(body, dict):
        for key, value in body.items():
            yield from ((key, *path) for path in _paths_of_value(value))
