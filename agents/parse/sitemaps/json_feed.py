"""Finds the entries of a JSON Feed (versions 1 and 1.1)."""

import re
from collections.abc import Iterator

import orjson

from crawlstream.agents.parse.sitemaps.decoding import SitemapError, TruncatedGzipError
from crawlstream.agents.parse.sitemaps.xml_entries import ABSOLUTE_URL, MAX_LOCATION_LENGTH, RawEntry, WorkBudget

JSON_FEED_TYPE = "application/feed+json"

_MAX_CHARS = 16 * 2**20  # it is parsed in one go
_VERSION = re.compile(r'"version"\s*:\s*"https?:\\?/\\?/jsonfeed\.org\\?/version')
_DATES = ("date_modified", "date_published")


def names_json_feed(text: str) -> bool:
    return _VERSION.search(text) is not None


def json_feed_entries(chunks: Iterator[str], url: str, budget: WorkBudget) -> Iterator[RawEntry]:
    for item in _items(chunks):
        budget.spend(1)
        fields = (
            {name: value for name, value in item.items() if isinstance(value, str)} if isinstance(item, dict) else {}
        )
        # An id is an address only if it looks like one.
        own_id = fields.get("id", "") if ABSOLUTE_URL.match(fields.get("id", "")) else ""
        location = (fields.get("url") or own_id or fields.get("external_url", "")).strip()
        if len(location) > MAX_LOCATION_LENGTH:
            budget.overlong += 1
        elif location:
            yield RawEntry(location, url, False, tuple(fields[name] for name in _DATES if name in fields))


def _items(chunks: Iterator[str]) -> list[object]:
    parts = []
    size = 0
    try:
        for chunk in chunks:
            parts.append(chunk)
            size += len(chunk)
            if size > _MAX_CHARS:
                raise SitemapError(f"a JSON Feed of more than {_MAX_CHARS // 2**20} MiB")
        feed = orjson.loads("".join(parts).encode(errors="replace"))
    except (orjson.JSONDecodeError, TruncatedGzipError):
        raise SitemapError("not a sitemap: JSON that is not valid") from None
    items = feed.get("items")
    if not isinstance(items, list):
        raise SitemapError("not a sitemap: neither XML, a JSON Feed nor a list of URLs")
    return items
