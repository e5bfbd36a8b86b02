"""How much of a worker's backlog it is free to fetch. More workers help with that part only."""

import asyncio
import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from crawlstream.agents.tables.hosts import Line, Origin

_HORIZON_SECONDS = 60.0
_ORIGINS_PER_STEP = 500


class Backlog(NamedTuple):
    fetchable: int
    open_breakers: int


class Survey:
    """One pass over all of a worker's partitions, since they share the limits of addresses and jobs."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._turns_left: dict[Hashable, float] = {}  # by what sets the limit

    async def of(self, origins: Iterable[Origin]) -> Backlog:
        fetchable = open_breakers = 0
        for count, origin in enumerate(list(origins), 1):
            if origin.breaker.open:
                open_breakers += 1
            else:
                for line in origin.lines:
                    fetchable += self._take(line)
            if not count % _ORIGINS_PER_STEP:
                await asyncio.sleep(0)
        return Backlog(fetchable, open_breakers)

    def _take(self, line: Line) -> int:
        job, domain, origin, left = line.job, line.domain, line.origin, self._turns_left
        if not line.queue.waiting or line.queue.for_robots or job.halted or line.account.spent:
            return 0
        if not line.listed and self._parked(line):
            return 0
        delay, concurrency = domain.limits()
        start = max(domain.pace.next_start(delay), domain.held_until)
        limits: list[tuple[Hashable, float, float]] = [(domain, start, max(delay, domain.strain.latency / concurrency))]
        if line.crawl_delay:
            limits.append((origin, origin.pace.next_start(line.crawl_delay), line.crawl_delay))
        if origin.address and (gap := job.terms(domain.name).ip_delay):
            limits.append((origin.address, 0.0, gap))
        if job.options.max_rate:
            limits.append((job, 0.0, 1 / job.options.max_rate))
        taken: float = line.queue.waiting
        for key, start, gap in limits:
            if key not in left:
                left[key] = self._turns(start, gap)
            taken = min(taken, left[key])
        for key, _, _ in limits:
            left[key] -= taken
        return int(taken)

    def _parked(self, line: Line) -> bool:
        """Whether it waits for something other than this worker's next minute."""
        if line.waits_for == "robots":  # which after a redirect is another origin's to fetch
            return not any(other.queue.for_robots for other in line.origin.lines)
        booked = line.alarm is not None and line.alarm.set_beyond(self._now + _HORIZON_SECONDS)
        return booked or line.waits_for == "budget"

    def _turns(self, start: float, gap: float) -> float:
        seconds = _HORIZON_SECONDS - max(0.0, start - self._now)
        if seconds <= 0:
            return 0
        return math.ceil(seconds / gap) if gap > 1e-9 else math.inf
