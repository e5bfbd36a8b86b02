"""The limits on what one page's rules may cost: CPU time, the size of the fields, and the number of errors."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MAX_FIELD_CHARS = 16 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 64
MAX_ERRORS = 20
MAX_ERROR_CHARS = 400
MAX_NAME_CHARS = 100  # of a field's name, in an error

_MAX_QUOTED_CHARS = 60


class RuleError(ValueError):
    """A rule failed on a page. The message is for the page's record."""


@contextmanager
def cpu_timer_paused() -> Iterator[None]:
    """Stops the page's timer while a library is imported, since that is not the page's fault."""
    seconds_left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, seconds_left)


def quoted(value: object) -> str:
    """The start of a value, for an error message."""
    text = str(value)
    return repr(text if len(text) <= _MAX_QUOTED_CHARS else text[:_MAX_QUOTED_CHARS] + "…")


def without_surrogates(text: str) -> str:
    """Replaces half a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class FieldErrors:
    """Collects a page's errors as one line for each field, however many of the field's values failed."""

    def __init__(self) -> None:
        self._first_causes: dict[str, str] = {}
        self._counts: dict[str, int] = {}

    def add(self, label: str, cause: str) -> None:
        self._first_causes.setdefault(label, cause[:MAX_ERROR_CHARS])
        self._counts[label] = self._counts.get(label, 0) + 1

    def lines(self) -> list[str]:
        lines = []
        for label, cause in self._first_causes.items():
            line = without_surrogates(f"{label}: {cause}")
            more = self._counts[label] - 1
            lines.append(f"{line} (and {more} more)" if more else line)
        if len(lines) > MAX_ERRORS:
            return [*lines[:MAX_ERRORS], f"{len(lines) - MAX_ERRORS} more fields failed"]
        return lines


class SizeBudget:
    """How many more characters and values one page's fields may hold. `cut` says that something did not fit."""

    def __init__(self) -> None:
        self.cut = False
        self._chars_left = MAX_FIELD_CHARS
        self._values_left = MAX_VALUES

    def has_room(self) -> bool:
        """Call this only when there is more to add, because a no marks the fields as cut."""
        if self._chars_left > 0 and self._values_left > 0:
            return True
        self.cut = True
        return False

    def is_too_long(self, chars: int) -> bool:
        """Whether values of this total length, which are not charged yet, are more than any record holds."""
        too_long = chars > MAX_FIELD_CHARS
        if too_long:
            self.cut = True
        return too_long

    def charge_name(self, name: str) -> None:
        self._chars_left -= len(name)
        self._values_left -= 1

    def fit(self, value: Any, depth: int = 0) -> Any:
        """Charges for a value, and returns as much of it as fits, in a form that every reader of JSON accepts."""
        self._values_left -= 1
        if isinstance(value, str):
            if len(value) > self._chars_left:
                value = value[: max(self._chars_left, 0)]
                self.cut = True
            self._chars_left -= len(value)
            return without_surrogates(value)
        if isinstance(value, list | dict):
            if depth == MAX_DEPTH:
                self.cut = True
                return None
            if isinstance(value, list):
                return [self.fit(item, depth + 1) for item in value if self.has_room()]
            return {self.fit(key): self.fit(item, depth + 1) for key, item in value.items() if self.has_room()}
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, int):
            return value if -(2**63) <= value < 2**63 else self.fit(str(value))
        return None
