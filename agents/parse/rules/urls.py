"""Finds the rules whose `urls` match a page's URL."""

from collections.abc import Sequence

from crawlstream.agents.parse.rules.limits import MAX_ERROR_CHARS
from crawlstream.schemas.expressions import url_pattern
from crawlstream.schemas.patterns import PatternTimeoutError, UrlPattern


class UrlPatterns:
    """The `urls` of each rule of a job, in order. A rule with none applies to every page.

    Patterns are compiled on first use, so that a stored rule with a bad one costs only that rule.
    """

    def __init__(self, by_rule: Sequence[tuple[str, ...]]) -> None:
        self._by_rule = by_rule
        self._compiled: dict[str, UrlPattern] = {}

    def may_match(self, url: str) -> bool:
        """Whether any rule applies. A pattern that fails counts as a match, so that `matching` gets to report it."""
        try:
            return any(self._applies(patterns, url) for patterns in self._by_rule)
        except (PatternTimeoutError, ValueError):
            return True

    def matching(self, url: str) -> tuple[list[int], list[tuple[int, str]]]:
        """The indexes of the rules that apply, and of those whose patterns failed, each with the cause."""
        indexes = []
        problems = []
        for index, patterns in enumerate(self._by_rule):
            try:
                if self._applies(patterns, url):
                    indexes.append(index)
            except PatternTimeoutError:
                problems.append((index, "its urls take too long to match"))
            except ValueError as error:
                problems.append((index, str(error)[:MAX_ERROR_CHARS]))
        return indexes, problems

    def _applies(self, patterns: tuple[str, ...], url: str) -> bool:
        for source in patterns:
            if source not in self._compiled:
                self._compiled[source] = url_pattern(source)
            if self._compiled[source].search(url):
                return True
        return not patterns
