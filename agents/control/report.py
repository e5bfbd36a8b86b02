"""Publishes each job's busiest and sickest domains, for `status`."""

import asyncio
import heapq
from collections import defaultdict
from operator import attrgetter

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.tables.frontier import HostQueue
from crawlstream.agents.tables.hosts import Domain, Line
from crawlstream.schemas.control import REPORT, REPORT_KEY, TOP, HostReport, JobReport, Report
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

_LEAST_SECONDS = 1.0
_SHARE_OF_TIME = 0.005
_LINES_PER_STEP = 2000
_MOST_JOBS = 100


class Reporter:
    def __init__(self, partition: Partition, topic: str, worker: str, lines: dict[HostQueue, Line]) -> None:
        self._partition = partition
        self._topic = topic
        self._worker = worker
        self._lines = lines
        self._last: list[JobReport] | None = None

    async def run(self) -> None:
        """Its own commit makes it look once more, so a partition that has fallen still leaves a true report."""
        while True:
            commits = self._partition.commits
            jobs, took = await self._survey()
            if jobs != self._last:
                self._last = jobs
                report = Report(self._partition.number, self._worker, now(), jobs)
                self._partition.emit(self._topic, REPORT_KEY, REPORT.to_record(report))
            await asyncio.sleep(max(_LEAST_SECONDS, min(30.0, took / _SHARE_OF_TIME)))
            if commits == self._partition.commits:
                await self._partition.next_commit()

    async def _survey(self) -> tuple[list[JobReport], float]:
        started = now()
        by_domain: defaultdict[Domain, dict[Job, list[Line]]] = defaultdict(dict)
        for count, line in enumerate(list(self._lines.values()), 1):
            if not line.queue.for_robots:
                by_domain[line.domain].setdefault(line.job, []).append(line)
            if not count % _LINES_PER_STEP:
                await asyncio.sleep(0)
        by_job: defaultdict[Job, list[HostReport]] = defaultdict(list)
        for count, (domain, jobs) in enumerate(by_domain.items(), 1):
            sizes = {job: sum(line.queue.size for line in lines) for job, lines in jobs.items()}
            for job, lines in jobs.items():
                by_job[job].append(_describe(domain, job, lines, sizes, started))
            if not count % (_LINES_PER_STEP // 4):
                await asyncio.sleep(0)
        largest = heapq.nlargest(_MOST_JOBS, by_job, key=lambda job: len(by_job[job]))
        return [_summarize(job, by_job[job]) for job in largest], now() - started


def _describe(domain: Domain, job: Job, lines: list[Line], sizes: dict[Job, int], moment: float) -> HostReport:
    strain, queued, terms = domain.strain, sizes[job], job.terms(domain.name)
    delay, concurrency = domain.limits()
    delay, concurrency = max(delay, terms.delay), min(concurrency, terms.concurrency)  # a paused job's too
    # Jobs take turns, so another one takes as many as this one, unless it has fewer.
    turns = sum(min(size, queued) for other, size in sizes.items() if other is job or not other.halted)
    gap = max(delay, strain.latency / concurrency, terms.ip_delay, 1 / (job.options.max_rate or 1e9))
    drain = max(turns * gap, *(line.queue.size * line.crawl_delay for line in lines))
    held = max(0.0, domain.held_until - moment)
    trouble = None
    if any(line.origin.breaker.open for line in lines):
        trouble = "down"
    elif held or strain.penalty:
        trouble = "refusing"
    elif strain.success < 0.9:
        trouble = "failing"
    elif strain.delay(concurrency):
        trouble = "slow"
    delay = max(delay, *(line.crawl_delay for line in lines))
    return HostReport(domain.name, queued, delay, drain + held, strain.latency, strain.success, trouble)


def _summarize(job: Job, hosts: list[HostReport]) -> JobReport:
    busiest = heapq.nlargest(TOP, hosts, key=attrgetter("queued"))
    sickest = heapq.nsmallest(TOP, filter(attrgetter("trouble"), hosts), key=HostReport.health)
    return JobReport(job.id, len(hosts), busiest, sickest)
