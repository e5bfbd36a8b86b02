"""Reads /.well-known/tdmrep.json, in which a site reserves text and data mining by path."""

import codecs
from functools import lru_cache
from typing import Any

import orjson

from crawlstream.agents.parse.robots.usage_paths import PathStatements, UsageLine
from crawlstream.agents.parse.usage.statements import Statement, read_tdm_reservation

TDMREP_PATH = "/.well-known/tdmrep.json"


def is_tdmrep(body: bytes) -> bool:
    """Many sites answer every path with a page."""
    return bool(_lines(body))


def tdmrep_statement(body: bytes, target: str) -> Statement | None:
    """What the file says of a canonical URL's path and query."""
    return _parse(body).statement_for(target) if body else None


@lru_cache(maxsize=16)
def _parse(body: bytes) -> PathStatements:
    return PathStatements("tdmrep.json", _lines(body), first_wins=True)


def _lines(body: bytes) -> list[UsageLine]:
    try:
        rules = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError:
        return []
    if not isinstance(rules, list):  # the brackets around a single rule are easily forgotten
        rules = [rules]
    return [_line(rule) for rule in rules if isinstance(rule, dict) and isinstance(rule.get("location"), str)]


def _line(rule: dict[str, Any]) -> UsageLine:
    location = rule["location"].strip().encode().decode("latin-1")  # as robots.txt is read
    if not location.startswith(("/", "*")):
        location = "/" + location
    reservation = rule.get("tdm-reservation")
    if isinstance(reservation, bool):
        reservation = int(reservation)
    return UsageLine(location, read_tdm_reservation([str(reservation)] if isinstance(reservation, int | str) else []))
