"""Matches URLs against the rules' patterns in bounded time, since it is the site that chooses the URL."""

from collections.abc import Sequence
from time import monotonic
from typing import Any

from crawlstream.schemas.expressions import url_pattern

_LOOP_SECONDS = 0.005
_THREAD_SECONDS = 1.0


class UrlPatterns:
    def __init__(self, by_rule: Sequence[tuple[str, ...]]) -> None:
        self._by_rule = by_rule
        self._compiled: dict[str, Any] = {}

    def may_match(self, url: str) -> bool:
        """If that is not soon known, it is left to `matching`."""
        spent = 0.0
        try:
            for patterns in self._by_rule:
                if not patterns:
                    return True
                for pattern in patterns:
                    started = monotonic()
                    if self._compile(pattern).search(url, timeout=_LOOP_SECONDS, concurrent=False):
                        return True
                    spent += monotonic() - started
                    if spent > 20 * _LOOP_SECONDS:
                        return True
        except Exception:  # a stored rule may be anything
            return True
        return False

    def matching(self, url: str) -> tuple[list[int], list[tuple[int, str]]]:
        """The numbers of the rules that apply, and of those for which that is not known, with the cause."""
        numbers, problems, slow = [], [], 0
        for number, patterns in enumerate(self._by_rule):
            seconds = _LOOP_SECONDS if slow else _THREAD_SECONDS
            try:
                if not patterns or any(self._search(pattern, url, seconds) for pattern in patterns):
                    numbers.append(number)
            except TimeoutError:
                slow += 1
                problems.append((number, "its urls take too long to match"))
            except ValueError as error:
                problems.append((number, str(error)[:400]))
        return numbers, problems

    def _search(self, pattern: str, url: str, seconds: float) -> bool:
        compiled = self._compile(pattern)
        try:
            return bool(compiled.search(url, timeout=_LOOP_SECONDS, concurrent=False))
        except TimeoutError:  # only now is it worth giving up the GIL, which takes 5 ms to win back
            return bool(compiled.search(url, timeout=seconds, concurrent=True))

    def _compile(self, pattern: str) -> Any:
        if pattern not in self._compiled:
            self._compiled[pattern] = url_pattern(pattern)
        return self._compiled[pattern]
