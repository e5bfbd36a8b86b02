"""Runs a worker's ready queue on the event loop, and bounds its open requests."""

import asyncio
import math

from crawlstream.agents.policies.ready_queue import Alarm, ReadyQueue
from crawlstream.streams.clock import now

# A turn of the loop then ends about as many fetches as it starts. So when the loop is the bottleneck, the number of
# open requests settles by itself, and a turn stays short.
_STARTS_PER_TURN = 48
_TURN_SECONDS = 0.01


class Dispatcher:
    def __init__(self, capacity: int) -> None:
        self.open = 0
        self._capacity = capacity
        self._started = 0
        self._queue = ReadyQueue()
        self._loop = asyncio.get_running_loop()
        self._handle: asyncio.Handle | None = None
        self._armed_for = math.inf

    def soon(self, alarm: Alarm, since: float = 0.0) -> None:
        """`since` is for one that was ready before, and was held up."""
        self._queue.soon(alarm, since or now())
        if self._armed_for:
            self._arm()

    def at(self, alarm: Alarm, due: float) -> None:
        self._queue.at(alarm, due)
        if due < self._armed_for:
            self._arm()

    def has_room(self) -> bool:
        return self.open < self._capacity and self._started < _STARTS_PER_TURN

    def started(self) -> None:
        self.open += 1
        self._started += 1

    def ended(self, count: int = 1) -> None:
        self.open -= count
        if self._armed_for:
            self._arm()

    def _arm(self) -> None:
        due = self._queue.next_time()
        if due < self._armed_for and self.open < self._capacity:
            if self._handle:
                self._handle.cancel()
            self._armed_for = due
            # Timers count whole milliseconds, and one that fired early would only be set again.
            wait = due - now() + 0.001
            self._handle = self._loop.call_later(wait, self._run) if wait > 0 else self._loop.call_soon(self._run)

    def _run(self) -> None:
        self._handle, self._armed_for, self._started = None, 0.0, 0
        moment = now()
        deadline = moment + _TURN_SECONDS
        while moment < deadline and self.has_room() and (alarm := self._queue.pop(moment)):
            alarm.action(moment)
            moment = now()
        self._armed_for = math.inf
        self._arm()
