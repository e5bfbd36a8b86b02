"""Users' regular expressions for URLs, searched in bounded time.

The site chooses the URL, and on the wrong one an everyday pattern can backtrack for minutes. So a search starts in the
`regex` engine, which can be stopped, and moves to RE2, which takes linear time, if it is not done at once. RE2 does not
go first because it releases the GIL on every call, and winning that back from a busy thread takes 5 ms.

RE2 has no lookarounds or backreferences. A pattern that has them stays in `regex`, within a budget of CPU time.
"""

import re
from string import punctuation
from time import monotonic, thread_time
from typing import Any
from urllib.parse import quote

from crawlstream.schemas.pattern_translation import Translation

_QUICK_SECONDS = 0.0001
_MAX_SECONDS = 0.01
_SEARCHES_LEFT_TO_RE2 = 1000  # after `regex` was slow once

_FREE_SECONDS = 0.00015  # what each search may take without drawing on the budget
_BUDGET_SECONDS = 0.04
_OVERDRAFT_SECONDS = 0.08
_REFILL_PER_SECOND = 0.05

# `regex` looks at its clock only now and then, so on a long URL it can overrun a limit by milliseconds.
_SHORT_URL_CHARS = 256
# RE2's worst case is one step for each character of the URL and each instruction of the pattern.
_MAX_RE2_STEPS = 10_000_000
_QUICK_RE2_STEPS = 20_000
_MAX_EXTRA_COPIES = 50_000  # `regex` writes out every counted repeat when it compiles

# A POSIX class, as in `[[:alpha:]]`, or fuzzy matching, as in `{e<=1}`. `re` takes both for plain characters.
_REGEX_ONLY_SYNTAX = re.compile(r"\[:|\{[0-9<=\s]*+[deis]")


class PatternTimeoutError(TimeoutError):
    """A pattern took too long on one URL, so whether it matches is not known."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.source = source

    def __str__(self) -> str:
        return f"{self.source!r} takes too long to match"


class UrlPattern:
    """A regular expression in the syntax of `re`, safe to search with on the event loop and from several threads.

    Keep one for as long as its job runs, since it remembers having been slow. `regex_syntax` adds the POSIX classes
    and fuzzy matching of the `regex` package, which a rule's `urls` may use. Raises ValueError if it does not compile.
    """

    def __init__(self, source: str, *, regex_syntax: bool = False) -> None:
        import regex  # most commands search for no pattern

        self.source = source
        self._min_length = 0
        self._regex: Any = None
        self._re2: Any = None
        self._searches_left_to_re2 = 0
        self._budget = _CpuBudget()
        try:
            re.compile(source)
            translation = Translation(source)
            text = translation.text
            if regex_syntax and _REGEX_ONLY_SYNTAX.search(source):
                text = source
            else:
                self._min_length = translation.min_length
                self._re2 = None if translation.needs_backtracking else _compile_re2(text)
            if translation.extra_copies <= _MAX_EXTRA_COPIES:
                self._regex = regex.compile(text)
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{source!r} is not a regular expression ({error})") from None

    def __repr__(self) -> str:
        return f"UrlPattern({self.source!r})"

    def search(self, url: str) -> bool:
        """Whether the pattern is found in a canonical URL. Raises PatternTimeoutError if that takes too long."""
        if not url.isascii():
            url = quote(url, safe=punctuation, errors="replace")
        if len(url) < self._min_length:
            return False
        if self._re2 is None:
            return self._search_within_budget(url)
        if self._searches_left_to_re2 > 0:
            self._searches_left_to_re2 -= 1
        elif self._regex is not None:
            try:
                return self._regex.search(url, concurrent=False, timeout=_QUICK_SECONDS) is not None
            except TimeoutError:
                self._searches_left_to_re2 = _SEARCHES_LEFT_TO_RE2
        return self._search_within_budget(url)

    def _search_within_budget(self, url: str) -> bool:
        seconds_left = self._budget.seconds_left()
        overdrawn = seconds_left < -_OVERDRAFT_SECONDS
        max_steps = _QUICK_RE2_STEPS if overdrawn else _MAX_RE2_STEPS
        started = thread_time()
        try:
            if self._re2 is not None and len(url) * self._re2.programsize <= max_steps:
                return self._re2.search(url.encode()) is not None
            if self._regex is None or (overdrawn and len(url) > _SHORT_URL_CHARS):
                raise PatternTimeoutError(self.source)
            return self._backtrack(url, started, _MAX_SECONDS if seconds_left > 0 else _QUICK_SECONDS)
        finally:
            self._budget.charge(thread_time() - started - _FREE_SECONDS)

    def _backtrack(self, url: str, started: float, seconds: float) -> bool:
        while True:
            try:
                return self._regex.search(url, concurrent=False, timeout=seconds) is not None
            except TimeoutError:
                # The engine counts the CPU time of the whole process, but only this thread's is the pattern's fault.
                if thread_time() - started >= seconds:
                    raise PatternTimeoutError(self.source) from None


class _CpuBudget:
    """A token bucket of CPU seconds for one pattern's slow searches. A race between threads only loses a charge."""

    def __init__(self) -> None:
        self._seconds = _BUDGET_SECONDS
        self._refilled = monotonic()

    def seconds_left(self) -> float:
        if self._seconds < _BUDGET_SECONDS:
            now = monotonic()
            self._seconds = min(self._seconds + (now - self._refilled) * _REFILL_PER_SECOND, _BUDGET_SECONDS)
            self._refilled = now
        return self._seconds

    def charge(self, seconds: float) -> None:
        if seconds > 0:
            self._seconds = self.seconds_left() - seconds
            self._refilled = monotonic()


def _compile_re2(text: str) -> Any:
    """Returns None if the pattern is too large for RE2, as is any that repeats more than 1,000 times."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(text.encode(), options)
    except re2.error:
        return None
