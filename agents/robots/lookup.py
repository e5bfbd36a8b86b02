"""Gets and keeps each origin's robots.txt. The request is a task in the frontier, so it survives a crash."""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from crawlstream.agents.admit.outbox import Outbox
from crawlstream.agents.frontier.frontier import Frontier
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.robots.cache import RulesCache
from crawlstream.agents.robots.rules import Rules
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.manifest import Placement
from crawlstream.schemas.messages import ROBOTS, RobotsAnswer, Task
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.names import HOSTS
from crawlstream.streams.partition import Partition

KEPT_SECONDS = 86400.0
FAILURE_KEPT_SECONDS = 3600.0
_COPY, LOOKUP_KEY = b"r", b"v"


class _Copy(msgspec.Struct, array_like=True):
    fetched_at: float
    body: bytes


class _Lookup(msgspec.Struct, array_like=True):
    """One job's request that is under way, or that failed."""

    failed_at: float | None = None
    reason: str = ""
    detail: str | None = None


_COPY_ROW: Codec[_Copy] = Codec(_Copy)
_LOOKUP_ROW: Codec[_Lookup] = Codec(_Lookup)


class Refusal(NamedTuple):
    reason: str
    detail: str | None


class Memo:
    """Which rules a queue had last, so that the table is not read for every URL."""

    __slots__ = ("digest", "owed", "until")

    def __init__(self) -> None:
        self.digest = b""
        self.until = 0.0
        # A new copy serves one request, however late. Else a domain whose turns are a day apart would get no page.
        self.owed = False


class Robots:
    on_answer: Callable[[str], None]

    def __init__(
        self, partition: Partition, placement: Placement, cache: RulesCache, frontier: Frontier, outbox: Outbox
    ) -> None:
        self._number = partition.number
        self._table = partition.tables[HOSTS]
        self._placement = placement
        self._cache = cache
        self._frontier = frontier
        self._outbox = outbox

    def rules(self, job: Job, origin: str, task: Task, memo: Memo, moment: float) -> Rules | Refusal | None:
        """None while robots.txt is being fetched."""
        if moment < memo.until and (rules := self._cache.get(memo.digest, job.token)):
            return rules
        row = self._table.get(_COPY + origin.encode())
        copy = _COPY_ROW.from_row(row) if row else None
        if copy and copy.fetched_at < job.since:  # whoever starts a job expects today's rules
            copy = None
        if copy and (memo.owed or moment < copy.fetched_at + KEPT_SECONDS):
            return self._parse(job, copy, memo, copy.fetched_at + KEPT_SECONDS)

        key = LOOKUP_KEY + job.id + origin.encode()
        if row := self._table.get(key):
            lookup = _LOOKUP_ROW.from_row(row)
            if lookup.failed_at is None:
                return None
            if moment < (until := lookup.failed_at + FAILURE_KEPT_SECONDS):
                if copy:
                    return self._parse(job, copy, memo, until)
                if task.born <= lookup.failed_at:  # a later seed is a reason to ask again
                    return Refusal(lookup.reason, lookup.detail)
        self._table.put(key, _LOOKUP_ROW.to_row(_Lookup()))
        self.request(Task(job.id, origin + "/robots.txt", ROBOTS, subject=origin))
        return None

    def request(self, task: Task) -> None:
        """Queues it with the owner of its URL, who after a redirect may not be the owner of its subject."""
        origin = origin_of(task.url)
        owner = self._placement.of(origin)[1]
        if owner == self._number:
            self._frontier.push(origin, task)
        else:
            self._outbox.send(owner, task)

    def answer(self, answer: RobotsAnswer) -> None:
        owner = self._placement.of(answer.origin)[1]
        if owner != self._number:
            self._outbox.send(owner, answer)
            return
        key = LOOKUP_KEY + answer.job + answer.origin.encode()
        if answer.reason is None:
            self._table.delete(key)
            self.keep(answer.origin, answer.body)
        elif answer.reason in ("blocked", "cancelled"):  # it was not asked, so it has not failed
            self._table.delete(key)
            self.on_answer(answer.origin)
        else:
            self._table.put(key, _LOOKUP_ROW.to_row(_Lookup(now(), answer.reason, answer.detail)))
            self.on_answer(answer.origin)

    def keep(self, origin: str, body: bytes) -> None:
        self._table.put(_COPY + origin.encode(), _COPY_ROW.to_row(_Copy(now(), body)))
        self.on_answer(origin)

    def _parse(self, job: Job, copy: _Copy, memo: Memo, until: float) -> Rules:
        memo.digest, memo.until = blake2b(copy.body, digest_size=16).digest(), until
        return self._cache.parse(memo.digest, job.token, copy.body)
