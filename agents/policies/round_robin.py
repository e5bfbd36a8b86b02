"""Whose turn it is at a domain."""

from collections import deque
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawlstream.agents.tables.hosts import Line, Stay

_COMPARED = 8


class Rota:
    __slots__ = ("ready",)

    def __init__(self) -> None:
        self.ready: deque[Stay] = deque()  # the jobs with a line that may have something to fetch

    def enlist(self, line: "Line", *, first: bool) -> None:
        stay = line.stay
        if not line.listed:
            line.listed = True
            if not stay.ready:
                self.ready.append(stay)
            stay.ready.append(line)
        if first:
            stay.ready.remove(line)
            stay.ready.appendleft(line)
            self.ready.remove(stay)
            self.ready.appendleft(stay)

    def delist(self, line: "Line") -> None:
        line.listed = False
        line.stay.ready.remove(line)
        if not line.stay.ready:
            self.ready.remove(line.stay)

    def next_line(self) -> "Line":
        """Jobs take turns, and so do each job's lines. But one that hangs must not come to hold every request."""
        stay = self.ready[0]
        if stay.open and len(self.ready) > 1:
            stay = min(islice(self.ready, _COMPARED), key=lambda other: other.open)
        line = stay.ready[0]
        if line.origin.open and len(stay.ready) > 1:
            line = min(islice(stay.ready, _COMPARED), key=lambda other: other.origin.open)
        return line

    def served(self, line: "Line") -> None:
        stay = line.stay
        if len(stay.ready) > 1:
            stay.ready.remove(line)
            stay.ready.append(line)
        if len(self.ready) > 1:
            self.ready.remove(stay)
            self.ready.append(stay)
