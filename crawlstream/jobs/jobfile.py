"""The TOML file of job options."""

import logging
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from crawlstream.schemas.domain_tables import unnested
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import check_job_name
from crawlstream.schemas.options import KEY_ALIASES, TABLE_OPTIONS, JobOptions, check_options
from crawlstream.schemas.overrides import DomainOptions
from crawlstream.schemas.textfiles import read_text


def read_job_file(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The job's name, if it has one, and its options."""
    text = read_text(path)
    try:
        found = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from None
    values: dict[str, Any] = {}
    for written, value in found.items():
        key = written.strip().lower().replace("-", "_")
        key = KEY_ALIASES.get(key, key)
        if key in values:
            raise InputError(f"{path}: {key} is given twice")
        if isinstance(value, dict) and key not in TABLE_OPTIONS:
            raise InputError(f"{path}: options stand at the top of the file, not under [{written}]")
        values[key] = value
    try:
        name = check_job_name(values.pop("job")) if "job" in values else None
    except ValueError as error:
        raise InputError(f"{path}: job {error}") from None
    check_places(path, values)
    return name, check_options(values, lambda key: f"{path}: {key}")


def _hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return ". Use straight quotes"
    if "\xa0" in line:
        return ". The line holds a no-break space"
    if line.startswith("```"):
        return ". Remove the Markdown fence"
    if "\\" in line:
        return ". Put a regular expression in single quotes"
    return ". Text needs quotes" if "Invalid value" in error or "Expected newline" in error else ""


log = logging.getLogger(__name__)

_OPTIONS = {"job", *JobOptions.__struct_fields__, *KEY_ALIASES}
_OF_DOMAINS = {"user_agent", *DomainOptions.__struct_fields__, *KEY_ALIASES}
_OF_RULES = {"follow", "urls"}
_MOVE = "Move it above the first [table]"
_IF_MEANT = {
    "headers": "or start it with a capital letter if it is a header",
    "cookies": "or write cookies = 'NAME=VALUE' if it is a cookie",
    "proxies": "or choose another name for the region",
}


def check_places(path: object, values: Mapping[str, Any]) -> None:
    if problem := next(_problems(values), None):
        raise InputError(f"{path}: {problem}")
    for key in _keys(values.get("weights")):
        if _is_option(key):  # as a pattern it is valid, and has always been taken
            log.warning("%s: %s stands under [weights], so it is a URL pattern. %s if it is not", path, key, _MOVE)


def _problems(values: Mapping[str, Any]) -> Iterator[str]:
    yield from _among_names(values, "", _MOVE)
    yield from _among_fields(values.get("extract"), "extract")
    for rule in values["rules"] if isinstance(values.get("rules"), list) else ():
        for key in filter(_is_option, _keys(rule)):
            yield f"{key} is a job option, but stands under [[rules]]. {_MOVE}"
        if isinstance(rule, Mapping):
            yield from _among_fields(rule.get("fields"), "rules.fields")
    for written in _keys(values.get("domains")):
        if not isinstance(values["domains"][written], Mapping):
            continue
        name, table = unnested(written, values["domains"][written])
        for key in _keys(table):
            if _is_option(key) and _normal(key) not in _OF_DOMAINS and not isinstance(table[key], Mapping):
                yield f'{key} is an option of the whole job, but stands under [domains."{name}"]. {_MOVE}'
        yield from _among_names(table, f'domains."{name}".', "Move it above that heading")


def _among_names(values: object, start: str, move: str) -> Iterator[str]:
    for table in _keys(values):
        if isinstance(values, Mapping) and (otherwise := _IF_MEANT.get(KEY_ALIASES.get(table, table))):
            for key in filter(_is_option, _keys(values[table])):
                yield f"{key} is a job option, but stands under [{start}{table}]. {move}, {otherwise}"


def _among_fields(fields: object, table: str) -> Iterator[str]:
    for key, value in fields.items() if isinstance(fields, Mapping) else ():
        if isinstance(value, Mapping):
            continue
        otherwise = f"or write {key} = {{ css = ... }} if it is a field"
        if key in _OF_RULES and table != "extract":
            yield f"{key} is a key of the rule, but stands under [{table}]. Move it above that heading, {otherwise}"
        elif _is_option(key) and _suits(_normal(key), value):
            yield f"{key} is a job option, but stands under [{table}]. {_MOVE}, {otherwise}"


def _suits(option: str, value: object) -> bool:
    if option == "job":  # a likely name for a field too
        return isinstance(value, str) and bool(re.fullmatch(r"(?!title$|span$)[\w-]{4,}", value))
    try:
        check_options({KEY_ALIASES.get(option, option): value})
    except InputError:
        return not isinstance(value, str)
    return True


def _keys(table: object) -> list[str]:
    return list(table) if isinstance(table, Mapping) else []


def _normal(key: str) -> str:
    return key.replace("-", "_")


def _is_option(key: str) -> bool:
    return _normal(key) in _OPTIONS
