"""Blocking work for coroutines. Each call has a thread of its own, so none waits for one that never ends."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from crawlstream.client.backend import ABANDONED
from crawlstream.client.feeds import Feed

T = TypeVar("T")


class Lane:
    """One thread. Leaving it never waits: the work stops at its next step, and then `clean_up` runs there."""

    def __init__(self, clean_up: Callable[[], None] | None = None) -> None:
        self._clean_up = clean_up
        self._thread = ThreadPoolExecutor(1, "crawlstream-client")
        self._left = threading.Event()
        self._context = contextvars.copy_context()
        self._context.run(ABANDONED.set, self._left)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        if self._clean_up:
            with contextlib.suppress(RuntimeError):  # Python is exiting
                self._thread.submit(self._clean_up)
        self._thread.shutdown(wait=False)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._context.run, work))


async def items_of(feed: Feed[T]) -> AsyncGenerator[T, None]:
    with Lane(feed.close) as lane:
        while (batch := await lane.run(feed.take)) is not None:
            for item in batch:
                yield item
