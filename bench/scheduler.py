"""The timers alone: the dispatcher, its ready queue and each host's pace, with no frontier and no request."""

import asyncio
import gc
from statistics import quantiles

import uvloop

from crawlstream.agents.schedule.dispatcher import Dispatcher
from crawlstream.agents.schedule.pace import Pace
from crawlstream.agents.schedule.ready import Alarm
from crawlstream.streams.clock import now

HOSTS, EACH = 100_000, 10


def scheduler(bench):
    """A million delayed URLs on 100,000 hosts, falling due at a steady rate."""
    for offered in 135_000, 1_000_000:
        rate, late = uvloop.run(_dispatch(offered))
        print(f"  {offered:,} due a second: {rate:,.0f} dispatched a second, 99% within {late * 1000:.0f} ms")


async def _dispatch(offered):
    dispatcher, done, lateness = Dispatcher(4096), asyncio.Event(), []
    delay, start = HOSTS / offered, now() + 2

    class Host:
        def __init__(self, first):
            self.pace, self.left, self.alarm = Pace(first - delay), EACH, Alarm(self.serve)
            dispatcher.at(self.alarm, first)

        def serve(self, moment):
            lateness.append(moment - self.pace.next_start(delay))
            self.pace.plan(moment)
            self.left -= 1
            if self.left:
                dispatcher.at(self.alarm, moment + delay)
            elif len(lateness) == HOSTS * EACH:
                done.set()

    for number in range(HOSTS):
        Host(start + number / offered)
    gc.collect()
    gc.set_threshold(50_000, 20, 20)  # as in a worker
    await done.wait()
    return HOSTS * EACH / (now() - start), quantiles(lateness, n=100)[-1]
