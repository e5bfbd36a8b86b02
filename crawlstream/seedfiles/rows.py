"""Splits lines into rows of cells. A quoted cell may span lines, yet an unclosed quote spoils only its own."""

import csv
from collections.abc import Iterable, Iterator

from crawlstream.seedfiles.checks import is_comment
from crawlstream.seedfiles.lines import MAX_LINE, Line

# The number and text of its first line, and its stripped cells, or None if its quotes are wrong.
Row = tuple[int, str, list[str] | None]

_MAX_ROW_LINES = 1000


def read_rows(lines: Iterable[Line], delimiter: str) -> Iterator[Row]:
    source = _LineFeeder(iter(lines))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    pushed_back = source.pushed_back
    strip = str.strip  # local names keep this loop fast
    while line := pushed_back.pop() if pushed_back else next(source.lines, None):
        number, text = line
        if '"' not in text:
            yield number, text, list(map(strip, text.split(delimiter)))
            continue
        source.start_row(text)
        cells: list[str] | None
        try:
            cells = next(reader)
        except csv.Error:
            pushed_back.extend(reversed(source.taken))
            cells = None if source.continued else _split_leniently(text, delimiter)
        yield number, text, cells and list(map(strip, cells))


def _split_leniently(text: str, delimiter: str) -> list[str] | None:
    """For text after a closing quote, as in `"Best" shop`."""
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None


class _LineFeeder:
    """Feeds the csv module one row, and remembers the further lines that it took, to read them again if it fails."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self.lines = lines
        self.pushed_back: list[Line] = []
        self.start_row("")

    def start_row(self, text: str) -> None:
        self.taken: list[Line] = []
        self.continued = False
        self._first = text
        self._size = 0

    def __iter__(self) -> "_LineFeeder":
        return self

    def __next__(self) -> str:
        if not self._size:
            self._size = len(self._first)
            return self._first + "\n"
        self.continued = True
        if self._size > MAX_LINE or len(self.taken) >= _MAX_ROW_LINES or is_comment(self._first.lstrip()):
            raise StopIteration
        line = self.pushed_back.pop() if self.pushed_back else next(self.lines)
        self.taken.append(line)
        self._size += len(line[1])
        return line[1] + "\n"
