"""The fields of extraction rules as a job stores them, and how they are read from flags, job files and Python."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypedDict

import msgspec

from crawlstream.schemas import expressions
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import texts
from crawlstream.schemas.steps import Step, read_step

SOURCES = ("css", "xpath", "builtin", "header", "jmespath")
BUILTINS = ("jsonld", "opengraph", "language", "main_text", "markdown", "url", "body")
TAKES = ("text", "own_text", "html", "inner_html", "markdown")
MAX_NESTING = 8
_HINTS_FOR_KEYS = {
    "allow pattern match": "a rule's `urls` chooses its pages",
    "attr attribute": "write an attribute after the selector, as in img@src",
    "re regex": "write steps = [{ regex = '...' }]",
}
_MAX_FIELDS = 500
_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]{1,100}")
_HEADER = re.compile(r"(?!set-cookie$)[-!#$%&'*+.^_`|~0-9a-z]+")


class Field(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """One named value to extract: `query` selects it, in the language that `source` names, and `steps` clean it."""

    name: str
    source: str = "css"
    query: str = ""
    attribute: str | None = None
    take: str = "text"
    jmespath: str | None = None  # over the JSON in what another source found
    many: bool | None = None  # None: the first match, or whatever JMESPath gives
    steps: tuple[Step, ...] = ()
    fields: tuple["Field", ...] = ()
    default: str | None = None  # as JSON
    required: bool = False


class Selection(TypedDict, total=False):
    """The keys that a field and a follow share."""

    css: str
    xpath: str
    jmespath: str
    builtin: str
    header: str
    take: str
    steps: Sequence[str | Mapping[str, str | Sequence[str]]]
    required: bool


class FieldTable(Selection, total=False):
    """A `Field` as a user writes it, in a job file or in Python."""

    many: bool
    default: Any
    fields: Mapping[str, "str | FieldTable"]


FieldSpec: TypeAlias = str | FieldTable


def read_fields(value: object) -> tuple[Field, ...]:
    """Reads the option `extract`. Raises InputError with a message that continues the option's name."""
    with errors_about(""):
        return read_named_fields(value, "css", 0)


@contextmanager
def errors_about(part: str) -> Iterator[None]:
    """Puts the name of a rule or field in front of any error, as in ": rule 2, field price: ..."."""
    start = f": {part}" if part else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{start}, {str(error).removeprefix(': ')}" if part else str(error)) from None
    except ValueError as error:
        raise InputError(f"{start}: {error}") from None


def read_named_fields(value: object, source: str, depth: int) -> tuple[Field, ...]:
    pairs = list(value.items()) if isinstance(value, Mapping) else _split_flags(value)
    if len(pairs) > _MAX_FIELDS or depth > MAX_NESTING:
        raise ValueError(f"there can be at most {_MAX_FIELDS} fields, nested at most {MAX_NESTING} deep")
    fields: dict[str, Field] = {}
    for name, spec in pairs:
        if not is_name(name):
            raise ValueError(f"a field's name must be one line of 1 to 100 characters, not {name!r}")
        with errors_about(f"field {name}"):
            if name in fields:
                raise ValueError("it is given twice")
            fields[name] = read_field(name, as_table(spec, source, FieldTable, depth), depth)
    return tuple(fields.values())


def _split_flags(value: object) -> list[tuple[str, str]]:
    try:
        lines = [line for line in texts(value) if not is_none(line)]
    except ValueError:
        raise ValueError(
            f"fields are a table, under [extract] or [rules.fields], or texts such as title=h1, but not {value!r}"
        ) from None
    for line in lines:
        if not re.match(r"[^=\[]+=", line):  # a selector's own = is inside brackets
            raise ValueError(f"{line!r} must be NAME=CSS, as in title=h1 or next=a.next@href")
    return [(name.strip(), text) for name, _, text in (line.partition("=") for line in lines)]


def as_table(value: object, source: str, shape: type, depth: int) -> Mapping[str, Any]:
    """Expands a field that is written as just a text, which is a query in the language of `source`."""
    if isinstance(value, str):
        if value.strip().startswith("@") and depth == 0:  # in a nested field, `@href` is the item's attribute
            return {"builtin": value.strip()[1:]}
        return {_first_language(value, source): value}
    if not isinstance(value, Mapping):
        raise ValueError(f"it must be a selector or a table, not {value!r}")
    check_keys(value, shape)
    return value


def read_field(name: str, table: Mapping[str, Any], depth: int) -> Field:
    css = table.get("css")
    if isinstance(css, str):
        table = {**table, **expressions.from_scrapy(css)}
    source, query, attribute, jmespath = _read_selection(table)
    take = table.get("take", "text")
    if take not in TAKES:
        raise ValueError(f"take must be one of {', '.join(TAKES)}, not {take!r}")
    if take != "text" and (attribute or source not in ("css", "xpath")):
        raise ValueError("take is for elements, which css and xpath find")
    for key in ("many", "required"):
        if not isinstance(table.get(key, False), bool):
            raise ValueError(f"{key} must be true or false")
    steps = tuple(map(read_step, as_list(table.get("steps", ()))))
    many = table.get("many")
    fields: tuple[Field, ...] = ()
    if "fields" in table:
        finds_text = not jmespath and (attribute or take != "text")
        inner_source = language_within(table)
        if steps or finds_text or inner_source is None:
            raise ValueError("a field with fields must find elements or JSON, and its steps belong to those fields")
        many = many is not False
        fields = read_named_fields(table["fields"], inner_source, depth + 1)
        if not fields:
            raise ValueError("fields is empty")
    default = _default_as_json(table["default"]) if table.get("default") is not None else None
    required = table.get("required", False)
    return Field(name, source, query, attribute, take, jmespath, many, steps, fields, default, required)


def language_within(table: Mapping[str, Any]) -> str | None:
    """The language of a field that is just a text, and is read within what this table selects.

    JMESPath before CSS or XPath finds JSON in a script, or HTML in JSON. Only the page can tell, so both are named.
    """
    given = [key for key in table if key in SOURCES]
    if given in (["jmespath", "css"], ["jmespath", "xpath"]):
        return " ".join(given)
    if "jmespath" in given or str(table.get("builtin")).strip() in ("jsonld", "opengraph"):
        return "jmespath"
    return given[0] if given in (["css"], ["xpath"]) else None


def _first_language(query: str, languages: str) -> str:
    first, _, second = languages.partition(" ")
    if second:
        try:
            expressions.check_jmespath(query)
        except ValueError:
            return second
    return first


def _read_selection(table: Mapping[str, Any]) -> tuple[str, str, str | None, str | None]:
    """The source, its query, an attribute, and JMESPath that reads what the source found."""
    given = [source for source in SOURCES if source in table]
    if not given or given[1:] not in ([], ["jmespath"]):
        raise ValueError(f"it needs one of {', '.join(SOURCES)}; only jmespath can be added to another")
    source = given[0]
    attribute = None
    query = text_of(table, source).strip()
    if source == "css":
        query, attribute = expressions.split_attribute(query)
        expressions.check_css(query)
    elif source == "xpath":
        expressions.check_xpath(query)
    elif source == "builtin" and query not in BUILTINS:
        hint = expressions.suggestion(query, BUILTINS) or f"; there are {', '.join(BUILTINS)}"
        raise ValueError(f"{query} is not a builtin{hint}")
    elif source == "header":
        query = query.lower()
        if not _HEADER.fullmatch(query):
            raise ValueError(f"{query!r} is not a header that a page's record has")
    if "jmespath" in table:
        expressions.check_jmespath(text_of(table, "jmespath"))
    return source, query, attribute, table["jmespath"] if given[1:] else None


def _default_as_json(value: object) -> str:
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=lambda day: day.isoformat())
        if len(text.encode()) <= expressions.LONGEST_EXPRESSION:
            return text
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise ValueError("default must be a short value that JSON can hold")


def check_keys(table: Mapping[str, Any], shape: type) -> None:
    known = shape.__annotations__
    for key in table:
        if key not in known:
            meant = [f"; {hint}" for names, hint in _HINTS_FOR_KEYS.items() if key in names.split()]
            hint = "".join(meant) or expressions.suggestion(str(key), known) or f"; there are {', '.join(known)}"
            raise ValueError(f"{key} is not one of its keys{hint}")


def text_of(table: Mapping[str, Any], key: str) -> str:
    value = table[key]
    if not isinstance(value, str) or not value.strip() or re.search("[\0\ud800-\udfff]", value):
        raise ValueError(f"{key} must be text that is not empty, not {value!r}")
    if len(value) > expressions.LONGEST_EXPRESSION:
        raise ValueError(f"{key} must be at most {expressions.LONGEST_EXPRESSION:,} characters long")
    return value


def as_list(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip() and _NAME.fullmatch(name))


def is_none(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"
