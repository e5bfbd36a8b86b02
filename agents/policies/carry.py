"""Which values a page gets when several links carry some to it, and when that is worth fetching it again."""

from typing import Any, NamedTuple

import orjson

from crawlstream.schemas.messages import Carried

MAX_CARRIED_BYTES = 64 * 1024


class Merged(NamedTuple):
    """The values that a URL has from now on."""

    carried: Carried
    outdates_page: bool  # a record that was written with the earlier ones lacks something


def merge_carried(stored: Carried | None, new: Carried, *, is_watched: bool, job_created: float) -> Merged:
    """The first link's value stands, and later links only fill in. In a watched job, a later visit's replace it."""
    values = orjson.loads(new.values)
    before = orjson.loads(stored.values) if stored else {}
    found = {name: value for name, value in values.items() if not _is_missing(value)}
    adds = any(_is_missing(before.get(name)) for name in found)
    if stored is None:
        return Merged(new, adds)
    if is_watched and new.seeded_at > stored.seeded_at:
        # Two lists that disagree must not have the page fetched whenever one of them is.
        is_correction = new.source == stored.source or stored.seeded_at < job_created
        after = before | values if is_correction else values | before | found
        return Merged(_with_values(new, after), adds or (is_correction and after != before))
    kept = {name: value for name, value in before.items() if not _is_missing(value)}
    return Merged(_with_values(stored, before | values | kept), adds)


def with_carried(fields: dict[str, Any] | None, carried: Carried) -> tuple[dict[str, Any], list[str]]:
    """A page's fields with the carried ones before them, and the names of those. Its own values win."""
    own = fields or {}
    values = {name: value for name, value in orjson.loads(carried.values).items() if _is_missing(own.get(name))}
    return values | {name: value for name, value in own.items() if name not in values}, list(values)


def _with_values(carried: Carried, values: dict[str, Any]) -> Carried:
    """Values that are too large together leave it as it is."""
    data = orjson.dumps(values)
    return Carried(data, carried.source, carried.seeded_at) if len(data) <= MAX_CARRIED_BYTES else carried


def _is_missing(value: Any) -> bool:
    return value is None or value == "" or value == []
