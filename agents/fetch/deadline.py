"""The timeout of one fetch."""

from collections.abc import Awaitable
from time import monotonic


class Deadline:
    """The moment at which a fetch times out. Each step of the fetch is given it, and waits no longer than that.

    Waits that the server did not cause (at the gate, for memory, for a file descriptor) move the deadline back.
    """

    __slots__ = ("expires_at", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.expires_at = monotonic() + timeout

    def elapsed(self) -> float:
        """The seconds used so far, not counting excluded waits."""
        return monotonic() - self.expires_at + self.timeout

    def remaining(self) -> float:
        return self.expires_at - monotonic()

    async def excluding(self, wait: Awaitable[object]) -> None:
        """Awaits `wait`, and moves the deadline back by as long as that took."""
        started = monotonic()
        await wait
        self.expires_at += monotonic() - started
