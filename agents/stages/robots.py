"""Gets and keeps each origin's robots.txt. The request is a task in the frontier, so it survives a crash."""

from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from crawlstream.agents.fetch.access.site_options import Credentials, Style
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.robots.cache import RulesCache
from crawlstream.agents.parse.robots.rules import Rules
from crawlstream.agents.policies.robots import WITHHELD
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.agents.tables.outbox import Outbox
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import ROBOTS, RobotsAnswer, Task
from crawlstream.schemas.urls import hostname_of, origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.names import HOSTS
from crawlstream.streams.partition import Partition

KEPT_SECONDS = 86400.0
FAILURE_KEPT_SECONDS = 3600.0
_WITHHELD_KEPT_SECONDS = 60.0
_COPY, LOOKUP_KEY, OWN_COPY_KEY = b"r", b"v", b"R"


class _Copy(msgspec.Struct, array_like=True):
    fetched_at: float
    body: bytes
    withheld: bool = False  # the job's credentials were refused, and may soon be mended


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

    __slots__ = ("digest", "options", "owed", "token", "until")

    def __init__(self) -> None:
        self.digest = b""
        self.options: object = None
        self.token = ""
        self.until = 0.0
        # A new copy serves one request, however late. Else a domain whose turns are a day apart would get no page.
        self.owed = False


class Robots:
    on_answer: Callable[[str], None]

    def __init__(
        self,
        partition: Partition,
        partitioner: Partitioner,
        cache: RulesCache,
        frontier: Frontier,
        outbox: Outbox,
        jobs: Mapping[bytes, Job] | None = None,
    ) -> None:
        self._jobs = {} if jobs is None else jobs
        self._number = partition.number
        self._table = partition.tables[HOSTS]
        self._partitioner = partitioner
        self._cache = cache
        self._frontier = frontier
        self._outbox = outbox

    def rules(self, job: Job, origin: str, task: Task, memo: Memo, moment: float) -> Rules | Refusal | None:
        """None while robots.txt is being fetched."""
        if moment < memo.until and memo.options is job.options and (rules := self._cache.get(memo.digest, memo.token)):
            return rules
        row = self._table.get(self._copy_key(origin, job.id))
        copy = _COPY_ROW.from_row(row) if row else None
        if copy and copy.fetched_at < job.since:  # whoever starts a job expects today's rules
            copy = None
        if copy and copy.withheld:
            if memo.owed or (task.seeded_at <= copy.fetched_at and moment < copy.fetched_at + _WITHHELD_KEPT_SECONDS):
                return self._parse(job, origin, copy, memo, 0.0)
        elif copy and (memo.owed or moment < copy.fetched_at + KEPT_SECONDS):
            return self._parse(job, origin, copy, memo, copy.fetched_at + KEPT_SECONDS)

        key = LOOKUP_KEY + job.id + origin.encode()
        if row := self._table.get(key):
            lookup = _LOOKUP_ROW.from_row(row)
            if lookup.failed_at is None:
                return None
            if moment < (until := lookup.failed_at + FAILURE_KEPT_SECONDS):
                if copy:
                    return self._parse(job, origin, copy, memo, until)
                if task.seeded_at <= lookup.failed_at:  # a later seed is a reason to ask again
                    return Refusal(lookup.reason, lookup.detail)
        self._table.put(key, _LOOKUP_ROW.to_row(_Lookup()))
        self.request(
            Task(job.id, origin + "/robots.txt", ROBOTS, seed=task.seed if job.styles else "", robots_origin=origin)
        )
        return None

    def request(self, task: Task) -> None:
        """Queues it with the owner of its URL, who after a redirect may not be the owner of its subject."""
        origin = origin_of(task.url)
        owner = self._partitioner.of(origin)[1]
        if owner == self._number:
            self._frontier.push(origin, task)
        else:
            self._outbox.send(owner, task)

    def answer(self, answer: RobotsAnswer) -> None:
        owner = self._partitioner.of(answer.origin)[1]
        if owner != self._number:
            self._outbox.send(owner, answer)
            return
        key = LOOKUP_KEY + answer.job + answer.origin.encode()
        if answer.reason is None:
            self._table.delete(key)
            self.keep(answer.origin, answer.body, answer.job, withheld=answer.detail == WITHHELD)
        elif answer.reason in ("blocked", "cancelled"):  # it was not asked, so it has not failed
            self._table.delete(key)
            self.on_answer(answer.origin)
        else:
            self._table.put(key, _LOOKUP_ROW.to_row(_Lookup(now(), answer.reason, answer.detail)))
            self.on_answer(answer.origin)

    def keep(self, origin: str, body: bytes, job: bytes = b"", *, withheld: bool = False) -> None:
        style = self._style(self._jobs[job], origin) if withheld and job in self._jobs else None
        copy = _Copy(now(), body, withheld=style is not None and style.at_home != Credentials())
        self._table.put(self._copy_key(origin, job), _COPY_ROW.to_row(copy))
        self.on_answer(origin)

    def _copy_key(self, origin: str, job_id: bytes) -> bytes:
        """A job that asks in a way of its own, with a login say, may be shown other rules. So it shares none."""
        job = self._jobs.get(job_id)
        return (OWN_COPY_KEY + job_id if job and job.styles else _COPY) + origin.encode()

    def _style(self, job: Job, origin: str) -> Style | None:
        return job.styles.of(hostname_of(origin + "/"), self._partitioner.of(origin)[0]) if job.styles else None

    def _parse(self, job: Job, origin: str, copy: _Copy, memo: Memo, until: float) -> Rules:
        memo.digest, memo.until = blake2b(copy.body, digest_size=16).digest(), until
        style = self._style(job, origin)
        memo.options, memo.token = job.options, style.tokens if style else job.token
        return self._cache.parse(memo.digest, memo.token, copy.body)
