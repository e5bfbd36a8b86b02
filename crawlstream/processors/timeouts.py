"""Calls a user's function, sync or async, under a time limit."""

import asyncio
import contextlib
import inspect
import signal
from collections.abc import Callable, Iterator
from typing import NoReturn


class CallTimeout(BaseException):
    """A call took too long. It is not an Exception, so that the function's own `except Exception` cannot hide it."""


async def call_within(seconds: float, function: Callable[..., object], *arguments: object) -> None:
    """Raises CallTimeout, whose traceback shows where the function was. Only the main thread may call this."""
    message = f"The call took longer than the processor's timeout of {seconds:g} s"
    with _alarm(seconds, message):
        result = function(*arguments)
    if not inspect.isawaitable(result):
        return
    timeout = asyncio.timeout(seconds)
    try:
        async with timeout:
            await result
    except TimeoutError as error:
        if timeout.expired():
            raise CallTimeout(message) from error.__cause__
        raise


@contextlib.contextmanager
def _alarm(seconds: float, message: str) -> Iterator[None]:
    """Only a signal can interrupt code that never returns to the event loop."""

    def interrupt(*_: object) -> NoReturn:
        raise CallTimeout(message)

    earlier_handler = signal.signal(signal.SIGALRM, interrupt)
    earlier_timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *earlier_timer)
        signal.signal(signal.SIGALRM, earlier_handler)
