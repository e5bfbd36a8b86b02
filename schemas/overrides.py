"""A job's options for single domains: the `[domains."example.com"]` tables of a job file."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import msgspec

from crawlstream.schemas.access import ACCESS_READERS, SPELLINGS, Pairs
from crawlstream.schemas.domains import Domains, bundled_suffix_list
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.proxies import Proxy
from crawlstream.schemas.readers import number, seconds, whole
from crawlstream.schemas.urls import domain_name


class DomainOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """From `headers` on, None leaves the job's value, and an empty one takes it away."""

    name: str
    delay: float | None = None
    concurrency: int | None = None
    weight: float = 1.0
    headers: Pairs | None = None
    user_agents: tuple[str, ...] | None = None
    cookies: Pairs | None = None
    basic_auth: str | None = None
    bearer_auth: str | None = None
    crawler_id: str | None = None
    http2: bool | None = None
    proxies: tuple[Proxy, ...] | None = None
    proxy_region: str | None = None
    tls_profile: str | None = None
    render: str | None = None
    render_wait: str | None = None

    def __repr__(self) -> str:
        """A job's derived name is a hash of this, so it must not change when a field is added."""
        shown = (
            name for name in self.__struct_fields__ if name not in ACCESS_FIELDS or getattr(self, name) is not None
        )
        return f"DomainOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


ACCESS_FIELDS = DomainOptions.__struct_fields__[4:]
_LIMITS = DomainOptions.__struct_fields__[1:4]


DOMAIN_READERS: dict[str, Callable[[object], object]] = {
    "delay": seconds(),
    "concurrency": whole(1, 10_000),
    "weight": number(0.01, 100),
    **{name: ACCESS_READERS[name] for name in ACCESS_FIELDS},
}


def read_domains(value: object) -> tuple[DomainOptions, ...]:
    if not isinstance(value, Mapping) or not all(isinstance(table, Mapping) for table in value.values()):
        raise ValueError('must be a table for each domain, such as [domains."example.com"]')
    found: dict[str, DomainOptions] = {}
    for written, table in value.items():
        written, table = unnested(str(written), table)
        name = _host(written)
        if name in found:
            raise InputError(f": {name} is given twice")
        values: dict[str, Any] = dict(_read(name, *item) for item in table.items())
        if not values.keys().isdisjoint(_LIMITS) and (domain := _domains().of(name)) != name:
            raise InputError(f": limits hold for a whole domain, so write {domain} for {name}")
        found[name] = DomainOptions(name, **values)
    return tuple(found.values())


def unnested(name: str, table: Mapping[str, object]) -> tuple[str, Mapping[str, object]]:
    """TOML reads [domains.example.com], without its quotes, as a table within a table."""
    while len(table) == 1 and isinstance(inner := next(iter(table.values())), Mapping):
        if (label := next(iter(table))) in DOMAIN_READERS:
            break
        name, table = f"{name}.{label}", inner
    return name, table


def _host(written: str) -> str:
    try:
        return domain_name(written)
    except ValueError:
        raise InputError(f": {written!r} is not a domain") from None


def _read(name: str, written: str, value: object) -> tuple[str, object]:
    key = str(written).strip().lower().replace("-", "_")
    key = "user_agents" if key == "user_agent" else SPELLINGS.get(key, key)
    if key not in DOMAIN_READERS:
        raise InputError(f': "{name}" can have {", ".join(DOMAIN_READERS)}, but not {written}')
    try:
        return key, "" if (read := DOMAIN_READERS[key](value)) is None else read
    except InputError as error:
        raise InputError(f": {key} of {name}{error}") from None
    except ValueError as error:
        raise InputError(f": {key} of {name} {error}, not {value!r}") from None


@cache
def _domains() -> Domains:
    return Domains(bundled_suffix_list())
