"""Collects what is wrong in a file of pages while it is read."""

from collections.abc import Callable

_MAX_REPORTED = 10


class ReadProblems:
    """The parts of one file that were skipped. The readers of the formats fill it in.

    Messages wait for `report`, which is called at the first good page, so that a file of another kind gets one error.
    """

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
        self.note_loss("the parts that cannot be read")
        if self.count <= _MAX_REPORTED:
            self._waiting.append(f"Skipping {place} of {self._name}: {problem}")

    def note_loss(self, what: str) -> None:
        """Notes what would be lost if the records were written over the file."""
        self.loss = self.loss or what

    def report(self) -> None:
        while self._waiting:
            self._say(self._waiting.pop(0))
