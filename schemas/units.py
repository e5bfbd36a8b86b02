"""Sizes, durations and times, as people type and read them."""

import re
import time
from functools import lru_cache

_QUANTITY = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-z]*)\s*", re.ASCII)
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9} | {
    name: 1024**power for power, letter in enumerate("kmg", 1) for name in (letter, letter + "ib")
}
_SECONDS = {"": 1.0, "ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0, "d": 86400.0}


def parse_size(text: str) -> int:
    match = _QUANTITY.fullmatch(text.lower())
    if not match or match[2] not in _BYTES:
        raise ValueError("must be a size such as 500000, 500KB or 10MiB")
    return int(float(match[1]) * _BYTES[match[2]])


def parse_seconds(text: str) -> float:
    match = _QUANTITY.fullmatch(text.lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError("must be a number of seconds, or a time such as 250ms, 10m, 12h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def rfc3339(moment: float) -> str:
    """UTC, to the millisecond."""
    second = int(moment)
    return f"{_whole_second(second)}.{int((moment - second) * 1000):03d}Z"


def milliseconds(moment: float) -> int:
    """Since 1970, cut off as `rfc3339` does."""
    second = int(moment)
    return 1000 * second + int((moment - second) * 1000)


@lru_cache(maxsize=64)
def _whole_second(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
