"""--ip-delay and --max-rate.

Each is kept twice. A line books a time before it connects, so that it holds no socket while it waits. The request then
passes the limit itself just before it is written: the worker's own first, then the one in Redis.
"""

import asyncio
import os
from functools import partial

from crawlstream.agents.limits import scripts
from crawlstream.agents.limits.redis import SharedRedis
from crawlstream.streams.clock import now

LONGEST_WAIT = 5.0
_LEAD = 0.05  # a booked line starts this much early, to connect
_TRANSIT_SECONDS = 0.01
_LEAST_PRUNED = 1000


class PostponedError(Exception):
    """Its turn is too far off to keep a connection waiting."""


class _Lane:
    __slots__ = ("booked", "domain", "gap", "last", "lock", "waiting")

    def __init__(self) -> None:
        self.booked = 0.0  # the next time that is free
        self.last = self.gap = 0.0
        self.domain = ""
        self.waiting = 0  # connections
        self.lock: asyncio.Lock | None = None


class Tickets:
    """The times that a line has booked for its next request."""

    __slots__ = ("epoch", "times")

    def __init__(self) -> None:
        self.epoch = 0
        self.times: dict[str, float] = {}


class Limits:
    """One serves a whole worker. A key is an address, or a job's id in hex."""

    def __init__(self, redis: SharedRedis) -> None:
        self._redis = redis
        self._lanes: dict[str, _Lane] = {}
        self._prune_at = _LEAST_PRUNED
        self._epoch = 0
        self._releases: set[asyncio.Task[object]] = set()

    def rebook(self) -> None:
        """Voids all bookings: some were made by other rules, or for lines that will not come."""
        self._epoch += 1
        for lane in self._lanes.values():
            lane.booked = 0.0

    def book(self, tickets: Tickets, key: str, gap: float, moment: float) -> float | None:
        """When to ask again, or None if the line may start."""
        if tickets.epoch != self._epoch:
            tickets.epoch, tickets.times = self._epoch, {}
        lane = self._lane(key, moment)
        time = tickets.times.get(key)
        if time is None:
            time = tickets.times[key] = max(moment, lane.booked, lane.last + gap)
            lane.booked = time + gap
        if time - _LEAD > moment:
            return time - _LEAD
        if lane.waiting >= 2 and lane.waiting * gap >= 1:  # other workers take their share too
            del tickets.times[key]
            return moment + max(gap, 2 * _LEAD)
        return None

    async def job_turn(self, key: str, gap: float) -> None:
        """Takes the job's next free time, and waits for it."""
        moment = now()
        lane = self._lane(key, moment)
        due = max(moment, lane.last + gap)
        self._refuse_if_far(lane, due)
        lane.last = due
        lane.waiting += 1
        try:
            if self._redis.up:
                wait = await self._redis.call(partial(scripts.reserve, self._name(key), gap, LONGEST_WAIT))
                due = max(due, moment + (wait or 0.0))
                self._refuse_if_far(lane, due)
            if due > (moment := now()):
                await asyncio.sleep(due - moment)
        finally:
            lane.waiting -= 1

    async def address_turn(self, address: str, gap: float, domain: str, domain_delay: float) -> None:
        """Returns when a request may be written. That must follow with no other await."""
        lane = self._lane(address, moment := now())
        # The domain's own pace, which knows more of the server, has seen to the gap after its last request.
        own = domain if domain_delay >= max(gap, lane.gap) else None
        token = None
        if self._redis.up or lane.waiting or self._free_at(lane, gap, own) > moment:
            lane.waiting += 1
            lane.lock = lane.lock or asyncio.Lock()
            try:
                async with lane.lock:
                    token = await self._wait_for_address(lane, address, gap, own)
            finally:
                lane.waiting -= 1
        lane.last, lane.gap, lane.domain = now(), gap, domain
        asyncio.get_running_loop().call_soon(self._surely_sent, lane, address, token)

    async def _wait_for_address(self, lane: _Lane, address: str, gap: float, own: str | None) -> bytes | None:
        while (due := self._free_at(lane, gap, own)) > (moment := now()):
            self._refuse_if_far(lane, due)
            await asyncio.sleep(due - moment + 0.001)
        token, started = os.urandom(8), now()
        while wait := await self._redis.call(partial(scripts.seize, self._name(address), token, gap)):
            self._refuse_if_far(lane, now() + wait, started)
            await asyncio.sleep(min(wait, gap))
        return None if wait is None else token

    def _surely_sent(self, lane: _Lane, address: str, token: bytes | None) -> None:
        lane.last = now()
        if token:
            work = partial(scripts.release, self._name(address), token, lane.gap + min(lane.gap, _TRANSIT_SECONDS))
            self._releases.add(task := asyncio.create_task(self._redis.call(work)))
            task.add_done_callback(self._releases.discard)

    @staticmethod
    def _free_at(lane: _Lane, gap: float, own: str | None) -> float:
        return 0.0 if lane.domain == own else lane.last + max(gap, lane.gap) + min(gap, _TRANSIT_SECONDS)

    @staticmethod
    def _refuse_if_far(lane: _Lane, due: float, since: float | None = None) -> None:
        if due - (since or now()) > LONGEST_WAIT:
            lane.booked = max(lane.booked, due)
            raise PostponedError

    def _name(self, key: str) -> str:
        return f"{self._redis.prefix}:limit:{key}"

    def _lane(self, key: str, moment: float) -> _Lane:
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
        return lane
