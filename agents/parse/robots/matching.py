"""Finds the Allow or Disallow rule that decides a URL: the longest match, and Allow on a tie (RFC 9309, 2.2.2)."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# The most character comparisons that one URL may need, at worst. It bounds a hostile file times a long URL.
MAX_MATCH_STEPS = 30_000_000

_STEPS_PER_SEARCH = 1_000  # the interpreter's share
_INDEX_FROM = 32  # wildcard rules; fewer are quicker to try in turn
_TRIGRAM = 3
_PREFILTER_FROM = 256  # characters of URL; a shorter one is quicker to search
_PREFILTER_PIECES = 4
_TRIGRAM_SLICES = [slice(at, at + _TRIGRAM) for at in range(16)]

# Rules and URLs are brought to one spelling: escaped if a canonical URL always escapes the character, and plain if
# the choice means nothing. The escape of a delimiter stays apart from the delimiter.
_ALWAYS_ESCAPED = {code: f"%{code:02X}" for code in (*range(0x21), *b'"<>', *range(0x7F, 0x100))}
_NEEDS_NORMALIZING = re.compile(r'[^!-~]|["<>%]')
_PLAIN = string.ascii_letters + string.digits + "-._~" + "*$'[]\\^`{|}"
_SPELLINGS = {
    f"%{high}{low}": character if (character := chr(int(high + low, 16))) in _PLAIN else f"%{high}{low}".upper()
    for high in string.hexdigits
    for low in string.hexdigits
}
_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")


class TooCostlyError(Exception):
    """Matching this URL would take more than MAX_MATCH_STEPS."""


class Rule(NamedTuple):
    """One Allow or Disallow line. The fields are ordered so that the greater tuple is the rule that wins."""

    length: int
    allows: bool
    minus_line: int  # the first of equal lines is the one to name
    written: str


class _Wildcard(NamedTuple):
    """A rule with stars, split at them."""

    rule: Rule
    start: str
    middle: tuple[str, ...]
    end: str  # what the URL must end with; empty unless the rule ends in "$"
    substring: str  # a short text that every match holds


def _normalize_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _SPELLINGS[escape[0]], text) if "%" in text else text


def _query_spellings(pattern: str) -> Iterable[str]:
    """RFC 9309's table has `?to=https://a` match `?to=https%3A%2F%2Fa`."""
    path, mark, query = pattern.partition("?")
    plain = query.replace("%3A", ":").replace("%2F", "/")
    escaped = query.replace(":", "%3A").replace("/", "%2F")
    return (pattern,) if plain == escaped else {pattern, path + mark + plain, path + mark + escaped}


class Matcher:
    """The rules of one group, indexed so that a URL is compared with few of them.

    `parse_robots` gives it (line number, allows, value) for each rule, with the file's bytes as Latin-1. With
    `first_wins` a rule's length does not count.
    """

    __slots__ = ("_by_trigram", "_exact", "_parents", "_prefix_rules", "_prefixes", "_wildcards")

    def __init__(self, lines: Iterable[tuple[int, bool, str]], *, first_wins: bool = False) -> None:
        best: dict[str, Rule] = {}
        for number, allows, written in lines:
            pattern = written
            if _NEEDS_NORMALIZING.search(written):
                # Until the pattern is split, a newline stands for a star that is no wildcard, a return for a "$".
                pattern = written.translate(_ALWAYS_ESCAPED).replace("%2A", "\n").replace("%2a", "\n")
                pattern = _normalize_escapes(pattern.replace("%24", "\r"))
            rule = Rule(0 if first_wins else len(pattern), allows, -number, written)
            for spelling in _query_spellings(pattern) if "?" in pattern else (pattern,):
                if best.setdefault(spelling, rule) < rule:
                    best[spelling] = rule

        prefixes: dict[str, Rule] = {}
        self._exact: dict[str, Rule] = {}
        self._wildcards: list[_Wildcard] = []
        for pattern, rule in best.items():
            self._add(pattern, rule, prefixes)
        self._sort_prefixes(prefixes)
        self._by_trigram = self._index_wildcards() if len(self._wildcards) >= _INDEX_FROM else None

    def _add(self, pattern: str, rule: Rule, prefixes: dict[str, Rule]) -> None:
        anchored = pattern[-1] == "$" and pattern[-2] != "*"
        pieces = pattern.removesuffix("$").rstrip("*").split("*")
        if "\n" in pattern or "\r" in pattern:
            pieces = [piece.replace("\n", "*").replace("\r", "$") for piece in pieces]
        if len(pieces) == 1:
            table = self._exact if anchored else prefixes
            if table.setdefault(pieces[0], rule) < rule:
                table[pieces[0]] = rule
        else:
            substring = max(pieces, key=len)[-8:]
            end = pieces.pop() if anchored else ""
            self._wildcards.append(_Wildcard(rule, pieces[0], tuple(filter(None, pieces[1:])), end, substring))

    def _sort_prefixes(self, prefixes: dict[str, Rule]) -> None:
        """Each prefix points to the longest one that it starts with, and takes that one's rule if it is greater."""
        self._prefixes = sorted(prefixes)
        self._prefix_rules: list[Rule] = []
        self._parents: list[int] = []
        for index, prefix in enumerate(self._prefixes):
            parent = self._longest_prefix(prefix, index - 1)
            self._parents.append(parent)
            rule = prefixes[prefix]
            self._prefix_rules.append(rule if parent < 0 else max(rule, self._prefix_rules[parent]))

    def _longest_prefix(self, text: str, index: int) -> int:
        while index >= 0 and not text.startswith(self._prefixes[index]):
            index = self._parents[index]
        return index

    def _index_wildcards(self) -> dict[str, list[_Wildcard]]:
        """Indexes each rule by a trigram that it needs and that few others have taken, or by "" if it has none."""
        by_trigram: dict[str, list[_Wildcard]] = {"": []}
        for wildcard in self._wildcards:
            choice = ""
            fewest = len(self._wildcards)
            for piece in (wildcard.end, *wildcard.middle[-2:], wildcard.start):
                for at in range(len(piece) - _TRIGRAM, -1, -1 - len(piece) // 6):
                    trigram = piece[at : at + _TRIGRAM]
                    sharers = len(by_trigram.get(trigram, ()))
                    if sharers < fewest:
                        choice = trigram
                        fewest = sharers
            by_trigram.setdefault(choice, []).append(wildcard)
        return by_trigram

    def deciding_rule(self, target: str) -> Rule | None:
        """The rule for a canonical URL's path and query, if any matches. Raises TooCostlyError."""
        target = _normalize_escapes(target)
        index = self._longest_prefix(target, bisect_right(self._prefixes, target) - 1)
        best = self._prefix_rules[index] if index >= 0 else None
        exact = self._exact.get(target) if self._exact else None
        if exact and (best is None or exact > best):
            best = exact
        if not self._wildcards:
            return best
        by_trigram = self._by_trigram
        if by_trigram is None:
            candidates = [wildcard for wildcard in self._wildcards if wildcard.substring in target]
        else:
            trigrams = dict.fromkeys([target[at : at + _TRIGRAM] for at in range(len(target) - _TRIGRAM + 1)] + [""])
            candidates = [wildcard for trigram in trigrams if trigram in by_trigram for wildcard in by_trigram[trigram]]
            if len(target) >= _PREFILTER_FROM:
                present = set(trigrams)
                candidates = [wildcard for wildcard in candidates if _may_match(wildcard, present)]
        return _best_match(candidates, target, best) if candidates else best


def _may_match(wildcard: _Wildcard, trigrams: set[str]) -> bool:
    """Spares a long URL a search for each rule that shares only three characters with it."""
    for piece in wildcard.middle[:_PREFILTER_PIECES]:
        if len(piece) >= _TRIGRAM and not trigrams.issuperset(
            map(piece.__getitem__, _TRIGRAM_SLICES[: len(piece) - _TRIGRAM + 1])
        ):
            return False
    return True


def _best_match(candidates: list[_Wildcard], target: str, best: Rule | None) -> Rule | None:
    steps = len(candidates) * _STEPS_PER_SEARCH // 2
    if steps > MAX_MATCH_STEPS:
        raise TooCostlyError
    for rule, start, middle, end, _ in candidates:
        at = len(start)
        stop = len(target) - len(end)
        if at > stop or not target.startswith(start) or not target.endswith(end) or (best and best > rule):
            continue
        # The earliest place for each piece leaves the most room for the rest, so nothing is tried twice.
        for piece in middle:
            found = target.find(piece, at, stop)
            steps += _STEPS_PER_SEARCH + len(piece) * max(0, (stop - len(piece) if found < 0 else found) - at)
            if steps > MAX_MATCH_STEPS:
                raise TooCostlyError
            if found < 0:
                break
            at = found + len(piece)
        else:
            best = rule
    return best
