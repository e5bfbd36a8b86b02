"""One fetch's turn at its domain: the last check before a request is written, on a connection that is open."""

import asyncio

from crawlstream.agents.schedule.hosts import Domain, Line, Origin, Stay
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

_LONGEST_WAIT = 5.0
_LONGEST_LEAD = 1.0


class PostponedError(Exception):
    """Its turn is too far off to keep a connection waiting."""


class Turn:
    __slots__ = ("_changed", "_delay", "_partition", "_started", "counted", "line", "probe", "written")

    def __init__(
        self,
        partition: Partition,
        changed: set[Domain | Origin | Stay],
        line: Line,
        started: float,
        *,
        probe: bool,
        counted: bool,
    ) -> None:
        self.line = line
        self.probe = probe
        self.counted = counted  # toward the page budgets
        self.written = 0.0
        self._partition = partition
        self._changed = changed
        self._started = started
        self._delay = 0.0

    async def wait(self) -> None:
        line = self.line
        domain, origin = line.domain, line.origin
        connecting = now() - self._started
        while True:
            moment = now()
            self._delay = delay = domain.limits()[0]
            due = max(domain.pace.next_write(delay), origin.pace.next_write(line.crawl_delay), domain.held_until)
            if due - moment > _LONGEST_WAIT:
                raise PostponedError
            if due > moment:
                await asyncio.sleep(due - moment + 0.001)
            elif self._partition.leased(moment):
                break
            else:
                await self._partition.next_commit()
        self.written = moment
        domain.lead = min(connecting, delay / 2, _LONGEST_LEAD)
        domain.pace.wrote(moment, delay)
        origin.pace.wrote(moment, line.crawl_delay)
        self._changed.add(domain)
        if delay or line.crawl_delay:
            # The process may lose the CPU between this check and the write.
            asyncio.get_running_loop().call_soon(self._surely_sent)

    def answered(self) -> None:
        line, moment = self.line, now()
        line.domain.alarm.proven = True
        if self._delay or line.crawl_delay:
            line.domain.pace.answered(moment, self.written, self._delay)
            line.origin.pace.answered(moment, self.written, line.crawl_delay)
            if line.crawl_delay:  # only the domain's time is stored
                line.domain.pace.not_before(min(moment, line.origin.pace.last))
            self._changed.add(line.domain)
        if line.queue.for_robots:  # it may bring a Crawl-delay
            self._surely_sent()

    def _surely_sent(self) -> None:
        line, moment = self.line, now()
        line.domain.pace.not_before(moment)
        line.origin.pace.not_before(moment)
        self._changed.add(line.domain)
