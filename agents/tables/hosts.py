"""The domains and origins that have work, in memory, and their rows in the `hosts` table."""

from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from crawlstream.agents.fetch.cookies import CookieJar
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.aging import Aging
from crawlstream.agents.policies.breaker import Breaker
from crawlstream.agents.policies.rate_limit import Pace
from crawlstream.agents.policies.ready_queue import Alarm
from crawlstream.agents.policies.round_robin import Rota
from crawlstream.agents.policies.throttle import Strain
from crawlstream.agents.shared.limits import Tickets
from crawlstream.agents.stages.robots import Memo
from crawlstream.agents.tables.counters import Account
from crawlstream.agents.tables.frontier import HostQueue
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.manifest import Partitioner
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable

_DOMAIN, _ORIGIN, STAY_KEY = b"d", b"o", b"s"


class _DomainRow(msgspec.Struct, array_like=True):
    last: float = 0.0
    held_until: float = 0.0
    strain: Strain | None = None
    proven: bool = True


class _StayRow(msgspec.Struct, array_like=True):
    pages: int = 0
    cookies: bytes | None = None


_DOMAIN_ROW: Codec[_DomainRow] = Codec(_DomainRow)
_STAY_ROW: Codec[_StayRow] = Codec(_StayRow)
_BREAKER_ROW: Codec[Breaker] = Codec(Breaker)


class Domain:
    __slots__ = ("alarm", "held_until", "lead", "name", "open", "pace", "rota", "stays", "strain")
    alarm: Alarm

    def __init__(self, name: str, last: float, held_until: float, strain: Strain | None = None) -> None:
        self.name = name
        self.pace = Pace(last)
        self.held_until = held_until  # by Retry-After
        self.strain = strain or Strain()
        self.lead = 0.0  # how long its last fetch took to connect
        self.open = 0
        self.rota = Rota()
        self.stays: dict[Job, Stay] = {}

    def limits(self) -> tuple[float, int]:
        """The strictest delay and concurrency among the jobs that wait for it, and what its strain adds."""
        delay, concurrency, adaptive = 0.0, 2**31, False
        for job in self.stays:
            if not job.halted:
                terms = job.terms(self.name)
                if terms.delay > delay:
                    delay = terms.delay
                if terms.concurrency < concurrency:
                    concurrency = terms.concurrency
                adaptive |= job.options.adaptive
        return max(delay, self.strain.delay(concurrency)) if adaptive else delay, concurrency

    def rate(self) -> None:
        """Sets its share of the fetch slots."""
        self.alarm.cost = self.strain.cost(max([job.terms(self.name).weight for job in self.stays], default=1.0))

    def row(self) -> tuple[bytes, bytes | None]:
        row = _DomainRow(self.pace.last, self.held_until, self.strain, self.alarm.proven)
        return _DOMAIN + self.name.encode(), _DOMAIN_ROW.to_row(row)


class Origin:
    __slots__ = ("address", "breaker", "lines", "name", "open", "pace", "probing")

    def __init__(self, name: str, breaker: Breaker, last: float) -> None:
        self.name = name
        self.breaker = breaker
        self.pace = Pace(last)
        self.address: str | None = None  # empty if it has none
        self.probing = False
        self.open = 0
        self.lines: list[Line] = []

    def row(self) -> tuple[bytes, bytes | None]:
        return _ORIGIN + self.name.encode(), _BREAKER_ROW.to_row(self.breaker) if self.breaker.failures else None


class Stay:
    """One job's dealings with one domain."""

    __slots__ = ("jar", "key", "lines", "open", "open_pages", "pages", "parked", "ready")

    def __init__(self, key: bytes, pages: int, jar: CookieJar | None) -> None:
        self.key = key
        self.pages = pages
        self.jar = jar
        self.open = self.open_pages = 0
        self.ready: deque[Line] = deque()
        self.lines = 0
        self.parked: dict[Line, None] | None = None  # until it is known whether the open pages use up the budget

    def row(self) -> tuple[bytes, bytes | None]:
        return self.key, _STAY_ROW.to_row(_StayRow(self.pages, self.jar.dumps() if self.jar else None))


class Line:
    """A queue of the frontier, with all that decides when it is served."""

    __slots__ = (
        *("account", "aging", "alarm", "anchors", "crawl_delay", "domain", "job", "listed", "memo", "origin", "queue"),
        *("sitemaps", "stay", "tickets", "waits_for"),
    )

    def __init__(self, queue: HostQueue, account: Account, domain: Domain, origin: Origin, stay: Stay) -> None:
        self.queue = queue
        self.account = account
        self.job = account.job
        self.domain = domain
        self.origin = origin
        self.stay = stay
        self.memo = Memo()
        self.crawl_delay = 0.0
        self.sitemaps: Sequence[str] = ()
        self.anchors: tuple[str, ...] = ()  # those for which the sitemaps were queued
        self.listed = False
        self.waits_for = ""  # why it is not listed, in words
        self.aging = Aging(now())
        self.tickets: Tickets | None = None
        self.alarm: Alarm | None = None


class Hosts:
    def __init__(
        self, table: StagedTable, partitioner: Partitioner, unsure_until: float, new_alarm: Callable[[Domain], Alarm]
    ) -> None:
        self.origins: dict[str, Origin] = {}
        self.changed: set[Domain | Origin | Stay] = set()
        self._table = table
        self._partitioner = partitioner
        self._unsure_until = unsure_until
        self._new_alarm = new_alarm
        self._domains: dict[str, Domain] = {}

    def join(self, queue: HostQueue, account: Account) -> Line:
        domain = self._domain(self._partitioner.of(queue.origin)[0])
        line = Line(queue, account, domain, self._origin(queue.origin, domain), self._stay(account.job, domain))
        line.origin.lines.append(line)
        line.stay.lines += 1
        account.queues += 1
        domain.rate()
        return line

    def leave(self, line: Line) -> None:
        """Forgets what only this line used. `flush` must follow before any `join`."""
        domain, origin = line.domain, line.origin
        line.account.queues -= 1
        origin.lines.remove(line)
        if not origin.lines:
            del self.origins[origin.name]
        line.stay.lines -= 1
        if not line.stay.lines:
            del domain.stays[line.job]
        if not domain.stays:
            del self._domains[domain.name]

    def flush(self) -> None:
        for changed in self.changed:
            key, row = changed.row()
            if row is None:
                self._table.delete(key)
            else:
                self._table.put(key, row)
        self.changed.clear()

    def _domain(self, name: str) -> Domain:
        domain = self._domains.get(name)
        if domain is None:
            stored = self._table.get(_DOMAIN + name.encode())
            row = _DOMAIN_ROW.from_row(stored) if stored else _DomainRow()
            domain = self._domains[name] = Domain(name, max(row.last, self._unsure_until), row.held_until, row.strain)
            domain.strain.rested(now() - max(row.last, row.held_until))
            domain.alarm = self._new_alarm(domain)
            domain.alarm.proven = stored is not None and row.proven
        return domain

    def _origin(self, name: str, domain: Domain) -> Origin:
        origin = self.origins.get(name)
        if origin is None:
            row = self._table.get(_ORIGIN + name.encode())
            # Its own last request is not stored, but cannot be later than its domain's.
            origin = Origin(name, _BREAKER_ROW.from_row(row) if row else Breaker(), domain.pace.last)
            self.origins[name] = origin
        return origin

    def _stay(self, job: Job, domain: Domain) -> Stay:
        stay = domain.stays.get(job)
        if stay is None:
            key = STAY_KEY + job.id + domain.name.encode()
            stored = self._table.get(key)
            row = _STAY_ROW.from_row(stored) if stored else _StayRow()
            jar = CookieJar(domain.name, row.cookies) if row.cookies else None
            stay = domain.stays[job] = Stay(key, row.pages, jar)
        return stay
