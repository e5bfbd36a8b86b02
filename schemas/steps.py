"""A field's clean-up steps as a job stores them, and how they are read. `agents/parse/rules/steps.py` runs them."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import msgspec

from crawlstream.schemas.expressions import (
    LONGEST_EXPRESSION,
    check_css,
    check_jmespath,
    check_regex,
    split_attribute,
    suggestion,
)
from crawlstream.schemas.readers import texts

DATE_ORDERS = ("dmy", "mdy", "ymd")
DATE_UNITS = {"unix": 1, "unix_ms": 1000}
PLACEHOLDER = re.compile(r"\{(\w*)\}")


class Step(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """One clean-up step, such as `trim` or `regex`, with its arguments."""

    name: str
    arguments: tuple[str, ...] = ()


def check_template(template: str) -> None:
    if not PLACEHOLDER.search(template) or re.search("[{}]", PLACEHOLDER.sub("", template)):
        raise ValueError(f"the template {template!r} must have {{}} where the value goes, and no other braces")


def _check_decimal_mark(mark: str = ".") -> None:
    if mark not in (".", ","):
        raise ValueError(f'the decimal mark of number must be "." or ",", not {mark!r}')


def _check_date_formats(*formats: str) -> None:
    for form in formats:
        if form in DATE_ORDERS or form in DATE_UNITS:
            continue
        codes = set(re.findall("%(.)", form))
        if not codes & set("YyG"):
            names = ", ".join((*DATE_ORDERS, *DATE_UNITS))
            raise ValueError(f"date takes {names} or a format with a year, such as %d/%m/%Y, but not {form!r}")
        if "Z" in codes:
            raise ValueError("a date format cannot have %Z, since names of zones are ambiguous; %z reads an offset")
        try:
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(form), form)
        except (ValueError, re.error) as error:
            raise ValueError(f"{form!r} is not a date format ({error})") from None


def _check_separator(text: str) -> None:
    if not text:
        raise ValueError("split needs a separator")


def _check_selector(selector: str) -> None:
    check_css(split_attribute(selector)[0])


def _no_check(*_: str) -> None:
    """For steps that take any text, or none."""


# By name: the numbers of arguments, their check, and an example.
_STEPS: dict[str, tuple[range, Callable[..., None], str]] = {
    "trim": (range(1), _no_check, '"trim"'),
    "lower": (range(1), _no_check, '"lower"'),
    "upper": (range(1), _no_check, '"upper"'),
    "url": (range(1), _no_check, '"url"'),
    "regex": (range(1, 2), check_regex, r"{ regex = 'SKU (\w+)' }"),
    "regex_all": (range(1, 2), check_regex, r"{ regex_all = '#(\w+)' }"),
    "replace": (range(2, 3), check_regex, '{ replace = ["pattern", "replacement"] }'),
    "split": (range(1, 2), _check_separator, '{ split = "," }'),
    "join": (range(1, 2), _no_check, '{ join = ", " }'),
    "number": (range(2), _check_decimal_mark, '"number" or { number = "," }'),
    "date": (range(20), _check_date_formats, '"date" or { date = "%d/%m/%Y" }'),
    "jmespath": (range(1, 2), check_jmespath, '{ jmespath = "offers.price" }'),
    "css": (range(1, 2), _check_selector, '{ css = "a@href" }'),
    "template": (range(1, 2), check_template, '{ template = "/items/{}" }'),
}
_ALIASES = {"absolute_url": "url", "absolute": "url", "strip": "trim"}


def read_step(value: object) -> Step:
    """Reads a step as a user writes it: a name, or a table from one name to its arguments."""
    if isinstance(value, str):
        value = {value: ()}
    if not isinstance(value, Mapping) or len(value) != 1:
        raise ValueError(f'a step is a name such as "trim", or a table with one key, but not {value!r}')
    [(written, given)] = value.items()
    name = _ALIASES.get(written, str(written))
    if name in ("default", "required"):
        raise ValueError(f"{name} is written beside steps, as in {{ css = ..., required = true, default = 0 }}")
    if name not in _STEPS:
        raise ValueError(f"{name} is not a step{suggestion(name, _STEPS) or '; there are ' + ', '.join(_STEPS)}")
    counts, check, example = _STEPS[name]
    try:
        arguments = texts(given)
        if len(arguments) not in counts or any(len(text) > LONGEST_EXPRESSION for text in arguments):
            raise ValueError
    except ValueError:
        raise ValueError(f"the step {name} is written {example}") from None
    check(*arguments)
    return Step(name, arguments)
