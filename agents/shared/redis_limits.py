"""Takes the limits' steps to Redis. One call is under way at a time, with all that gathered during the one before."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

import orjson

from crawlstream.agents.limits.scripts import STEPS
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.streams.clock import now

if TYPE_CHECKING:
    from redis.asyncio import Redis

_Step = tuple[str | float, ...]
_LONGEST_RELEASE = 0.02  # it waits so long for a call to ride with


class SharedLimits:
    """Each answer is a wait in seconds, or None without Redis."""

    def __init__(self, redis: RedisLink) -> None:
        self._redis = redis
        self._asked: list[tuple[str, _Step, asyncio.Future[float | None]]] = []
        self._written: list[tuple[str, _Step, float]] = []
        self._sender: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def seize(self, address: str, gap: float, token: str, own: str, waited: float) -> asyncio.Future[float | None]:
        """No gap is kept after a request of the domain `own`."""
        return self._ask(address, ("seize", gap, token, own, waited))

    def release(self, address: str, gap: float, token: str, domain: str) -> None:
        """The request has just been written."""
        self._written.append((address, ("release", gap, token, domain), now()))
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(min(gap / 2, _LONGEST_RELEASE), self._send_soon)

    def reserve(self, job: str, gap: float) -> asyncio.Future[float | None]:
        return self._ask(job, ("reserve", gap))

    def _ask(self, key: str, step: _Step) -> asyncio.Future[float | None]:
        answer: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        self._asked.append((key, step, answer))
        self._send_soon()
        return answer

    def _send_soon(self) -> None:
        if self._sender is None:
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        while self._asked or self._written:
            asked, written, self._asked, self._written = self._asked, self._written, [], []
            if self._timer:
                self._timer.cancel()
                self._timer = None
            moment = now()
            steps: list[tuple[str, _Step]] = [(key, (*step, moment - at)) for key, step, at in written]
            steps += [(key, step) for key, step, _ in asked]
            waits = await self._redis.call_at_once(partial(self._run, steps))
            for number, (_, _, answer) in enumerate(asked, len(written)):
                if not answer.done():
                    answer.set_result(waits[number] / 1e6 if waits else None)
        self._sender = None

    async def _run(self, steps: list[tuple[str, _Step]], client: "Redis") -> list[int]:
        keys = [f"{self._redis.prefix}:limit:{key}" for key, _ in steps]
        arguments = orjson.dumps([step for _, step in steps])
        waits: list[int] = await client.eval(STEPS, len(keys), *keys, arguments)
        return waits
