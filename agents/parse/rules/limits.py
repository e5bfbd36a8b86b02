"""What one page's rules may cost."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

MAX_FIELD_CHARS = 16 << 20
MAX_VALUES = 500_000
MAX_DEPTH = 64
MAX_ERRORS = 20

_LONGEST_ERROR = 400


class RuleError(ValueError):
    """A rule failed on a page. The message is for the page's record."""


def seconds_for(body_bytes: int) -> float:
    return min(3 + (5 * body_bytes >> 20), 20)


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "…")


@contextmanager
def untimed() -> Iterator[None]:
    """Loading a library is not the page's fault."""
    left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def scalars(text: str) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Errors:
    """One line for each field, however many of its values failed."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: dict[str, int] = {}

    def note(self, where: str, cause: str) -> None:
        self._first.setdefault(where, cause[:_LONGEST_ERROR])
        self._counts[where] = self._counts.get(where, 0) + 1

    def lines(self) -> list[str]:
        lines = [
            scalars(f"{where}: {cause}") + (f" (and {more} more)" if (more := self._counts[where] - 1) else "")
            for where, cause in self._first.items()
        ]
        left = len(lines) - MAX_ERRORS
        return [*lines[:MAX_ERRORS], f"{left} more fields failed"] if left > 0 else lines


class Room:
    """Admits values to a record while there is room, in a form that every reader of JSON takes."""

    def __init__(self) -> None:
        self.cut = False
        self._chars, self._values = MAX_FIELD_CHARS, MAX_VALUES

    def left(self) -> bool:
        """Ask only when there is more to add."""
        if self._chars > 0 and self._values > 0:
            return True
        self.cut = True
        return False

    def outgrown(self, chars: int) -> bool:
        """Whether values of this length, which are not admitted yet, are more than a record takes."""
        self.cut |= chars > MAX_FIELD_CHARS
        return chars > MAX_FIELD_CHARS

    def spend(self, chars: int) -> None:
        self._chars -= chars
        self._values -= 1

    def admit(self, value: Any, depth: int = 0) -> Any:
        self._values -= 1
        if isinstance(value, str):
            if len(value) > self._chars:
                value, self.cut = value[: max(self._chars, 0)], True
            self._chars -= len(value)
            return scalars(value)
        if isinstance(value, list | dict):
            if depth == MAX_DEPTH:
                self.cut = True
                return None
            if isinstance(value, list):
                return [self.admit(item, depth + 1) for item in value if self.left()]
            return {self.admit(key): self.admit(item, depth + 1) for key, item in value.items() if self.left()}
        if isinstance(value, float):
            return value if value - value == 0 else None
        if isinstance(value, int):
            return value if -(2**63) <= value < 2**63 else self.admit(str(value))
        return None
