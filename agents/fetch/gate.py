"""The interface through which a transport waits before it writes a request. The stage RequestGate implements it.

The fetcher connects first and waits at the gate afterwards, so that connection time cannot shorten a politeness delay.
"""

from typing import Protocol

LONGEST_WAIT = 5.0  # seconds for which a gate may keep an open connection waiting


class PostponedError(Exception):
    """Raised by a gate when the request's time is over LONGEST_WAIT away. The caller queues the request again."""


class Gate(Protocol):
    """Decides when a request may be written. The caller of `Fetcher.fetch` supplies it, and the transport calls it."""

    async def wait(self) -> None:
        """Awaited on an open connection before every write. The write follows with no other await."""

    def answered(self) -> None:
        """Called at the first byte of the response."""


class OpenGate:
    """A gate that never holds a request back."""

    async def wait(self) -> None:
        pass

    def answered(self) -> None:
        pass


class AddressedGate:
    """A base class for a gate that limits by IP address. The transport sets `address` before each `wait`."""

    __slots__ = ("address",)
    address: str

    def sending(self) -> None:
        """Called just before the write. It is not called if the connection closed during `wait`."""

    def stale(self) -> None:
        """Called when the request went to a kept connection that the server had given up, and will be sent again."""
