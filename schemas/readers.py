"""Readers for the values of options and settings, as people write them in flags, job files and Python.

A reader returns the value to store, or raises ValueError with what the value must be. A function here that takes
bounds or choices makes a reader.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from crawlstream.schemas.units import parse_seconds

T = TypeVar("T")


def whole(least: int, most: int = 2**53) -> Callable[[object], int]:
    def read(value: object) -> int:
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        if not re.fullmatch(r"[0-9]{1,3}([,_]?[0-9]{3})*", text):
            raise ValueError(f"must be a whole number, {least} or more")
        number = int(re.sub("[,_]", "", text))
        if number < least:
            raise ValueError(f"must be {least} or more")
        if number > most:
            raise ValueError(f"must be at most {most:,}")
        return number

    return read


def seconds(*, positive: bool = False) -> Callable[[object], float]:
    def read(value: object) -> float:
        found = float(value) if type(value) in (int, float) else parse_seconds(str(value))  # type: ignore[arg-type]
        if not math.isfinite(found) or found < 0 or (positive and not found):
            raise ValueError("must be more than 0 seconds" if positive else "must be 0 seconds or more")
        if found > 365 * 86400:
            raise ValueError("must be at most a year")
        return found

    return read


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def texts(value: object) -> tuple[str, ...]:
    items: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) and _encodable(item) for item in items):
        raise ValueError("must be text, or a list of texts")
    return tuple(items)


def _encodable(text: str) -> bool:
    return not re.search("[\ud800-\udfff]", text)


def words(value: object) -> tuple[str, ...]:
    """Distinct words in lower case, from texts with commas between them."""
    found = (word.strip().lower() for text in texts(value) for word in text.split(","))
    return tuple(dict.fromkeys(filter(None, found)))


def patterns(value: object) -> tuple[str, ...]:
    for pattern in texts(value):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"must be a regular expression ({error})") from None
    return texts(value)


def weighted_patterns(value: object) -> tuple[tuple[str, int], ...]:
    """From `REGEX=N` texts, or a table."""
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = [text.rpartition("=")[::2] for text in texts(value) if text.strip().lower() != "none"]
    if not all(pattern and re.fullmatch(r"[-+]?([0-9]{1,2}|100)", str(weight).strip()) for pattern, weight in pairs):
        raise ValueError("must give each regular expression a whole number from -100 to 100, as in '/news/'=10")
    return tuple((patterns(pattern)[0], int(weight)) for pattern, weight in pairs)


def media_types(value: object) -> tuple[str, ...]:
    """Empty for any type."""
    types = words(value)
    if not all(re.fullmatch(r"any|\*/\*|[\w.+-]+/([\w.+-]+|\*)", each, re.ASCII) for each in types):
        raise ValueError("must be media types such as text/html or image/*")
    return () if {"any", "*/*"} & set(types) else types


def number(least: float, most: float) -> Callable[[object], float]:
    def read(value: object) -> float:
        try:
            found = float(str(value).replace("\u2212", "-"))
        except ValueError:
            found = math.nan
        if not least <= found <= most:
            raise ValueError(f"must be a number from {least:,g} to {most:,g}")
        return found

    return read


def one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        choice = str(value).strip().lower()
        if choice not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return choice

    return read


def optional(read: Callable[[object], T]) -> Callable[[object], T | None]:
    """Adds the value `none`, which takes a limit away again."""
    return lambda value: None if str(value).strip().lower() == "none" else read(value)
