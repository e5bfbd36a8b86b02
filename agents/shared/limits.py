"""--ip-delay and --max-rate.

Each is kept twice. A line books a time before it connects, so that it holds no socket while it waits. The request then
passes the limit itself just before it is written: the worker's own first, then the one in Redis.
"""

import asyncio
import itertools
import os
from collections.abc import Callable

from crawlstream.agents.fetch.gate import LONGEST_WAIT, PostponedError
from crawlstream.agents.limits.scripts import HELD_SECONDS, TRANSIT_SECONDS
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.shared.redis_limits import SharedLimits
from crawlstream.streams.clock import now

__all__ = ["Limits", "Tickets"]

_LEAD = 0.05  # a booked line starts this much early, to connect
_BACKLOG_SECONDS = 0.25  # the turns for which connections may wait
_LEAST_PRUNED = 1000


class _Lane:
    __slots__ = ("booked", "domain", "gap", "last", "lock", "waiting")

    def __init__(self) -> None:
        self.booked = 0.0  # the next time that is free
        self.last = self.gap = 0.0
        self.domain: str | None = None
        self.waiting = 0  # connections
        self.lock: asyncio.Lock | None = None

    def free_at(self, gap: float, own: str) -> float:
        return 0.0 if self.domain == own else self.last + gap + min(gap, TRANSIT_SECONDS)

    def refuse_if_far(self, due: float, since: float) -> None:
        if due - since > LONGEST_WAIT:
            self.booked = max(self.booked, due)
            raise PostponedError


class Tickets:
    """The times that a line has booked for its next request."""

    __slots__ = ("epoch", "times")

    def __init__(self) -> None:
        self.epoch = 0
        self.times: dict[str, float] = {}


class Limits:
    """One serves a whole worker. A key is an address, or a job's id in hex."""

    def __init__(self, redis: RedisLink) -> None:
        self._redis = redis
        self._shared = SharedLimits(redis)
        self._lanes: dict[str, _Lane] = {}
        self._prune_at = _LEAST_PRUNED
        self._epoch = 0
        self._tokens = map(hex, itertools.count(int.from_bytes(os.urandom(8))))

    def rebook(self) -> None:
        """Voids all bookings: some were made by other rules, or for lines that will not come."""
        self._epoch += 1
        for lane in self._lanes.values():
            lane.booked = 0.0

    def book(self, tickets: Tickets, key: str, gap: float, moment: float) -> float | None:
        """When to ask again, or None if the line may start."""
        if tickets.epoch != self._epoch:
            tickets.epoch, tickets.times = self._epoch, {}
        lane = self._lane(key, gap, moment)
        time = tickets.times.get(key)
        if time is None:
            time = tickets.times[key] = max(moment, lane.booked, lane.last + gap)
            lane.booked = time + gap
        if time - _LEAD > moment:
            return time - _LEAD
        if lane.waiting >= 2 and lane.waiting * gap >= _BACKLOG_SECONDS:  # other workers take their share too
            del tickets.times[key]
            return moment + max(min(gap, 1.0), 2 * _LEAD)
        return None

    async def job_turn(self, key: str, gap: float) -> None:
        """Takes the job's next free time, and waits for it."""
        lane = self._lane(key, gap, moment := now())
        due = max(moment, lane.last + gap)
        lane.refuse_if_far(due, moment)
        lane.last = due
        lane.waiting += 1
        try:
            if self._redis.up and (wait := await self._shared.reserve(key, gap)):
                due = max(due, (moment := now()) + wait)
                lane.refuse_if_far(due, moment)
            if due > (moment := now()):
                await asyncio.sleep(due - moment)
        finally:
            lane.waiting -= 1

    async def address_turn(
        self, address: str, gap: float, domain: str, domain_delay: float, wanted: Callable[[], bool]
    ) -> bool:
        """Whether a request may be written, which must follow with no other await. It spends no turn unless wanted."""
        lane = self._lane(address, gap, moment := now())
        # The domain's own pace, which knows more of the server, has seen to the gap after its last request.
        own = domain if domain_delay >= gap else ""
        token = None
        if self._redis.up or lane.waiting or lane.free_at(gap, own) > moment:
            lane.waiting += 1
            lane.lock = lane.lock or asyncio.Lock()
            try:
                async with lane.lock:
                    while (ready := wanted()) and (due := lane.free_at(gap, own)) > (moment := now()):
                        lane.refuse_if_far(due, moment)
                        await asyncio.sleep(due - moment + 0.001)
                    if not ready:
                        return False
                    token = await self._seize(lane, address, gap, own)
            finally:
                lane.waiting -= 1
        lane.last, lane.domain = now(), domain
        asyncio.get_running_loop().call_soon(self._surely_sent, lane, address, gap, token, domain)
        return True

    async def _seize(self, lane: _Lane, address: str, gap: float, own: str) -> str | None:
        """Its token, or None without Redis."""
        token, started = next(self._tokens), now()
        while self._redis.up:
            asked = now()
            wait = await self._shared.seize(address, gap, token, own, asked - started)
            if wait is None:
                break
            if not wait and now() - asked < HELD_SECONDS:  # or this process stood still, and the hold has lapsed
                return token
            lane.refuse_if_far(now() + wait, started)
            await asyncio.sleep(wait + 0.001)
        return None

    def _surely_sent(self, lane: _Lane, address: str, gap: float, token: str | None, domain: str) -> None:
        lane.last = now()
        if token:
            self._shared.release(address, gap, token, domain)

    def _lane(self, key: str, gap: float, moment: float) -> _Lane:
        lane = self._lanes.get(key)
        if lane is None:
            if len(self._lanes) >= self._prune_at:
                self._lanes = {
                    name: old
                    for name, old in self._lanes.items()
                    if old.waiting or max(old.booked, old.last + old.gap) > moment - LONGEST_WAIT
                }
                self._prune_at = max(_LEAST_PRUNED, 2 * len(self._lanes))
            lane = self._lanes[key] = _Lane()
        lane.gap = gap
        return lane
