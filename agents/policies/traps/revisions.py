"""Detects a repository browser's product of files and revisions: each file, log and diff again under every hash.

A URL with a hash in it is a *recombination* if the rest of it was already fetched with another hash, and each of its
hashes in other URLs. So every revision and every path is fetched. Recombinations are cut after a long run of them that
showed no new wording.
"""

import re
from zlib import crc32

from crawlstream.agents.policies.traps import text
from crawlstream.agents.policies.traps.state import TrapStats
from crawlstream.agents.policies.traps.urls import origin

NAME = "multiplying revisions"

_BUDGET = 200
_USES_OF_A_KNOWN_HASH = 3  # fewer could be an item and its few pages
_HASH_CHARS = 40
_HASH = re.compile(r"(?<![0-9a-z])[0-9a-f]{40}(?:[0-9a-f]{24})?(?![0-9a-z])")  # SHA-1 or SHA-256


def has_hash(url: str) -> bool:
    return len(url) > _HASH_CHARS and _HASH.search(url) is not None


def cause(stats: TrapStats, url: str) -> str | None:
    """Why a URL with a hash is cut, or None. It only reads `stats`."""
    if stats.count(_budget_name(url)) >= _BUDGET and _is_recombination(stats, url):
        return f"{NAME}: its path and its hashes were each fetched before, and a long run of such pages had nothing new"
    return None


def learn(stats: TrapStats, url: str, body: bytes) -> None:
    """For a page whose URL has a hash."""
    has_new_phrase = stats.record_new(crc32(url.encode()), NAME, text.phrases(body)) > 0
    if not _is_recombination(stats, url):
        for part in [_HASH.sub("#", url), *_HASH.findall(url)]:
            stats.add(f"revision {part}", 1)
    elif has_new_phrase:
        stats.reset(_budget_name(url))
    else:
        stats.add(_budget_name(url), 1)


def _is_recombination(stats: TrapStats, url: str) -> bool:
    if not stats.count(f"revision {_HASH.sub('#', url)}"):
        return False
    return all(stats.count(f"revision {each}") >= _USES_OF_A_KNOWN_HASH for each in _HASH.findall(url))


def _budget_name(url: str) -> str:
    return f"revisions of {origin(url)}"
