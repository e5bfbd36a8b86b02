"""Checks the options of a job that was decoded from Kafka, one value at a time, for `options.check_stored`."""

import json
from collections.abc import Iterable
from typing import Any

from crawlstream.schemas import expressions
from crawlstream.schemas.declarations import Option, errors_named
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.posts import read_method
from crawlstream.schemas.proxies import Proxy, read_proxies
from crawlstream.schemas.rules import BUILTINS, MAX_NESTING, SOURCES, TAKES, Field, Follow, Rule
from crawlstream.schemas.steps import check_template, read_step


def check_value(name: str, option: Option, value: Any) -> None:
    """Most values are stored in a form that a user could have written, so the option's own reader can judge them."""
    if value is None:  # decoding has allowed it
        return
    with errors_named(name, value):
        if option.check_stored:
            option.check_stored(value)
        elif isinstance(value, str):
            if option.read(value) != value:
                raise ValueError("must be as crawlstream writes it")
        elif isinstance(value, tuple) and all(isinstance(entry, tuple) for entry in value):
            for key, entry in value:  # one at a time, since a table would hide the first of two with one key
                option.read({key: entry})
        else:
            option.read(value)


def check_proxies(proxies: Iterable[Proxy]) -> None:
    read_proxies([f"{proxy.region}={proxy.url}" if proxy.region else proxy.url for proxy in proxies])


def check_fields(fields: Iterable[Field]) -> None:
    for field in fields:
        try:
            _check_field(field, depth=0)
        except (ValueError, RecursionError) as error:
            raise InputError(f": field {field.name}: {error}") from None


def check_rules(rules: Iterable[Rule]) -> None:
    for number, rule in enumerate(rules, 1):
        try:
            for pattern in rule.urls:
                expressions.url_pattern(pattern)
            for field in rule.fields:
                _check_field(field, depth=0)
            for follow in rule.follow:
                _check_follow(follow)
        except (ValueError, RecursionError) as error:
            raise InputError(f": rule {rule.name or number}: {error}") from None


def _check_follow(follow: Follow) -> None:
    _check_field(follow.field, depth=0)
    for field in (*follow.carry, *follow.body_fields):
        _check_field(field, depth=0)
    if follow.template is not None:
        check_template(follow.template)
    if follow.method is not None and read_method(follow.method) != follow.method:
        raise ValueError("method must be in capitals")
    for body in (follow.form, follow.json):
        json.loads(body or "null")
    if follow.item is not None:
        expressions.check_css(follow.item)
    if follow.increment is not None and (follow.increment < 1 or not follow.param):
        raise ValueError("increment must be 1 or more, and needs param")
    if follow.start < 0:
        raise ValueError("start must be 0 or more")


def _check_field(field: Field, depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"fields can be nested at most {MAX_NESTING} deep")
    _check_query(field.source, field.query)
    if field.jmespath is not None:
        expressions.check_jmespath(field.jmespath)
    if field.take not in TAKES:
        raise ValueError(f"take must be one of {', '.join(TAKES)}, not {field.take!r}")
    for step in field.steps:
        if read_step({step.name: step.arguments}) != step:
            raise ValueError(f"{step.name} is not a step")
    if field.default is not None:
        json.loads(field.default)
    for inner in field.fields:
        _check_field(inner, depth + 1)


def _check_query(source: str, query: str) -> None:
    if source not in SOURCES:
        raise ValueError(f"its source must be one of {', '.join(SOURCES)}, not {source!r}")
    if source == "css":
        expressions.check_css(query)
    elif source == "xpath":
        expressions.check_xpath(query)
    elif source == "jmespath":
        expressions.check_jmespath(query)
    elif source == "builtin" and query not in BUILTINS:
        raise ValueError(f"{query} is not a builtin")
