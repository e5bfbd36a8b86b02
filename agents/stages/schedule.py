"""Serves one partition's domains: each in its own time, and its lines in turn."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.ready_queue import Alarm
from crawlstream.agents.services import Services
from crawlstream.agents.shared.limits import Tickets
from crawlstream.agents.stages.complete import Entry
from crawlstream.agents.stages.fetch_policy import Screen, Verdict, expiry
from crawlstream.agents.stages.gate import Turn
from crawlstream.agents.stages.robots import Refusal
from crawlstream.agents.tables.counters import Account, Accounts
from crawlstream.agents.tables.frontier import Frontier, HostQueue
from crawlstream.agents.tables.hosts import Domain, Hosts, Line
from crawlstream.schemas.messages import PAGE
from crawlstream.streams.names import HOSTS
from crawlstream.streams.partition import Partition

_STEPS_PER_WAKE = 100


class Scheduler:
    """A line that must wait for something leaves its domain's list, and what it waits for puts it back."""

    visit: Callable[[Turn, Entry], Awaitable[None]]
    refuse: Callable[[Entry, Refusal], None]

    def __init__(
        self, partition: Partition, services: Services, frontier: Frontier, accounts: Accounts, screen: Screen
    ) -> None:
        self.hosts = Hosts(partition.tables[HOSTS], services.partitioner, partition.unsure_until, self._alarm_of)
        self._partition = partition
        self._dispatcher = services.dispatcher
        self._jobs = services.jobs.known
        self._services = services
        self._frontier = frontier
        self._accounts = accounts
        self._screen = screen
        self.lines: dict[HostQueue, Line] = {}
        self._turns: set[Turn] = set()
        self._lateness = services.telemetry.counts.lateness
        self._stalled: dict[Domain, float] = {}  # until the next commit, and since when
        self._without_permit: defaultdict[Account, dict[Line, None]] = defaultdict(dict)

    def waiting(self, queue: HostQueue) -> None:
        line = self.lines.get(queue)
        if line is None:
            job = self._jobs[queue.job]
            if self._services.only_job not in (None, job.name) and not job.ended:
                return
            line = self.lines[queue] = self.hosts.join(queue, self._accounts.of(job))
        self._list(line)

    def gone(self, queue: HostQueue) -> None:
        if line := self.lines.pop(queue, None):
            self.hosts.leave(line)

    def robots_changed(self, origin: str) -> None:
        for line in self.hosts.origins[origin].lines if origin in self.hosts.origins else ():
            line.memo.until, line.memo.owed = 0.0, True
            self._list(line)

    def permits_changed(self, account: Account) -> None:
        for line in self._without_permit.pop(account, {}):
            self._list(line)
        if account.spent:
            self.job_changed(account.job)

    def job_changed(self, job: Job) -> None:
        """Whatever its lines wait for, and however long, they are judged again."""
        for queue in self._frontier.queues_of(job.id):
            self.waiting(queue)
            if line := self.lines.get(queue):
                line.domain.rate()
                self._dispatcher.soon(line.domain.alarm)  # its limits bind the other jobs too
        for line in self.lines.values():
            if not line.listed and line.waits_for == "ip_delay":  # maybe behind this job's bookings
                self._list(line)

    def blocks_changed(self) -> None:
        for line in self.lines.values():
            self._list(line)

    def resumed(self) -> None:
        stalled, self._stalled = self._stalled, {}
        for domain, since in stalled.items():
            self._dispatcher.soon(domain.alarm, since)

    def busy(self) -> bool:
        return any(turn.written for turn in self._turns)

    def close(self) -> None:
        self._dispatcher.ended(len(self._turns))
        self._services.crowd.open -= sum(turn.renders for turn in self._turns)
        self._turns.clear()

    def _alarm_of(self, domain: Domain) -> Alarm:
        return Alarm(partial(self._wake, domain))

    def _list(self, line: Line, _: float = 0.0) -> None:
        if line.queue.waiting:
            # One that needs no turn must not wait behind a line that does.
            line.domain.rota.enlist(line, first=self._screen.doomed(line) is not None)
            self._dispatcher.soon(line.domain.alarm)

    def _unlist(self, line: Line, waits_for: str = "", until: float = math.inf) -> None:
        line.waits_for = waits_for
        line.domain.rota.delist(line)
        if until < math.inf:
            line.alarm = line.alarm or Alarm(partial(self._list, line))
            self._dispatcher.at(line.alarm, until)

    def _wake(self, domain: Domain, now: float) -> None:
        try:
            for _ in range(_STEPS_PER_WAKE):
                if self._partition.closed or not domain.rota.ready or not self._step(domain, now):
                    return
            self._dispatcher.soon(domain.alarm)
        except Exception as error:
            self._partition.fail(error)

    def _step(self, domain: Domain, now: float) -> bool:
        """Deals with one task or line. False when the domain can do no more for now."""
        delay, concurrency = domain.limits()
        if domain.open >= concurrency:
            return False
        if self._partition.full():
            self._stalled.setdefault(domain, domain.alarm.since)
            return False
        line = domain.rota.next_line()
        if not line.queue.waiting:
            self._unlist(line)
            return True
        key, task = self._frontier.peek(line.queue)
        job = line.job
        if aged := line.aging.choose(line.queue, key, now, keep_depth=job.options.max_depth is not None):
            key, task = aged
        verdict = self._screen.judge(line, task, now)
        if isinstance(verdict, Refusal):
            if aged:  # or it would search again at once, over the rows that it has just deleted
                line.aging.served(key, now, chosen=True)
            self.refuse(Entry(line.job, line.queue, key, task), verdict)
            return True
        expires = expiry(job, task) if job.options.expire_after and not job.halted else math.inf
        if self._parks(line, verdict, now, expires):
            return True

        start = max(domain.pace.next_start(delay), domain.held_until)
        if start - domain.lead > now:
            self._dispatcher.at(domain.alarm, min(start - domain.lead, expires))
            return False
        probe, renders = verdict is Verdict.AWAIT_BREAKER, False
        if job.styles and task.kind == PAGE and not probe:
            renders = self._services.rendering.wanted(job, task.url)
            if renders and (pause := self._services.crowd.pause(len(self.lines))):
                self._unlist(line, "browser", min(now + pause, expires))
                return True
        if self._parks_for_shared_limit(line, now, expires):
            return True
        counted = task.gives_page and not probe
        if counted and (share := line.account.share):
            self._accounts.ask(line.account)
            if not share.available:
                self._without_permit[line.account][line] = None
                self._unlist(line, "budget")
                return True
        if not self._partition.leased(now):
            self._stalled.setdefault(domain, domain.alarm.since)
        elif not self._dispatcher.has_room():
            self._dispatcher.soon(domain.alarm)
        else:
            self._lateness.observe(now - max(domain.alarm.since, start - domain.lead))
            line.aging.served(key, now, chosen=aged is not None)
            turn = Turn(self._partition, self._services, self.hosts.changed, line, now, probe=probe, counted=counted)
            turn.renders = renders
            self._start(turn, Entry(line.job, line.queue, key, task), max(now, start))
            return True
        return False

    def _parks(self, line: Line, verdict: Verdict, now: float, expires: float) -> bool:
        """Takes the line off the list if it cannot go now, whatever its domain's delay says."""
        origin, until = line.origin, math.inf
        if verdict is Verdict.AWAIT_OPEN_PAGES:
            line.stay.parked = (line.stay.parked or {}) | {line: None}
        elif verdict is Verdict.FETCH or (verdict is Verdict.AWAIT_BREAKER and not origin.probing):
            until = origin.pace.next_start(line.crawl_delay) if line.crawl_delay else 0.0
            if verdict is Verdict.AWAIT_BREAKER:
                until = max(until, origin.breaker.probe_at)
            if until <= now:
                return False
        self._unlist(line, verdict.value, min(until, expires))
        return True

    def _parks_for_shared_limit(self, line: Line, now: float, expires: float) -> bool:
        job, address = line.job, line.origin.address
        rules = []
        if address and (gap := job.terms(line.domain.name).ip_delay):
            rules.append(("ip_delay", address, gap))
        if job.options.max_rate:
            rules.append(("max_rate", job.id.hex(), 1 / job.options.max_rate))
        for name, key, gap in rules:
            line.tickets = line.tickets or Tickets()
            if until := self._services.limits.book(line.tickets, key, gap, now):
                self._unlist(line, name, min(until, expires))
                return True
        return False

    def _start(self, turn: Turn, entry: Entry, start: float) -> None:
        line = turn.line
        domain, origin = line.domain, line.origin
        line.queue.take(entry.key)  # a probe holds its task too, which keeps the line from being forgotten
        line.memo.owed, line.tickets = False, None
        domain.pace.plan(start)
        origin.pace.plan(start)
        domain.open += 1
        origin.open += 1
        line.stay.open += 1
        origin.probing |= turn.probe
        if turn.counted:
            line.stay.open_pages += 1
            if line.account.share:
                line.account.share.reserve(start)
        domain.rota.served(line)
        self._dispatcher.started()
        self._services.crowd.open += turn.renders
        self._turns.add(turn)
        self._partition.spawn(self._run(turn, entry))

    async def _run(self, turn: Turn, entry: Entry) -> None:
        line = turn.line
        domain, origin, stay = line.domain, line.origin, line.stay
        was_open = origin.breaker.open
        await self.visit(turn, entry)
        self._turns.remove(turn)
        self._dispatcher.ended()
        self._services.crowd.open -= turn.renders
        domain.open -= 1
        origin.open -= 1
        stay.open -= 1
        if turn.counted:
            stay.open_pages -= 1
            if share := line.account.share:
                share.release()
                if share.available and line.account in self._without_permit:
                    self.permits_changed(line.account)
            parked, stay.parked = stay.parked, None
            for other in parked or ():
                self._list(other)
        if turn.probe:
            origin.probing = False
        if was_open or turn.probe or origin.breaker.open:
            for other in origin.lines:
                self._list(other)
        if domain.rota.ready:
            self._dispatcher.soon(domain.alarm)
