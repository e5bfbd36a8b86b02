"""What is due, and in which order. It is handed its clock."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable


class Alarm:
    __slots__ = ("action", "due", "proven", "queued")

    def __init__(self, action: Callable[[float], None]) -> None:
        self.action = action
        self.proven = False  # its host has answered
        self.due = math.inf
        self.queued = False


class ReadyQueue:
    """Proven and unproven hosts take turns, so that a flood of new or dead ones does not starve the rest."""

    def __init__(self) -> None:
        self._timers: list[tuple[float, int, Alarm]] = []  # an entry is void unless it has its alarm's time
        self._order = itertools.count()
        self._ready: tuple[deque[Alarm], deque[Alarm]] = deque(), deque()
        self._turn = False

    def soon(self, alarm: Alarm) -> None:
        if not alarm.queued:
            alarm.queued = True
            self._ready[alarm.proven].append(alarm)

    def at(self, alarm: Alarm, due: float) -> None:
        """An alarm keeps the earliest time that it was set for."""
        if due < alarm.due:
            alarm.due = due
            heapq.heappush(self._timers, (due, next(self._order), alarm))

    def next_time(self) -> float:
        """0 when something is ready."""
        if self._ready[0] or self._ready[1]:
            return 0.0
        return self._timers[0][0] if self._timers else math.inf

    def pop(self, now: float) -> Alarm | None:
        timers = self._timers
        while timers and timers[0][0] <= now:
            due, _, alarm = heapq.heappop(timers)
            if alarm.due == due:
                alarm.due = math.inf
                self.soon(alarm)
        self._turn = turn = not self._turn
        ready = self._ready[turn] or self._ready[not turn]
        if not ready:
            return None
        alarm = ready.popleft()
        alarm.queued = False
        return alarm
