"""The worker's link to Redis, behind a breaker. Nothing waits long for it, and nothing is lost without it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from crawlstream.agents.fetch.breaker import Breaker
from crawlstream.streams.clock import now

if TYPE_CHECKING:
    from redis.asyncio import Redis

log = logging.getLogger(__name__)

T = TypeVar("T")

ALONE = "each worker keeps --ip-delay and --max-rate by itself, and finds duplicates only within a domain"
_CALL_SECONDS = 1.0
_CONNECTIONS = 32
_LONGEST_PAUSE = 5.0


class SharedRedis:
    def __init__(self, url: str | None, prefix: str) -> None:
        self.prefix = prefix
        self.configured = url is not None
        self._breaker = Breaker()
        self._client = _connect(url) if url else None
        self._watcher: asyncio.Task[None] | None = None

    @property
    def up(self) -> bool:
        return self._client is not None and not self._breaker.open

    async def check(self) -> None:
        """Says at the start how things stand."""
        if not self.configured:
            log.info("There is no --redis-url, so %s", ALONE)
        elif error := await self._ping():
            self._lost(error)

    async def call(self, work: "Callable[[Redis], Awaitable[T]]") -> T | None:
        """None if Redis is not there or did not answer in time."""
        if self._client is None or self._breaker.open:
            return None
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                result = await work(self._client)
        except Exception as error:  # whatever it is, the crawl goes on without
            self._breaker.report(now(), up=False)
            if self._breaker.open:
                self._lost(error)
            return None
        if not self._breaker.open:
            self._breaker.report(now(), up=True)
        return result

    def _lost(self, error: Exception) -> None:
        self._breaker.trip(now())
        if self._watcher is None:
            log.warning("Redis does not answer (%s). Until it does, %s", str(error) or type(error).__name__, ALONE)
            self._watcher = asyncio.create_task(self._await_return())

    async def _await_return(self) -> None:
        while self._breaker.open:
            await asyncio.sleep(min(_LONGEST_PAUSE, self._breaker.pause))
            up = await self._ping() is None
            self._breaker.report(now(), up=up, probe=True)
        self._watcher = None
        log.info("Redis answers again")

    async def _ping(self) -> Exception | None:
        """A write, since a server that is full or read-only still answers PING."""
        assert self._client is not None
        try:
            async with asyncio.timeout(3 * _CALL_SECONDS):
                await self._client.set(f"{self.prefix}:probe", 1, px=1000)
        except Exception as error:
            return error
        return None


def _connect(url: str) -> "Redis":
    from redis.asyncio import BlockingConnectionPool, Redis  # slow to import, and most crawls have none

    return Redis(connection_pool=BlockingConnectionPool.from_url(url, max_connections=_CONNECTIONS))
