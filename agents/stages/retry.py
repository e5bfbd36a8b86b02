"""Keeps what the outcome of a request says about its host, and decides whether to try again."""

import re
from collections.abc import Callable
from typing import NamedTuple

from crawlstream.agents.policies.breaker import DOWN_STATUSES
from crawlstream.agents.policies.outage import Outage
from crawlstream.agents.policies.retry import RETRY_STATUSES, back_off, retry_after
from crawlstream.agents.schedule.stranded import Stranded
from crawlstream.agents.stages.gate import Turn
from crawlstream.agents.tables.hosts import Hosts
from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import Task
from crawlstream.streams.clock import now

# These speak of this machine even for a host that has never answered. Having no route for IPv6 is ordinary.
_OUR_FAULT = re.compile(r"network is (unreachable|down) [^:]*$|the name server cannot be reached")


class Again(NamedTuple):
    pause: float
    free: bool = False  # the URL was not at fault, so it spends no try


class Observer:
    def __init__(self, hosts: Hosts, outage: Outage, on_change: Callable[[], None]) -> None:
        self._changed = hosts.changed
        self._outage = outage
        self._on_change = on_change
        self._stranded = Stranded()

    def note(self, turn: Turn, task: Task, fetched: Response | None, error: FetchError | None) -> Again | None:
        """None unless another try could help."""
        line, moment = turn.line, now()
        domain = line.domain
        if error and error.reason in LOCAL_REASONS and not fetched:
            return self._ours(turn, task, error, moment)
        if self._stranded.waits:
            self._stranded.got_through((line.job.id, domain.name))
        if fetched:
            again, down = self._answered(turn, task, fetched, error, moment)
        else:
            assert error is not None
            again, down = self._unanswered(turn, task, error, moment)
        domain.rate()
        self._changed.add(domain)

        breaker, excused = line.origin.breaker, False
        if down and not fetched and (pause := self._outage.pause(line.job.options.patience, moment)):
            again, excused = Again(pause, free=True), True
        # Retries do not count against the host: a few broken pages would then stop all the others.
        first = not line.queue.for_robots and (not task.attempts or (again is not None and again.free))
        counts = turn.probe or first if down else bool(fetched)
        changed = counts and breaker.report(moment, up=not down, probe=turn.probe, excused=excused)
        # A queue too short to open the breaker would spend its last try in the same blip.
        last_but_one = breaker.failures and task.attempts + 1 == line.job.options.retries and not line.queue.waiting
        if down and (excused or last_but_one) and not line.queue.for_robots:
            breaker.trip(moment)
            changed = True
        if changed:
            self._changed.add(line.origin)
            self._on_change()  # a probe stages nothing else
        return again

    def _ours(self, turn: Turn, task: Task, error: FetchError, moment: float) -> Again | None:
        """The host is not at fault, so nothing is noted of it."""
        line = turn.line
        domain, pause = line.domain, None
        if error.retryable and error.reason == "proxy_error":
            pause = self._stranded.pause((line.job.id, domain.name), line.job.options.patience, task.seeded_at, moment)
        if pause and len(domain.stays) == 1:  # or its whole queue would be taken out and put back, again and again
            domain.pace.plan(moment + min(pause, 1.0))
        elif not turn.written:  # nothing was asked of the host, so the next URL need not wait its delay
            domain.pace.plan(0.0)
            line.origin.pace.plan(0.0)
        if pause:
            return Again(pause, free=True)
        return Again(back_off(task.attempts + 1)) if error.retryable and error.reason != "proxy_error" else None

    def _answered(
        self, turn: Turn, task: Task, fetched: Response, error: FetchError | None, moment: float
    ) -> tuple[Again | None, bool]:
        line, status = turn.line, fetched.status
        domain = line.domain
        self._outage.answered(domain.name)
        if not (turn.probe and status in DOWN_STATUSES):  # the breaker paces these
            delay = line.job.terms(domain.name).delay
            domain.strain.answered(moment, status, turn.written, turn.latency, delay, first=not task.attempts)
        if status not in RETRY_STATUSES and not (error and error.retryable):
            return None, False
        asked, pause = retry_after(fetched.headers, moment), back_off(task.attempts + 1)
        if status == 429 or asked:
            # The task then waits in its queue, where a spent budget can end the wait.
            domain.held_until = max(domain.held_until, moment + (asked or pause))
        return Again(pause), status in DOWN_STATUSES and asked is None

    def _unanswered(self, turn: Turn, task: Task, error: FetchError, moment: float) -> tuple[Again | None, bool]:
        line = turn.line
        domain = line.domain
        domain.strain.failed()
        answered_before = not line.queue.for_robots
        if not (error.retryable or (answered_before and error.reason == "dns_error")):
            return None, turn.probe
        unreached = not turn.written or error.reason == "connect_error"
        if unreached and (domain.alarm.proven or _OUR_FAULT.match(error.detail)):
            self._outage.failed(domain.name, moment, news=not (turn.probe or task.attempts))
        if not turn.written and answered_before:  # the host has its patience
            return Again(back_off(line.origin.breaker.failures + 1), free=True), True
        return Again(back_off(task.attempts + 1)), True
