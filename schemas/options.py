"""A job's options, and how they are read from flags and job files."""

import difflib
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from crawlstream.schemas.dedup import DEFAULT_IGNORED_PARAMS
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.units import parse_seconds, parse_size
from crawlstream.schemas.version import __version__

SCOPES = ("host", "domain", "prefix", "any")
KEEPABLE = ("body", "text", "links")
MAX_BODY_CEILING = 100 * 2**20
# What was admitted, or granted, under one value of these would be wrong under another.
FIXED_OPTIONS = ("scope", "include", "exclude", "ignore_params", "max_pages")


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


def check_options(given: Mapping[str, object], name_of: Callable[[str], str] = str) -> dict[str, Any]:
    """Typed values for JobOptions. `name_of` spells an option as the user did, for messages."""
    checked = {}
    for key, value in given.items():
        if key not in _READERS:
            close = difflib.get_close_matches(key, _READERS, 1)
            raise InputError(f"{name_of(key)} is not a job option" + (f"; did you mean {close[0]}?" if close else ""))
        try:
            checked[key] = _READERS[key](value)
        except ValueError as error:
            raise InputError(f"{name_of(key)} {error}, not {value!r}") from None
        except OverflowError:
            raise InputError(f"{name_of(key)} must be smaller") from None
    return checked


def _whole(least: int, most: int = 2**53) -> Callable[[object], int]:
    def read(value: object) -> int:
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        if not re.fullmatch(r"[0-9]{1,3}([,_]?[0-9]{3})*", text):
            raise ValueError(f"must be a whole number, {least} or more")
        number = int(re.sub("[,_]", "", text))
        if not least <= number <= most:
            raise ValueError(f"must be {least} or more" if number < least else f"must be at most {most:,}")
        return number

    return read


def _seconds(*, positive: bool = False) -> Callable[[object], float]:
    def read(value: object) -> float:
        seconds = float(value) if type(value) in (int, float) else parse_seconds(str(value))  # type: ignore[arg-type]
        if not math.isfinite(seconds) or seconds < 0 or (positive and not seconds):
            raise ValueError("must be more than 0 seconds" if positive else "must be 0 seconds or more")
        if seconds > 365 * 86400:
            raise ValueError("must be at most a year")
        return seconds

    return read


def _size(value: object) -> int:
    size = parse_size(str(value))
    if not 0 < size <= MAX_BODY_CEILING:
        raise ValueError("must be from 1 byte to 100MiB")
    return size


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _scope(value: object) -> str:
    if (scope := str(value).strip().lower()) not in SCOPES:
        raise ValueError(f"must be one of {', '.join(SCOPES)}")
    return scope


def _texts(value: object) -> tuple[str, ...]:
    items: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) and _encodable(item) for item in items):
        raise ValueError("must be text, or a list of texts")
    return tuple(items)


def _encodable(text: str) -> bool:
    return not re.search("[\ud800-\udfff]", text)


def _words(value: object) -> tuple[str, ...]:
    words = (word.strip().lower() for text in _texts(value) for word in text.split(","))
    return tuple(dict.fromkeys(filter(None, words)))


def _patterns(value: object) -> tuple[str, ...]:
    for pattern in _texts(value):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"must be a regular expression ({error})") from None
    return _texts(value)


def _ignore_params(value: object) -> tuple[str, ...]:
    named = {"default": DEFAULT_IGNORED_PARAMS, "none": ()}
    return tuple(dict.fromkeys(name for word in _words(value) for name in named.get(word, (word,))))


def _content_types(value: object) -> tuple[str, ...]:
    types = _words(value)
    if not all(re.fullmatch(r"any|\*/\*|[\w.+-]+/([\w.+-]+|\*)", each, re.ASCII) for each in types):
        raise ValueError("must be media types such as text/html or image/*")
    return () if {"any", "*/*"} & set(types) else types


def _user_agent(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!-~][ -~]{0,999}", value.strip()):
        raise ValueError("must be one line of ASCII text, at most 1,000 characters")
    return value.strip()


def _keep(value: object) -> tuple[str, ...]:
    words = set(_words(value)) - {"none"}
    if words - set(KEEPABLE):
        raise ValueError(f"must be none, or some of {','.join(KEEPABLE)}")
    return tuple(word for word in KEEPABLE if word in words)


_READERS: dict[str, Callable[[object], object]] = {
    "scope": _scope,
    "include": _patterns,
    "exclude": _patterns,
    "ignore_params": _ignore_params,
    "max_depth": _whole(0),
    "max_pages": _whole(1),
    "max_pages_per_domain": _whole(1),
    "delay": _seconds(),
    "concurrency": _whole(1, 10_000),
    "timeout": _seconds(positive=True),
    "retries": _whole(0, 100),
    "patience": _seconds(),
    "max_body": _size,
    "content_types": _content_types,
    "user_agent": _user_agent,
    "verify_tls": _switch,
    "sitemaps": _switch,
    "keep": _keep,
}
