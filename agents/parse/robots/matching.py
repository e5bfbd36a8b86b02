"""The Allow or Disallow rule that decides a URL: the longest that matches, and Allow on a tie (RFC 9309, 2.2.2)."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

# The most character comparisons that one URL may need, at worst. It bounds a hostile file times a long URL.
MAX_MATCH_STEPS = 30_000_000

_STEPS_PER_SEARCH = 1_000  # the interpreter's share
_INDEX_FROM = 32  # wildcard rules; fewer are quicker to try in turn
_GRAM = 3
_SIFT_FROM = 256  # characters of URL; a shorter one is quicker to search
_SIFT_PIECES = 4
_GRAMS = [slice(at, at + _GRAM) for at in range(16)]

# Rules and URLs are brought to one spelling: escaped if a canonical URL always escapes the character, and plain if
# the choice means nothing. The escape of a delimiter stays apart from the delimiter.
_ALWAYS_ESCAPED = {code: f"%{code:02X}" for code in (*range(0x21), *b'"<>', *range(0x7F, 0x100))}
_NEEDS_RESPELLING = re.compile(r'[^!-~]|["<>%]')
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
    """Tuples compare so that the greater rule wins."""

    length: int
    allows: bool
    minus_line: int  # the first of equal lines is the one to name
    written: str


class _Wildcard(NamedTuple):
    rule: Rule
    start: str
    middle: tuple[str, ...]
    end: str  # what the URL must end with; empty unless the rule ends in "$"
    clue: str  # a short text that every match holds


def _respell(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _SPELLINGS[escape[0]], text) if "%" in text else text


def _query_spellings(pattern: str) -> Iterable[str]:
    """RFC 9309's table has `?to=https://a` match `?to=https%3A%2F%2Fa`."""
    path, mark, query = pattern.partition("?")
    plain = query.replace("%3A", ":").replace("%2F", "/")
    escaped = query.replace(":", "%3A").replace("/", "%2F")
    return (pattern,) if plain == escaped else {pattern, path + mark + plain, path + mark + escaped}


class Matcher:
    """Made from (line number, allows, value), where a value holds the file's bytes as Latin-1."""

    __slots__ = ("_exact", "_index", "_prefix_rules", "_prefixes", "_shorter", "_wildcards")

    def __init__(self, lines: Iterable[tuple[int, bool, str]]) -> None:
        best: dict[str, Rule] = {}
        for number, allows, written in lines:
            pattern = written
            if _NEEDS_RESPELLING.search(written):
                # Until the pattern is split, a newline stands for a star that is no wildcard, a return for a "$".
                pattern = written.translate(_ALWAYS_ESCAPED).replace("%2A", "\n").replace("%2a", "\n")
                pattern = _respell(pattern.replace("%24", "\r"))
            rule = Rule(len(pattern), allows, -number, written)
            for spelling in _query_spellings(pattern) if "?" in pattern else (pattern,):
                if best.setdefault(spelling, rule) < rule:
                    best[spelling] = rule

        prefixes: dict[str, Rule] = {}
        self._exact: dict[str, Rule] = {}
        self._wildcards: list[_Wildcard] = []
        for pattern, rule in best.items():
            self._add(pattern, rule, prefixes)
        self._sort_prefixes(prefixes)
        self._index = self._index_wildcards() if len(self._wildcards) >= _INDEX_FROM else None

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
            clue = max(pieces, key=len)[-8:]
            end = pieces.pop() if anchored else ""
            self._wildcards.append(_Wildcard(rule, pieces[0], tuple(filter(None, pieces[1:])), end, clue))

    def _sort_prefixes(self, prefixes: dict[str, Rule]) -> None:
        """Each prefix points to the longest one that it starts with, and takes that one's rule if it is greater."""
        self._prefixes = sorted(prefixes)
        self._prefix_rules: list[Rule] = []
        self._shorter: list[int] = []
        for place, prefix in enumerate(self._prefixes):
            shorter = self._longest_prefix(prefix, place - 1)
            self._shorter.append(shorter)
            rule = prefixes[prefix]
            self._prefix_rules.append(rule if shorter < 0 else max(rule, self._prefix_rules[shorter]))

    def _longest_prefix(self, text: str, place: int) -> int:
        while place >= 0 and not text.startswith(self._prefixes[place]):
            place = self._shorter[place]
        return place

    def _index_wildcards(self) -> dict[str, list[_Wildcard]]:
        """Files each rule under three characters that it needs and few others took; under "" if it has none."""
        index: dict[str, list[_Wildcard]] = {"": []}
        for wildcard in self._wildcards:
            choice, crowd = "", len(self._wildcards)
            for piece in (wildcard.end, *wildcard.middle[-2:], wildcard.start):
                for at in range(len(piece) - _GRAM, -1, -1 - len(piece) // 6):
                    gram = piece[at : at + _GRAM]
                    if (taken := len(index.get(gram, ()))) < crowd:
                        choice, crowd = gram, taken
            index.setdefault(choice, []).append(wildcard)
        return index

    def deciding(self, target: str) -> Rule | None:
        """The rule for a canonical URL's path and query, if any matches. Raises TooCostlyError."""
        target = _respell(target)
        place = self._longest_prefix(target, bisect_right(self._prefixes, target) - 1)
        best = self._prefix_rules[place] if place >= 0 else None
        if self._exact and (exact := self._exact.get(target)) and (best is None or exact > best):
            best = exact
        if not self._wildcards:
            return best
        if (index := self._index) is None:
            candidates = [wildcard for wildcard in self._wildcards if wildcard.clue in target]
        else:
            grams = dict.fromkeys([target[at : at + _GRAM] for at in range(len(target) - _GRAM + 1)] + [""])
            candidates = [wildcard for gram in grams if gram in index for wildcard in index[gram]]
            if len(target) >= _SIFT_FROM:
                present = set(grams)
                candidates = [wildcard for wildcard in candidates if _may_match(wildcard, present)]
        return _best_match(candidates, target, best) if candidates else best


def _may_match(wildcard: _Wildcard, grams: set[str]) -> bool:
    """Spares a long URL a search for each rule that shares only three characters with it."""
    for piece in wildcard.middle[:_SIFT_PIECES]:
        if len(piece) >= _GRAM and not grams.issuperset(map(piece.__getitem__, _GRAMS[: len(piece) - _GRAM + 1])):
            return False
    return True


def _best_match(candidates: list[_Wildcard], target: str, best: Rule | None) -> Rule | None:
    steps = len(candidates) * _STEPS_PER_SEARCH // 2
    if steps > MAX_MATCH_STEPS:
        raise TooCostlyError
    for rule, start, middle, end, _ in candidates:
        at, stop = len(start), len(target) - len(end)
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
