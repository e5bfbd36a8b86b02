"""Work that may never end, cut into short steps, so that a thread can stop between any two."""

import threading
from collections.abc import Callable, Generator
from typing import Generic, TypeVar

from crawlstream.client.backend import Backend
from crawlstream.client.errors import own_errors

T = TypeVar("T")
Steps = Generator[list[T], None, None]

_STEP_SECONDS = 1.0


class Feed(Generic[T]):
    """Making one starts nothing. It ends with its client."""

    def __init__(self, backend: Backend, steps: Steps[T]) -> None:
        self._check: Callable[[], None] = backend.check
        self._steps = steps
        self._lock = threading.Lock()
        backend.close_later(self)

    def take(self) -> list[T] | None:
        """What the next step brings, which may be nothing. None at the end."""
        with self._lock, own_errors():
            self._check()  # or a closed client would pass for a finished job
            return next(self._steps, None)

    def close(self) -> None:
        # A step that outlasts this is stuck on Kafka, or is our own, under a signal handler. Its caller closes then.
        if self._lock.acquire(timeout=_STEP_SECONDS):
            try:
                self._steps.close()
            finally:
                self._lock.release()

    def items(self) -> Generator[T, None, None]:
        try:
            while (batch := self.take()) is not None:
                yield from batch
        finally:
            self.close()
