"""What is due, and in which order. It is handed its clock."""

import heapq
import math
from collections import deque
from collections.abc import Callable

USUAL_COST = 256
_TICKS = 1000  # a second


class Alarm:
    __slots__ = ("action", "cost", "due", "proven", "queued", "since")

    def __init__(self, action: Callable[[float], None]) -> None:
        self.action = action
        self.proven = False  # its host has answered
        self.cost = USUAL_COST  # when many are ready, its share of the turns is inverse to this
        self.due = math.inf  # in ticks
        self.queued = False
        self.since = 0.0  # when it last became ready

    def set_beyond(self, moment: float) -> bool:
        return moment * _TICKS < self.due < math.inf


class _Turns:
    """Fair queuing: each joins as far ahead of a virtual clock as it costs, and the clock follows those served."""

    __slots__ = ("_clock", "_slots", "places")

    def __init__(self) -> None:
        self.places: list[int] = []  # a heap
        self._slots: dict[int, deque[Alarm]] = {}
        self._clock = 0

    def add(self, alarm: Alarm) -> None:
        place = self._clock + alarm.cost
        if slot := self._slots.get(place):
            slot.append(alarm)
        else:
            self._slots[place] = deque((alarm,))
            heapq.heappush(self.places, place)

    def pop(self) -> Alarm:
        place = self._clock = self.places[0]
        slot = self._slots[place]
        if len(slot) == 1:
            del self._slots[heapq.heappop(self.places)]
        return slot.popleft()


class ReadyQueue:
    """Proven and unproven hosts take turns, so that a flood of new or dead ones does not starve the rest.

    The timers are a timing wheel with no rim: a slot for each tick that is in use, and a heap of those ticks.
    """

    def __init__(self) -> None:
        self._slots: dict[int, list[Alarm]] = {}  # an entry is void unless it has its alarm's tick
        self._ticks: list[int] = []
        self._ready = _Turns(), _Turns()
        self._turn = False

    def soon(self, alarm: Alarm, since: float = 0.0) -> None:
        if not alarm.queued:
            alarm.queued, alarm.since = True, since
            self._ready[alarm.proven].add(alarm)

    def at(self, alarm: Alarm, due: float) -> None:
        """An alarm keeps the earliest time that it was set for."""
        tick = math.ceil(due * _TICKS)
        if tick < alarm.due:
            alarm.due = tick
            if slot := self._slots.get(tick):
                slot.append(alarm)
            else:
                self._slots[tick] = [alarm]
                heapq.heappush(self._ticks, tick)

    def next_time(self) -> float:
        """0 when something is ready."""
        if self._ready[0].places or self._ready[1].places:
            return 0.0
        return self._ticks[0] / _TICKS if self._ticks else math.inf

    def pop(self, now: float) -> Alarm | None:
        ticks = self._ticks
        while ticks and ticks[0] <= now * _TICKS:
            tick = heapq.heappop(ticks)
            for alarm in self._slots.pop(tick):
                if alarm.due == tick:
                    alarm.due = math.inf
                    self.soon(alarm, tick / _TICKS)
        self._turn = turn = not self._turn
        ready = self._ready[turn]
        if not ready.places and not (ready := self._ready[not turn]).places:
            return None
        alarm = ready.pop()
        alarm.queued = False
        return alarm
