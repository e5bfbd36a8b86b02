"""Serves one partition's domains: each in its own time, and its lines in turn."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

from crawlstream.agents.admit.settle import Entry
from crawlstream.agents.frontier.frontier import Frontier, HostQueue
from crawlstream.agents.jobs.accounts import Account, Accounts
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.robots.lookup import Refusal
from crawlstream.agents.schedule.hosts import Domain, Hosts, Line
from crawlstream.agents.schedule.ready import Alarm
from crawlstream.agents.schedule.screen import Screen, Verdict
from crawlstream.agents.schedule.turn import Turn
from crawlstream.agents.services import Services
from crawlstream.streams.names import HOSTS
from crawlstream.streams.partition import Partition

_STEPS_PER_WAKE = 100
_LINES_COMPARED = 8


class Scheduler:
    """A line that must wait for something leaves its domain's list, and what it waits for puts it back."""

    visit: Callable[[Turn, Entry], Awaitable[None]]
    refuse: Callable[[Entry, Refusal], None]

    def __init__(
        self, partition: Partition, services: Services, frontier: Frontier, accounts: Accounts, screen: Screen
    ) -> None:
        self.hosts = Hosts(partition.tables[HOSTS], services.placement, partition.unsure_until, self._alarm_of)
        self._partition = partition
        self._dispatcher = services.dispatcher
        self._jobs = services.jobs.known
        self._only_job = services.only_job
        self._frontier = frontier
        self._accounts = accounts
        self._screen = screen
        self._lines: dict[HostQueue, Line] = {}
        self._turns: set[Turn] = set()
        self._stalled: dict[Domain, None] = {}  # until the next commit
        self._without_permit: defaultdict[Account, dict[Line, None]] = defaultdict(dict)

    def waiting(self, queue: HostQueue) -> None:
        line = self._lines.get(queue)
        if line is None:
            job = self._jobs[queue.job]
            if self._only_job not in (None, job.name):
                return
            line = self._lines[queue] = self.hosts.join(queue, self._accounts.of(job))
        self._list(line)

    def gone(self, queue: HostQueue) -> None:
        if line := self._lines.pop(queue, None):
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
        for line in self._lines.values():
            if line.job is job:
                self._list(line)

    def resumed(self) -> None:
        stalled, self._stalled = self._stalled, {}
        for domain in stalled:
            self._dispatcher.soon(domain.alarm)

    def busy(self) -> bool:
        return any(turn.written for turn in self._turns)

    def close(self) -> None:
        self._dispatcher.ended(len(self._turns))
        self._turns.clear()

    def _alarm_of(self, domain: Domain) -> Alarm:
        return Alarm(partial(self._wake, domain))

    def _list(self, line: Line, _: float = 0.0) -> None:
        if line.queue.waiting:
            if not line.listed:
                line.listed = True
                line.domain.lines.append(line)
            if line.account.spent:  # it needs no turn, so it must not wait behind a line that does
                line.domain.lines.remove(line)
                line.domain.lines.appendleft(line)
            self._dispatcher.soon(line.domain.alarm)

    def _unlist(self, line: Line, until: float | None = None) -> None:
        line.listed = False
        line.domain.lines.remove(line)
        if until is not None:
            line.alarm = line.alarm or Alarm(partial(self._list, line))
            self._dispatcher.at(line.alarm, until)

    def _wake(self, domain: Domain, now: float) -> None:
        try:
            for _ in range(_STEPS_PER_WAKE):
                if self._partition.closed or not domain.lines or not self._step(domain, now):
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
            self._stalled[domain] = None
            return False
        line = domain.lines[0]
        if line.origin.open and len(domain.lines) > 1:  # or an origin that hangs would come to hold every request
            line = min(islice(domain.lines, _LINES_COMPARED), key=lambda other: other.origin.open)
        if not line.queue.waiting:
            self._unlist(line)
            return True
        key, task = self._frontier.peek(line.queue)
        verdict = self._screen.judge(line, task, now)
        if isinstance(verdict, Refusal):
            self.refuse(Entry(line.job, line.queue, key, task), verdict)
            return True
        if self._parks(line, verdict, now):
            return True

        start = max(domain.pace.next_start(delay), domain.held_until)
        if start - domain.lead > now:
            self._dispatcher.at(domain.alarm, start - domain.lead)
            return False
        probe = verdict is Verdict.AWAIT_BREAKER
        counted = task.gives_page and not probe
        if counted and (share := line.account.share):
            self._accounts.ask(line.account)
            if not share.available:
                self._without_permit[line.account][line] = None
                self._unlist(line)
                return True
        if not self._partition.leased(now):
            self._stalled[domain] = None
        elif not self._dispatcher.has_room():
            self._dispatcher.soon(domain.alarm)
        else:
            turn = Turn(self._partition, self.hosts.changed, line, now, probe=probe, counted=counted)
            self._start(turn, Entry(line.job, line.queue, key, task), max(now, start))
            return True
        return False

    def _parks(self, line: Line, verdict: Verdict, now: float) -> bool:
        """Takes the line off the list if it cannot go now, whatever its domain's delay says."""
        origin, until = line.origin, None
        if verdict is Verdict.AWAIT_OPEN_PAGES:
            line.stay.parked = (line.stay.parked or {}) | {line: None}
        elif verdict is Verdict.FETCH or (verdict is Verdict.AWAIT_BREAKER and not origin.probing):
            until = origin.pace.next_start(line.crawl_delay) if line.crawl_delay else 0.0
            if verdict is Verdict.AWAIT_BREAKER:
                until = max(until, origin.breaker.probe_at)
            if until <= now:
                return False
        self._unlist(line, until)
        return True

    def _start(self, turn: Turn, entry: Entry, start: float) -> None:
        line = turn.line
        domain, origin = line.domain, line.origin
        line.queue.take(entry.key)  # a probe holds its task too, which keeps the line from being forgotten
        line.memo.owed = False
        domain.pace.plan(start)
        origin.pace.plan(start)
        domain.open += 1
        origin.open += 1
        origin.probing |= turn.probe
        if turn.counted:
            line.stay.open_pages += 1
            if line.account.share:
                line.account.share.reserve(start)
        if len(domain.lines) > 1:
            domain.lines.remove(line)
            domain.lines.append(line)
        self._dispatcher.started()
        self._turns.add(turn)
        self._partition.spawn(self._run(turn, entry))

    async def _run(self, turn: Turn, entry: Entry) -> None:
        line = turn.line
        domain, origin, stay = line.domain, line.origin, line.stay
        was_open = origin.breaker.open
        await self.visit(turn, entry)
        self._turns.remove(turn)
        self._dispatcher.ended()
        domain.open -= 1
        origin.open -= 1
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
        if domain.lines:
            self._dispatcher.soon(domain.alarm)
