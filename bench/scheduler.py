"""The timers alone: the dispatcher, its ready queue and each host's rate limiter, with no frontier and no request."""

import asyncio
import gc
import heapq
import itertools
import math
from statistics import median, quantiles

import uvloop

from crawlstream.agents.policies.rate_limit import RateLimiter
from crawlstream.agents.policies.ready_queue import ReadyQueue, Timer
from crawlstream.agents.stages.dispatch import Dispatcher
from crawlstream.streams.clock import now

HOSTS, EACH = 100_000, 10


def scheduler(bench):
    """A million delayed URLs on 100,000 hosts, falling due at a steady rate."""
    for name, timers in ("wheel", ReadyQueue), ("heap", _Heap):
        for offered in 140_000, 1_000_000:
            runs = [uvloop.run(_dispatch(timers(), offered)) for _ in range(bench.runs)]
            rate, late = map(median, zip(*runs, strict=True))
            print(f"  {name}, {offered:,} due a second: {rate:,.0f} dispatched, 99% within {late * 1000:.0f} ms")


class _Heap(ReadyQueue):
    """The alternative: one heap entry for each timer."""

    def __init__(self):
        super().__init__()
        self.timers, self.order = [], itertools.count()

    def add_at(self, timer, due):
        heapq.heappush(self.timers, (due, next(self.order), timer))

    def next_time(self):
        return min(super().next_time(), self.timers[0][0] if self.timers else math.inf)

    def pop(self, now):
        while self.timers and self.timers[0][0] <= now:
            self.add_ready(heapq.heappop(self.timers)[2])
        return ReadyQueue.pop(self, now)


async def _dispatch(timers, offered):
    dispatcher, done, lateness = Dispatcher(4096), asyncio.Event(), []
    dispatcher._queue = timers
    delay, start = HOSTS / offered, now() + 2

    class Host:
        def __init__(self, first):
            self.limiter, self.left, self.timer = RateLimiter(first - delay), EACH, Timer(self.serve)
            dispatcher.call_at(self.timer, first)

        def serve(self, moment):
            lateness.append(moment - self.limiter.next_start(delay))
            self.limiter.reserve(moment)
            self.left -= 1
            if self.left:
                dispatcher.call_at(self.timer, moment + delay)
            elif len(lateness) == HOSTS * EACH:
                done.set()

    for number in range(HOSTS):
        Host(start + number / offered)
    gc.collect()
    gc.set_threshold(50_000, 20, 20)  # as in a worker
    await asyncio.sleep(0)  # libuv would count its first wait from before this set-up
    await done.wait()
    return HOSTS * EACH / (now() - start), quantiles(lateness, n=100)[-1]
