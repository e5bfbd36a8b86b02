"""One fetch's turn at its domain: the last check before a request is written, on a connection that is open."""

import asyncio

from crawlstream.agents.fetch.gate import LONGEST_WAIT, AddressedGate, PostponedError
from crawlstream.agents.services import Services
from crawlstream.agents.shared.limits import Tickets
from crawlstream.agents.tables.hosts import Domain, Line, Origin, Stay
from crawlstream.agents.telemetry.request_log import LoggedRequest
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

__all__ = ["PostponedError", "Turn"]

_LONGEST_LEAD = 1.0


class Turn(AddressedGate):
    __slots__ = (
        *("_changed", "_delay", "_partition", "_services"),
        *("counted", "latency", "line", "logged", "probe", "renders", "started", "written"),
    )

    def __init__(
        self,
        partition: Partition,
        services: Services,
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
        self.renders = False
        self.written = self.latency = 0.0
        self.address = ""
        self.started = started
        self.logged: LoggedRequest | None = None
        self._partition = partition
        self._services = services
        self._changed = changed
        self._delay = 0.0

    async def find_address(self) -> None:
        """Before an origin's first connection, so that many new domains on one server do not all connect at once."""
        line, services = self.line, self._services
        if gap := line.job.terms(line.domain.name).ip_delay:
            address = line.origin.address = await services.fetcher.address_of(
                line.origin.name, line.job.options.timeout
            )
            tickets = line.tickets or Tickets()
            if address and services.limits.book(tickets, address, gap, now()):
                line.tickets = tickets
                raise PostponedError

    async def wait(self) -> None:
        line, limits = self.line, self._services.limits
        domain, origin, job = line.domain, line.origin, line.job
        connecting = now() - self.started
        if job.options.max_rate:
            await limits.job_turn(job.id.hex(), 1 / job.options.max_rate)
        gap, passed = job.terms(domain.name).ip_delay if self.address else 0.0, False
        while True:
            moment = now()
            due, delay = self._due(), self._delay
            if due - moment > LONGEST_WAIT or self._stopped():
                raise PostponedError
            if due > moment:
                await asyncio.sleep(due - moment + 0.001)
            elif not self._partition.leased(moment):
                await self._partition.next_commit()
            elif gap and not passed:
                origin.address = self.address
                passed = await limits.address_turn(self.address, gap, domain.name, delay, self._may_write)
                continue
            else:
                break
            passed = False
        self.written = moment
        domain.lead = min(connecting, delay / 2, _LONGEST_LEAD)
        domain.pace.wrote(moment, delay)
        origin.pace.wrote(moment, line.crawl_delay)
        self._changed.add(domain)
        if delay or line.crawl_delay:
            # The process may lose the CPU between this check and the write.
            asyncio.get_running_loop().call_soon(self._surely_sent)

    def sending(self) -> None:
        if self.logged:
            self.logged.sending(self.address)

    def stale(self) -> None:
        if self.logged:
            self.logged.ended(None, "stale_connection")

    def answered(self) -> None:
        line, moment = self.line, now()
        line.domain.alarm.proven, self.latency = True, moment - self.written
        if self._delay or line.crawl_delay:
            line.domain.pace.answered(moment, self.written, self._delay)
            line.origin.pace.answered(moment, self.written, line.crawl_delay)
            if line.crawl_delay:  # only the domain's time is stored
                line.domain.pace.not_before(min(moment, line.origin.pace.last))
            self._changed.add(line.domain)
        if line.queue.for_robots:  # it may bring a Crawl-delay
            self._surely_sent()

    def _due(self) -> float:
        line, domain = self.line, self.line.domain
        self._delay = domain.limits()[0]
        return max(
            domain.pace.next_write(self._delay), line.origin.pace.next_write(line.crawl_delay), domain.held_until
        )

    def _stopped(self) -> bool:
        return bool(self.line.job.halted or self._services.jobs.block_on(self.line.origin.name))

    def _may_write(self) -> bool:
        return self._due() <= now() and not self._stopped()

    def _surely_sent(self) -> None:
        line, moment = self.line, now()
        line.domain.pace.not_before(moment)
        line.origin.pace.not_before(moment)
        self._changed.add(line.domain)
