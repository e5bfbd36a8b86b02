"""The time that a fetch has used."""

from collections.abc import Awaitable
from time import monotonic


class Clock:
    """Runs down from `timeout`, except while the wait is of our own making."""

    __slots__ = ("_start", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._start = monotonic()

    def elapsed(self) -> float:
        return monotonic() - self._start

    def left(self) -> float:
        return self._start + self.timeout - monotonic()

    async def excluding(self, wait: Awaitable[None]) -> None:
        """Await with the clock stopped."""
        stopped = monotonic()
        await wait
        self._start += monotonic() - stopped
