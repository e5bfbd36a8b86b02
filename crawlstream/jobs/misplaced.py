"""Finds options that stand below a table's heading in a job file, where TOML makes them that table's entries.

Read as written, a proxy or a login would be sent to the site as a header, and not be used.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from crawlstream.schemas.access import SPELLINGS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.overrides import DomainOptions, unnested

log = logging.getLogger(__name__)

_OPTIONS = {"job", *JobOptions.__struct_fields__, *SPELLINGS}
_OF_DOMAINS = {"user_agent", *DomainOptions.__struct_fields__, *SPELLINGS}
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
        if isinstance(values, Mapping) and (otherwise := _IF_MEANT.get(SPELLINGS.get(table, table))):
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
        check_options({SPELLINGS.get(option, option): value})
    except InputError:
        return not isinstance(value, str)
    return True


def _keys(table: object) -> list[str]:
    return list(table) if isinstance(table, Mapping) else []


def _normal(key: str) -> str:
    return key.replace("-", "_")


def _is_option(key: str) -> bool:
    return _normal(key) in _OPTIONS
