"""The names of a table's columns: which one says "URL", and the `meta` keys of the others."""

import re

# The earlier name wins when a table has several.
_NAMES = (
    *("url", "uri", "seedurl", "seed", "starturl", "pageurl", "websiteurl", "siteurl", "link", "href", "loc"),
    *("website", "homepage", "webpage", "webaddress", "address", "site", "page", "domain", "domainname", "host"),
    *("hostname", "origin"),
)
_RANKS = {name + ending: len(_NAMES) - place for place, name in enumerate(_NAMES) for ending in ("", "s")}
_MENTION = re.compile(r"url|link|web|site|domain", re.IGNORECASE)
_FILLER = re.compile(r"^[#\s]+|[\s_:*-]+")


def name_rank(name: str) -> int:
    """How surely this name stands for the URL to crawl: 0 for not at all."""
    return _RANKS.get(_FILLER.sub("", name).lower(), 0)


def mentions_url(name: str) -> bool:
    return _MENTION.search(name) is not None


def default_key(column: int) -> str:
    return f"column_{column + 1}"


def meta_keys(header: list[str]) -> list[str]:
    """A distinct key for each named column, and "" for the others."""
    keys: dict[str, None] = {}
    listed = []
    for column, name in enumerate(header):
        while name and name in keys:
            name = f"{name}_{column + 1}"
        keys[name] = None
        listed.append(name)
    return listed
