"""The time that a fetch has used."""

from collections.abc import Awaitable
from time import monotonic


class Clock:
    """Runs down from `timeout`, except while the wait is of our own making."""

    __slots__ = ("deadline", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.deadline = monotonic() + timeout

    def elapsed(self) -> float:
        return monotonic() - self.deadline + self.timeout

    def left(self) -> float:
        return self.deadline - monotonic()

    async def excluding(self, wait: Awaitable[None]) -> None:
        """Await with the clock stopped."""
        stopped = monotonic()
        await wait
        self.deadline += monotonic() - stopped
