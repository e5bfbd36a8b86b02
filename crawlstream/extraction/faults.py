"""What is wrong in a file of pages."""

from collections.abc import Callable

_MOST_NAMED = 10


class Faults:
    """Reports wait for the first page, so that a file of another kind gets one error and no flood."""

    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self.count = 0
        self.first: str | None = None
        self.loss: str | None = None  # something that the file has, and its records do not
        self._name = name
        self._say = say
        self._waiting: list[str] = []

    def skip(self, place: str, problem: object) -> None:
        self.count += 1
        self.first = self.first or f"{place}: {problem}"
        self.lose("the parts that cannot be read")
        if self.count <= _MOST_NAMED:
            self._waiting.append(f"Skipping {place} of {self._name}: {problem}")

    def lose(self, what: str) -> None:
        self.loss = self.loss or what

    def report(self) -> None:
        while self._waiting:
            self._say(self._waiting.pop(0))
