"""Extraction rules as a job stores them, and how they are read from flags, job files and Python."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypedDict

import msgspec

from crawlstream.schemas import expressions
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import texts
from crawlstream.schemas.steps import Step, check_template, read_step

SOURCES = ("css", "xpath", "builtin", "header", "jmespath")
BUILTINS = ("jsonld", "opengraph", "language", "main_text", "markdown", "url", "body")
TAKES = ("text", "own_text", "html", "inner_html", "markdown")
MAX_NESTING = 8
_HINTS_FOR_KEYS = {
    "allow pattern match": "a rule's `urls` chooses its pages",
    "attr attribute": "write an attribute after the selector, as in img@src",
    "re regex": "write steps = [{ regex = '...' }]",
}
_MAX_RULES = 500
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


class Follow(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """URLs to follow: the values of `field`, as they are or put into `template` or `param`."""

    field: Field
    template: str | None = None
    param: str | None = None  # of the page's own URL, which is set to the value
    increment: int | None = None  # or is raised by this, if there is a value
    start: int = 0  # what a URL without that parameter stands for


class Rule(msgspec.Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """The fields and follows for the pages whose URL matches one of `urls`, or for every page if there are none."""

    fields: tuple[Field, ...] = ()
    name: str | None = None
    urls: tuple[str, ...] = ()
    follow: tuple[Follow, ...] = ()
    namespaces: tuple[tuple[str, str], ...] = ()


class _Selection(TypedDict, total=False):
    """The keys that a field and a follow share."""

    css: str
    xpath: str
    jmespath: str
    builtin: str
    header: str
    take: str
    steps: Sequence[str | Mapping[str, str | Sequence[str]]]
    required: bool


class FieldTable(_Selection, total=False):
    """A `Field` as a user writes it, in a job file or in Python."""

    many: bool
    default: Any
    fields: Mapping[str, "str | FieldTable"]


class FollowTable(_Selection, total=False):
    """A `Follow` as a user writes it, in a job file or in Python."""

    template: str
    param: str
    increment: int
    start: int


FieldSpec: TypeAlias = str | FieldTable


class RuleSpec(TypedDict, total=False):
    """A `Rule` as a user writes it, in a job file or in Python."""

    name: str
    urls: str | Sequence[str]
    fields: Mapping[str, FieldSpec]
    follow: str | FollowTable | Sequence[str | FollowTable]
    namespaces: Mapping[str, str]


def all_fields(extract: Sequence[Field], rules: Iterable[Rule]) -> tuple[Field, ...]:
    return (*extract, *(each for rule in rules for each in rule.fields))


def read_fields(value: object) -> tuple[Field, ...]:
    """Reads the option `extract`. Raises InputError with a message that continues the option's name."""
    with _errors_about(""):
        return _read_fields(value, "css", 0)


def read_rules(value: object) -> tuple[Rule, ...]:
    """Reads the option `rules`. Raises InputError with a message that continues the option's name."""
    if _is_none(value):
        return ()
    if not isinstance(value, list | tuple) or not all(isinstance(table, Mapping) for table in value):
        raise InputError(" must be a list of tables. In a job file, start each with [[rules]]")
    if len(value) > _MAX_RULES:
        raise InputError(f" can be at most {_MAX_RULES}")
    rules: list[Rule] = []
    for number, table in enumerate(value, 1):
        name = table.get("name")
        with _errors_about(f"rule {name if _is_name(name) else number}"):
            rules.append(_read_rule(table))
            if name is not None and name in (rule.name for rule in rules[:-1]):
                raise ValueError("another rule has the same name")
    return tuple(rules)


@contextmanager
def _errors_about(part: str) -> Iterator[None]:
    """Puts the name of a rule or field in front of any error, as in ": rule 2, field price: ..."."""
    start = f": {part}" if part else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{start}, {str(error).removeprefix(': ')}" if part else str(error)) from None
    except ValueError as error:
        raise InputError(f"{start}: {error}") from None


def _read_rule(table: Mapping[str, Any]) -> Rule:
    _check_keys(table, RuleSpec)
    if "name" in table and not _is_name(table["name"]):
        raise ValueError("name must be one line of 1 to 100 characters")
    urls = tuple(_text({"urls": pattern}, "urls") for pattern in _as_list(table.get("urls", ())))
    for pattern in urls:
        expressions.url_pattern(pattern)
    namespaces = table.get("namespaces", {})
    if not isinstance(namespaces, Mapping) or not all(map(_is_name, namespaces)):
        raise ValueError('namespaces must be a table such as { atom = "http://www.w3.org/2005/Atom" }')
    follow = tuple(_read_follow(number, each) for number, each in enumerate(_as_list(table.get("follow", ())), 1))
    fields = _read_fields(table.get("fields", {}), "css", 0)
    if not fields and not follow:
        raise ValueError("it has neither fields nor follow")
    return Rule(fields, table.get("name"), urls, follow, tuple((key, _text(namespaces, key)) for key in namespaces))


def _read_follow(number: int, value: object) -> Follow:
    with _errors_about(f"follow {number}"):
        table = _as_table(value, "css", FollowTable, 0)
        template = _text(table, "template") if "template" in table else None
        param = _text(table, "param") if "param" in table else None
        if template:
            check_template(template)
        if template and param:
            raise ValueError("it can have template or param, but not both")
        for key, needed, least in (("increment", "param", 1), ("start", "increment", 0)):
            if key in table and needed not in table:
                raise ValueError(f"{key} needs {needed}")
            if key in table and (type(table[key]) is not int or not least <= table[key] < 2**53):
                raise ValueError(f"{key} must be a whole number, {least} or more")
        increment = table.get("increment")
        field = _read_field(str(number), {**table, "many": True}, 0)
        default_start = 1 if increment == 1 else 0  # page numbers start at 1, and offsets at 0
        return Follow(field, template, param, increment, table.get("start", default_start))


def _read_fields(value: object, source: str, depth: int) -> tuple[Field, ...]:
    pairs = list(value.items()) if isinstance(value, Mapping) else _split_flags(value)
    if len(pairs) > _MAX_FIELDS or depth > MAX_NESTING:
        raise ValueError(f"there can be at most {_MAX_FIELDS} fields, nested at most {MAX_NESTING} deep")
    fields: dict[str, Field] = {}
    for name, spec in pairs:
        if not _is_name(name):
            raise ValueError(f"a field's name must be one line of 1 to 100 characters, not {name!r}")
        with _errors_about(f"field {name}"):
            if name in fields:
                raise ValueError("it is given twice")
            fields[name] = _read_field(name, _as_table(spec, source, FieldTable, depth), depth)
    return tuple(fields.values())


def _split_flags(value: object) -> list[tuple[str, str]]:
    try:
        lines = [line for line in texts(value) if not _is_none(line)]
    except ValueError:
        raise ValueError(
            f"fields are a table, under [extract] or [rules.fields], or texts such as title=h1, but not {value!r}"
        ) from None
    for line in lines:
        if not re.match(r"[^=\[]+=", line):  # a selector's own = is inside brackets
            raise ValueError(f"{line!r} must be NAME=CSS, as in title=h1 or next=a.next@href")
    return [(name.strip(), text) for name, _, text in (line.partition("=") for line in lines)]


def _as_table(value: object, source: str, shape: type, depth: int) -> Mapping[str, Any]:
    """Expands a field that is written as just a text, which is a query in the language of `source`."""
    if isinstance(value, str):
        if value.strip().startswith("@") and depth == 0:  # in a nested field, `@href` is the item's attribute
            return {"builtin": value.strip()[1:]}
        return {source: value}
    if not isinstance(value, Mapping):
        raise ValueError(f"it must be a selector or a table, not {value!r}")
    _check_keys(value, shape)
    return value


def _read_field(name: str, table: Mapping[str, Any], depth: int) -> Field:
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
    steps = tuple(map(read_step, _as_list(table.get("steps", ()))))
    many = table.get("many")
    fields: tuple[Field, ...] = ()
    if "fields" in table:
        finds_json = jmespath or (source == "builtin" and query in ("jsonld", "opengraph"))
        finds_text = not jmespath and (attribute or take != "text")
        inner_source = "jmespath" if finds_json else source
        if steps or finds_text or inner_source not in ("css", "xpath", "jmespath"):
            raise ValueError("a field with fields must find elements or JSON, and its steps belong to those fields")
        many = many is not False
        fields = _read_fields(table["fields"], inner_source, depth + 1)
        if not fields:
            raise ValueError("fields is empty")
    default = _default_as_json(table["default"]) if table.get("default") is not None else None
    required = table.get("required", False)
    return Field(name, source, query, attribute, take, jmespath, many, steps, fields, default, required)


def _read_selection(table: Mapping[str, Any]) -> tuple[str, str, str | None, str | None]:
    """The source, its query, an attribute, and JMESPath that reads what the source found."""
    given = [source for source in SOURCES if source in table]
    if not given or given[1:] not in ([], ["jmespath"]):
        raise ValueError(f"it needs one of {', '.join(SOURCES)}; only jmespath can be added to another")
    source = given[0]
    attribute = None
    query = _text(table, source).strip()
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
        expressions.check_jmespath(_text(table, "jmespath"))
    return source, query, attribute, table["jmespath"] if given[1:] else None


def _default_as_json(value: object) -> str:
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=lambda day: day.isoformat())
        if len(text.encode()) <= expressions.LONGEST_EXPRESSION:
            return text
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise ValueError("default must be a short value that JSON can hold")


def _check_keys(table: Mapping[str, Any], shape: type) -> None:
    known = shape.__annotations__
    for key in table:
        if key not in known:
            meant = [f"; {hint}" for names, hint in _HINTS_FOR_KEYS.items() if key in names.split()]
            hint = "".join(meant) or expressions.suggestion(str(key), known) or f"; there are {', '.join(known)}"
            raise ValueError(f"{key} is not one of its keys{hint}")


def _text(table: Mapping[str, Any], key: str) -> str:
    value = table[key]
    if not isinstance(value, str) or not value.strip() or re.search("[\0\ud800-\udfff]", value):
        raise ValueError(f"{key} must be text that is not empty, not {value!r}")
    if len(value) > expressions.LONGEST_EXPRESSION:
        raise ValueError(f"{key} must be at most {expressions.LONGEST_EXPRESSION:,} characters long")
    return value


def _as_list(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip() and _NAME.fullmatch(name))


def _is_none(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"
