"""The limit on the bytes of all response bodies that are in memory at once.

As a body grows, it takes bytes from a shared pool. If all bodies waited there for more, they would deadlock. So a body
that finds the shared pool full reserves the most that it can ever need from the pool of its size class, and never waits
again. There are three classes (wholly received, small and large), each with its own queue, so that a slow server delays
only bodies of the same class.
"""

import asyncio
from collections import deque
from dataclasses import dataclass, field

BUDGET = 256 << 20
SMALL_BODY = 512 << 10


@dataclass(slots=True)
class _Waiter:
    """A body that is waiting for `size` bytes of the shared pool, or else for `max_size` bytes of its class's."""

    reservation: "BudgetReservation"
    size: int
    max_size: int
    granted: asyncio.Future[None]


@dataclass(slots=True)
class _SizeClass:
    """The pool and the queue of one class of bodies."""

    capacity: int
    shared_limit: int  # how full bodies of this class may make the shared pool
    used: int = 0
    queue: deque[_Waiter] = field(default_factory=deque)


class MemoryBudget:
    """A Fetcher's `size` bytes: half are shared, and half belong to the size classes.

    Bodies draw on it through a BudgetReservation. A body too big for its class's pool has that pool to itself.
    """

    def __init__(self, size: int = BUDGET) -> None:
        self._shared = 0
        self._arrived = _SizeClass(capacity=size // 8, shared_limit=size // 2)
        self._small = _SizeClass(capacity=size // 8, shared_limit=size // 2)
        self._large = _SizeClass(capacity=size // 4, shared_limit=size // 4)
        self._classes = (self._arrived, self._small, self._large)
        self._waiting = 0

    @property
    def used(self) -> int:
        """Bytes held or reserved."""
        return self._shared + sum(size_class.used for size_class in self._classes)

    def _class_for(self, size: int, arrived: bool) -> _SizeClass:
        if arrived:
            return self._arrived
        return self._small if size <= SMALL_BODY else self._large

    def _grant(self, reservation: "BudgetReservation", size_class: _SizeClass, size: int, max_size: int) -> bool:
        if self._shared + size - reservation._size <= size_class.shared_limit:
            self._shared += size - reservation._size
            reservation._size = size
        elif not size_class.used or size_class.used + max_size <= size_class.capacity:
            self._shared -= reservation._size
            size_class.used += max_size
            reservation._size = max_size
            reservation._class = size_class
        else:
            return False
        return True

    def _wake(self) -> None:
        # A body that moves to its class's pool frees shared bytes, which may let another class's queue advance.
        granted_any = True
        while granted_any:
            granted_any = False
            for size_class in self._classes:
                while size_class.queue:
                    waiter = size_class.queue[0]
                    if not waiter.granted.cancelled():
                        if not self._grant(waiter.reservation, size_class, waiter.size, waiter.max_size):
                            break
                        waiter.granted.set_result(None)
                        granted_any = True
                    size_class.queue.popleft()
                    self._waiting -= 1


class BudgetReservation:
    """One body's part of the MemoryBudget. A protocol's client makes it, and `Response.release` gives it back."""

    __slots__ = ("_budget", "_class", "_size")

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._class: _SizeClass | None = None  # set once the body has left the shared pool
        self._size = 0

    def try_reserve(self, size: int) -> bool:
        """Reserves the `size` bytes of a whole body, if that needs no wait. The reservation must be new."""
        budget = self._budget
        if budget._arrived.queue or budget._shared + size > budget._arrived.shared_limit:
            return False
        budget._shared += size
        self._size = size
        return True

    def grow(
        self, size: int, max_size: int, *, declared: int = 0, arrived: bool = False
    ) -> asyncio.Future[None] | None:
        """Grows to `size` bytes, for a body that will never need over `max_size`. Returns a future if it must wait.

        `declared` is the body's Content-Length. `arrived` says that all of the body has been received.
        """
        if self._class is not None or size <= self._size:
            return None
        budget = self._budget
        size_class = budget._class_for(max(size, declared), arrived)
        if not size_class.queue and budget._grant(self, size_class, size, max_size):
            if budget._waiting and self._class is not None:
                budget._wake()
            return None
        waiter = _Waiter(self, size, max_size, asyncio.get_running_loop().create_future())
        size_class.queue.append(waiter)
        budget._waiting += 1
        return waiter.granted

    def shrink(self, size: int) -> None:
        """Gives back all that is over `size`, once the body will grow no more."""
        spare = self._size - size
        if spare <= 0:
            return
        self._size = size
        budget = self._budget
        if self._class is None:
            budget._shared -= spare
        else:
            self._class.used -= spare
        if budget._waiting:
            budget._wake()

    def release(self) -> None:
        """Gives everything back. It may be called more than once."""
        self.shrink(0)
        if self._budget._waiting:
            self._budget._wake()  # this body's own cancelled wait may be at the head of a queue
