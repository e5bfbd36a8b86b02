"""The bound on body bytes in flight.

A body takes from a shared part as it grows. Bodies that all wait there for more would deadlock, so one that finds it
full instead reserves the most that it can ever need in a lane, and then never waits again. Bodies that have wholly
arrived, small ones and large ones each have a lane and a queue, so that a server which drips holds up only its like.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field

BUDGET = 256 << 20
SMALL = 512 << 10


@dataclass(slots=True)
class _Waiter:
    claim: "Claim"
    size: int
    most: int
    granted: asyncio.Future[None]


@dataclass(slots=True)
class _Lane:
    size: int
    share: int  # how full its bodies may make the shared part
    used: int = 0
    queue: deque[_Waiter] = field(default_factory=deque)


class Budget:
    """Half of `size` is shared, and half is in the lanes. A body too big for its lane has the lane to itself."""

    def __init__(self, size: int = BUDGET) -> None:
        self._shared = 0
        self._arrived = _Lane(size // 8, size // 2)
        self._small = _Lane(size // 8, size // 2)
        self._large = _Lane(size // 4, size // 4)
        self._lanes = (self._arrived, self._small, self._large)
        self._waiting = 0

    @property
    def used(self) -> int:
        """Bytes held or reserved."""
        return self._shared + sum(lane.used for lane in self._lanes)

    def _grant(self, claim: "Claim", lane: _Lane, size: int, most: int) -> bool:
        if self._shared + size - claim._size <= lane.share:
            self._shared += size - claim._size
            claim._size = size
        elif not lane.used or lane.used + most <= lane.size:
            self._shared -= claim._size
            lane.used += most
            claim._size, claim._lane = most, lane
        else:
            return False
        return True

    def _wake(self) -> None:
        # A move into one lane frees shared bytes for the queue of another.
        moved = True
        while moved:
            moved = False
            for lane in self._lanes:
                while lane.queue:
                    waiter = lane.queue[0]
                    if not waiter.granted.cancelled():
                        if not self._grant(waiter.claim, lane, waiter.size, waiter.most):
                            break
                        waiter.granted.set_result(None)
                        moved = True
                    lane.queue.popleft()
                    self._waiting -= 1


class Claim:
    """The bytes of one body."""

    __slots__ = ("_budget", "_lane", "_size")

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._lane: _Lane | None = None
        self._size = 0

    def take(self, size: int) -> bool:
        """Hold the `size` bytes of a whole body, on a new claim, if that takes no wait."""
        budget = self._budget
        if budget._arrived.queue or budget._shared + size > budget._arrived.share:
            return False
        budget._shared += size
        self._size = size
        return True

    def grow(self, size: int, most: int, *, declared: int = 0, arrived: bool = False) -> asyncio.Future[None] | None:
        """Hold `size` bytes, of a body that will never need over `most`. Returns what to await, if it must wait."""
        if self._lane is not None or size <= self._size:
            return None
        budget = self._budget
        lane = budget._arrived if arrived else budget._small if max(size, declared) <= SMALL else budget._large
        if not lane.queue and budget._grant(self, lane, size, most):
            if budget._waiting and self._lane is not None:
                budget._wake()
            return None
        waiter = _Waiter(self, size, most, asyncio.get_running_loop().create_future())
        lane.queue.append(waiter)
        budget._waiting += 1
        return waiter.granted

    def settle(self, size: int) -> None:
        """The body will grow no more: give back all that is over `size`."""
        spare = self._size - size
        if spare <= 0:
            return
        self._size = size
        budget = self._budget
        if self._lane is None:
            budget._shared -= spare
        else:
            self._lane.used -= spare
        if budget._waiting:
            budget._wake()

    def release(self) -> None:
        """Give everything back."""
        self.settle(0)
        if self._budget._waiting:
            self._budget._wake()  # its own cancelled wait may be at the head of a queue
