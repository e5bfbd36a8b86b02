"""A job's options for single domains: the `[domains."example.com"]` tables of a job file."""

from collections.abc import Callable, Mapping
from functools import cache

import msgspec

from crawlstream.schemas.domains import Domains, bundled_suffix_list
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.readers import number, seconds, whole
from crawlstream.schemas.urls import domain_name


class DomainOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    delay: float | None = None
    concurrency: int | None = None
    weight: float = 1.0


_READERS: dict[str, Callable[[object], object]] = {
    "delay": seconds(),
    "concurrency": whole(1, 10_000),
    "weight": number(0.01, 100),
}


def read_domains(value: object) -> tuple[DomainOptions, ...]:
    if not isinstance(value, Mapping) or not all(isinstance(table, Mapping) for table in value.values()):
        raise ValueError('must be a table for each domain, such as [domains."example.com"]')
    found: dict[str, DomainOptions] = {}
    for written, table in value.items():
        written, table = _unnested(str(written), table)
        name = _registrable(written)
        if name in found:
            raise InputError(f": {name} is given twice")
        found[name] = msgspec.convert(
            {"name": name} | dict(_read(name, *item) for item in table.items()), DomainOptions
        )
    return tuple(found.values())


def _unnested(name: str, table: Mapping[str, object]) -> tuple[str, Mapping[str, object]]:
    """TOML reads [domains.example.com], without its quotes, as a table within a table."""
    while len(table) == 1 and isinstance(inner := next(iter(table.values())), Mapping):
        if (label := next(iter(table))) in _READERS:
            break
        name, table = f"{name}.{label}", inner
    return name, table


def _registrable(written: str) -> str:
    try:
        name = domain_name(written)
    except ValueError:
        raise InputError(f": {written!r} is not a domain") from None
    if (domain := _domains().of(name)) != name:
        raise InputError(f": limits hold for a whole domain, so write {domain} for {name}")
    return name


def _read(name: str, written: str, value: object) -> tuple[str, object]:
    key = str(written).strip().lower().replace("-", "_")
    if key not in _READERS:
        raise InputError(f': "{name}" can have {", ".join(_READERS)}, but not {written}')
    try:
        return key, _READERS[key](value)
    except ValueError as error:
        raise InputError(f": {key} of {name} {error}, not {value!r}") from None


@cache
def _domains() -> Domains:
    return Domains(bundled_suffix_list())
