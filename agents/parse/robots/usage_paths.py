"""Finds the statement that holds for a URL, among those that a site's file makes for patterns of paths."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlstream.agents.parse.robots.matching import Matcher, TooCostlyError
from crawlstream.agents.parse.usage.statements import Preferences, Statement, strictest


class UsageLine(NamedTuple):
    """One rule of robots.txt or tdmrep.json."""

    path: str  # a pattern as in a Disallow rule; empty for the whole site
    preferences: Preferences


class PathStatements:
    """The longest path that matches decides, and lines with the same path count together.

    With `first_wins`, the first line that matches decides.
    """

    def __init__(self, source: str, lines: Sequence[UsageLine], *, first_wins: bool = False) -> None:
        by_path: dict[str, Preferences] = {}
        for path, preferences in lines:
            if path not in by_path:
                by_path[path] = preferences
            elif not first_wins:
                by_path[path] = strictest([*by_path[path].items(), *preferences.items()])
        self._source = source
        self._whole_site = by_path.pop("", {})
        self._preferences = list(by_path.values())
        # The matcher lets Allow win a tie, so a line that reserves anything is given as one.
        rules = [
            (number, not first_wins and False in preferences.values(), path)
            for number, (path, preferences) in enumerate(by_path.items())
        ]
        self._matcher = Matcher(rules, first_wins=first_wins) if rules else None

    def statement_for(self, target: str) -> Statement | None:
        """`target` is a canonical URL's path and query."""
        preferences = self._preferences_for(target)
        return Statement(self._source, preferences) if preferences else None

    def _preferences_for(self, target: str) -> Preferences:
        try:
            rule = self._matcher.deciding_rule(target) if self._matcher else None
        except TooCostlyError:  # any of the lines might hold
            return strictest(pair for each in (self._whole_site, *self._preferences) for pair in each.items())
        return self._preferences[-rule.minus_line] if rule else self._whole_site
