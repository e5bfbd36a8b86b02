"""Reads and checks the option `domains`: the `[domains."example.com"]` tables of a job file.

`options.py` passes in the declarations of the job's options, which say what a table may hold.
"""

from collections.abc import Container, Iterable, Mapping
from functools import cache
from typing import Any

from crawlstream.schemas.declarations import Option, errors_named, key_aliases
from crawlstream.schemas.domain_options import DomainOptions
from crawlstream.schemas.domains import Domains, bundled_suffix_list
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import number
from crawlstream.schemas.stored_values import check_value
from crawlstream.schemas.urls import domain_name

# The one key of a table that is not also an option of the job.
_WEIGHT = Option(number(0.01, 100), per="domain")
_KEYS = tuple(key for key in DomainOptions.__struct_fields__ if key != "name")


def read_domains(value: object, job_options: Mapping[str, Option]) -> tuple[DomainOptions, ...]:
    if not isinstance(value, Mapping) or not all(isinstance(table, Mapping) for table in value.values()):
        raise ValueError('must be a table for each domain, such as [domains."example.com"]')
    options = _table_options(job_options)
    found: dict[str, DomainOptions] = {}
    for written, table in value.items():
        written, table = unnested(str(written), table)
        name = _read_name(written)
        if name in found:
            raise InputError(f": {name} is given twice")
        values = _read_table(name, table, options)
        if any(options[key].per == "domain" for key in values):
            domain = _domains().of(name)
            if domain != name:
                raise InputError(f": limits hold for a whole domain, so write {domain} for {name}")
        found[name] = DomainOptions(name, **values)
    return tuple(found.values())


def check_stored_domains(tables: Iterable[DomainOptions], job_options: Mapping[str, Option]) -> None:
    options = _table_options(job_options)
    for table in tables:
        _read_name(table.name)
        for key, option in options.items():
            value = getattr(table, key)
            if value == "" and _takes_none(option):
                continue
            check_value(f": {key} of {table.name}", option, value)


def unnested(name: str, table: Mapping[str, object]) -> tuple[str, Mapping[str, object]]:
    """The whole name and the innermost table. TOML reads [domains.example.com], without quotes, as nested tables."""
    while len(table) == 1:
        [(label, inner)] = table.items()
        if label in _KEYS or not isinstance(inner, Mapping):
            break
        name = f"{name}.{label}"
        table = inner
    return name, table


def _table_options(job_options: Mapping[str, Option]) -> dict[str, Option]:
    return {key: _WEIGHT if key == "weight" else job_options[key] for key in _KEYS}


def _read_name(written: str) -> str:
    try:
        return domain_name(written)
    except ValueError:
        raise InputError(f": {written!r} is not a domain") from None


def _read_table(name: str, table: Mapping[str, object], options: Mapping[str, Option]) -> dict[str, Any]:
    aliases = key_aliases(options) | {"user_agent": "user_agents"}
    values = {}
    for written, given in table.items():
        key = str(written).strip().lower().replace("-", "_")
        key = aliases.get(key, key)
        if key not in options:
            raise InputError(f': "{name}" can have {", ".join(options)}, but not {written}')
        with errors_named(f": {key} of {name}", given):
            value = options[key].read(given)
        # None would leave the job's value in force, so `none` is stored as an empty text.
        values[key] = "" if value is None else value
    return values


def _takes_none(option: Option) -> bool:
    try:
        return option.read("none") is None
    except ValueError:
        return False


@cache
def _domains() -> Domains:
    return Domains(bundled_suffix_list())


def covering_names(hostname: str, table_names: Container[str]) -> list[str]:
    """A table covers its name and the subdomains of it. The longest name comes last, as it has the last word."""
    names = []
    name = hostname.rstrip(".")
    while name:
        if name in table_names:
            names.append(name)
        name = name.partition(".")[2]
    return names[::-1]
