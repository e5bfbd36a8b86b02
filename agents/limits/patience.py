"""A timeout that blames the other side only for time in which we were listening."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

_TICK = 0.1
_LATE_TICK_COUNTS = 0.2  # not 0, so that a loop which is always behind still gives up


async def patiently(work: Awaitable[T], seconds: float) -> T:
    """Raises TimeoutError. While the event loop is behind, the answer may be there and unread."""
    loop, left = asyncio.get_running_loop(), seconds
    timer: asyncio.TimerHandle

    def tick(due: float) -> None:
        nonlocal left, timer
        left -= _TICK if loop.time() - due < _TICK / 2 else _TICK * _LATE_TICK_COUNTS
        if left > 0:
            timer = loop.call_later(_TICK, tick, loop.time() + _TICK)
        else:
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(_TICK, tick, loop.time() + _TICK)
        try:
            return await work
        finally:
            timer.cancel()
