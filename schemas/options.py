"""A job's options, and how they are read from flags and job files."""

import difflib
import re
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from crawlstream.schemas.access import ACCESS_READERS, RENDERING, Pairs, user_agent
from crawlstream.schemas.dedup import DEFAULT_IGNORED_PARAMS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.overrides import DOMAIN_READERS, DomainOptions, read_domains
from crawlstream.schemas.proxies import Proxy
from crawlstream.schemas.readers import number, one_of, optional, patterns, seconds, switch, texts, whole, words
from crawlstream.schemas.rules import Field, Rule, read_fields, read_rules
from crawlstream.schemas.stored_rules import check_stored_fields, check_stored_rules
from crawlstream.schemas.units import parse_size
from crawlstream.schemas.urls import domain_name
from crawlstream.schemas.version import __version__

SCOPES = ("host", "domain", "prefix", "any")
KEEPABLE = ("body", "text", "links")
MAX_BODY_CEILING = 100 * 2**20
# What was admitted, or granted, under one value of these would be wrong under another.
FIXED_OPTIONS = ("scope", "include", "exclude", "ignore_params", "max_pages")
# What other crawlers call things, and what is not a job's to set.
_ELSEWHERE = {
    "auth login http_user http_pass username password": "use basic_auth or bearer_auth, with secret:NAME",
    "download_delay": "use delay",
    "depth_limit": "use max_depth",
    "allowed_domains": "use scope, or include",
    "start_urls seeds urls": "give seeds on the command line, or with --seeds FILE",
    "plugins secrets allow_networks allow_proxies render_tabs": "it is a worker's setting, given as a flag or variable",
}


class JobOptions(msgspec.Struct, frozen=True, kw_only=True):
    scope: str = "host"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    ignore_params: tuple[str, ...] = DEFAULT_IGNORED_PARAMS
    max_depth: int | None = None
    max_pages: int | None = None
    max_pages_per_domain: int | None = None
    delay: float = 1.0
    concurrency: int = 4
    timeout: float = 60.0
    retries: int = 3
    patience: float = 300.0
    max_body: int = 10 * 2**20
    content_types: tuple[str, ...] = ()
    user_agent: str = f"crawlstream/{__version__}"
    verify_tls: bool = True
    sitemaps: bool = True
    keep: tuple[str, ...] = KEEPABLE
    ip_delay: float | None = None  # 0.1, or the delay if that is less
    max_rate: float | None = None
    adaptive: bool = True
    weights: tuple[tuple[str, int], ...] = ()
    domains: tuple[DomainOptions, ...] = ()
    revisit: float | None = None
    revisit_max: float | None = None
    revisit_only: str | None = None
    newer_than: float | None = None
    forget_after: float | None = None
    expire_after: float | None = None
    duplicates: str = "auto"
    follow_duplicates: bool = True
    traps: bool = True
    extract: tuple[Field, ...] = ()
    rules: tuple[Rule, ...] = ()
    follow_links: bool = True
    follow_actions: bool = False
    headers: Pairs = ()
    user_agents: tuple[str, ...] = ()
    cookies: Pairs = ()
    basic_auth: str | None = None
    bearer_auth: str | None = None
    crawler_id: str | None = None
    http2: bool = False
    proxies: tuple[Proxy, ...] = ()
    proxy_region: str | None = None
    tls_profile: str | None = None
    render: str = "never"
    render_wait: str | None = None
    render_timeout: float = 30.0


def check_options(given: Mapping[str, object], name_of: Callable[[str], str] = str) -> dict[str, Any]:
    """Typed values for JobOptions. `name_of` spells an option as the user did, for messages."""
    checked = {}
    for key, value in given.items():
        if key not in _READERS:
            close = [f"did you mean {name}?" for name in difflib.get_close_matches(key, _READERS, 1)]
            hints = [hint for names, hint in _ELSEWHERE.items() if key in names.split()] + close
            raise InputError("; ".join([f"{name_of(key)} is not a job option", *hints[:1]]))
        try:
            checked[key] = _READERS[key](value)
        except InputError as error:  # about a part of it
            raise InputError(f"{name_of(key)}{error}") from None
        except ValueError as error:
            raise InputError(f"{name_of(key)} {error}, not {value!r}") from None
        except OverflowError:
            raise InputError(f"{name_of(key)} must be smaller") from None
    return checked


def check_together(options: JobOptions) -> JobOptions:
    """Refuses options that are each valid, but would not do what they say beside the others."""
    if options.revisit_max and options.revisit and options.revisit_max < options.revisit:
        raise InputError("--revisit-max must be at least --revisit")
    if (options.revisit_only or options.revisit_max) and not options.revisit:
        raise InputError(f"--revisit-{'only' if options.revisit_only else 'max'} needs --revisit")
    if options.duplicates == "off" and not options.follow_duplicates:
        raise InputError("--no-follow-duplicates cannot work with --duplicates off")
    _check_access(options, options)
    for own in options.domains:
        _check_access(options, own)
    return options


def check_stored(options: JobOptions) -> None:
    """Raises InputError, naming the option, if a decoded job holds a value that none of our commands could write.

    Decoding checks only types, and anyone who can reach Kafka can write to the jobs topic.
    """
    for key in options.__struct_fields__:
        _check_stored_value(key, key, getattr(options, key))
    for table in options.domains:
        try:
            domain_name(table.name)
        except ValueError:
            raise InputError(f"domains: {table.name!r} is not a domain") from None
        for key in DOMAIN_READERS:
            value = getattr(table, key)
            if value != "" or key == "render":  # an empty text takes the job's value away
                _check_stored_value(f"domains: {key} of {table.name}", key, value)
    check_together(options)


def _check_stored_value(label: str, key: str, value: Any) -> None:
    """Writes a stored value as a user would have, and has the option's reader judge that."""
    if value is None or key == "domains":
        return
    read = _READERS.get(key) or DOMAIN_READERS[key]
    try:
        if key == "extract":
            check_stored_fields(value)
        elif key == "rules":
            check_stored_rules(value)
        elif key in ("weights", "headers", "cookies"):
            for name, entry in value:
                read({name: entry})
        elif key == "proxies":
            read([f"{proxy.region}={proxy.url}" if proxy.region else proxy.url for proxy in value])
        elif key == "render_wait":
            read([value])
        elif read(value) != value and isinstance(value, str):
            raise ValueError("must be as crawlstream writes it")
    except InputError as error:
        raise InputError(f"{label}{error}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{label} {error}, not {reprlib.repr(value)}") from None


def _check_access(options: JobOptions, own: JobOptions | DomainOptions) -> None:
    whose = f" of {own.name}" if isinstance(own, DomainOptions) else ""
    by_header = any(name.lower() == "authorization" for name, _ in own.headers or ())
    if bool(own.basic_auth) + bool(own.bearer_auth) + by_header > 1:
        raise InputError(f"Give only one of basic_auth, bearer_auth and an Authorization header{whose}")
    if own.render_wait and {options.render, *(each.render for each in options.domains)}.isdisjoint(RENDERING):
        raise InputError(f"render_wait{whose} needs --render auto or always. `none` takes it away")
    # A host's table may also take its proxies from its domain's.
    parents = [each for each in options.domains if whose and f".{getattr(own, 'name', '')}".endswith(f".{each.name}")]
    lists = [each.proxies for each in sorted(parents, key=lambda each: -len(each.name)) if each.proxies is not None]
    regions = sorted({proxy.region for proxy in (lists[0] if lists else options.proxies) if proxy.region})
    if own.proxy_region and own.proxy_region not in regions:
        known = f"The regions are {', '.join(regions)}" if regions else "Label proxies as in eu=http://host:3128"
        raise InputError(f"proxy_region{whose} is {own.proxy_region}, but no proxy has that region. {known}")


def _size(value: object) -> int:
    size = parse_size(str(value))
    if not 0 < size <= MAX_BODY_CEILING:
        raise ValueError("must be from 1 byte to 100MiB")
    return size


def _ignore_params(value: object) -> tuple[str, ...]:
    named = {"default": DEFAULT_IGNORED_PARAMS, "none": ()}
    return tuple(dict.fromkeys(name for word in words(value) for name in named.get(word, (word,))))


def _content_types(value: object) -> tuple[str, ...]:
    types = words(value)
    if not all(re.fullmatch(r"any|\*/\*|[\w.+-]+/([\w.+-]+|\*)", each, re.ASCII) for each in types):
        raise ValueError("must be media types such as text/html or image/*")
    return () if {"any", "*/*"} & set(types) else types


def _keep(value: object) -> tuple[str, ...]:
    parts = set(words(value)) - {"none"}
    if parts - set(KEEPABLE):
        raise ValueError(f"must be none, or some of {','.join(KEEPABLE)}")
    return tuple(word for word in KEEPABLE if word in parts)


def _weights(value: object) -> tuple[tuple[str, int], ...]:
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = [text.rpartition("=")[::2] for text in texts(value) if text.strip().lower() != "none"]
    if not all(pattern and re.fullmatch(r"[-+]?([0-9]{1,2}|100)", str(weight).strip()) for pattern, weight in pairs):
        raise ValueError("must give each regular expression a whole number from -100 to 100, as in '/news/'=10")
    return tuple((patterns(pattern)[0], int(weight)) for pattern, weight in pairs)


_READERS: dict[str, Callable[[object], object]] = {
    "scope": one_of(*SCOPES),
    "include": patterns,
    "exclude": patterns,
    "ignore_params": _ignore_params,
    "max_depth": optional(whole(0)),
    "max_pages": whole(1),
    "max_pages_per_domain": optional(whole(1)),
    "delay": seconds(),
    "concurrency": whole(1, 10_000),
    "timeout": seconds(positive=True),
    "retries": whole(0, 100),
    "patience": seconds(),
    "max_body": _size,
    "content_types": _content_types,
    "user_agent": user_agent,
    "verify_tls": switch,
    "sitemaps": switch,
    "keep": _keep,
    "ip_delay": optional(seconds()),
    "max_rate": optional(number(0.001, 100_000)),
    "adaptive": switch,
    "weights": _weights,
    "domains": read_domains,
    "revisit": optional(seconds(positive=True)),
    "revisit_max": optional(seconds(positive=True)),
    "revisit_only": optional(one_of("sources")),
    "newer_than": optional(seconds(positive=True)),
    "forget_after": optional(seconds(positive=True)),
    "expire_after": optional(seconds(positive=True)),
    "duplicates": one_of("auto", "near", "exact", "off"),
    "follow_duplicates": switch,
    "traps": switch,
    "extract": read_fields,
    "rules": read_rules,
    "follow_links": switch,
    "follow_actions": switch,
    **ACCESS_READERS,
}
