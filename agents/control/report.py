"""Publishes each job's busiest and sickest domains, for the `status` command and the dashboard."""

import asyncio
import heapq
from collections import defaultdict
from operator import attrgetter

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.tables.hosts import DomainState, HostTable, QueueState
from crawlstream.schemas.control import REPORT, REPORT_KEY, TOP, HostReport, JobReport, Report
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

_SHORTEST_INTERVAL = 1.0
_LONGEST_INTERVAL = 30.0
_SHARE_OF_TIME = 0.005
_QUEUES_PER_STEP = 2000
_DOMAINS_PER_STEP = 500
_MOST_JOBS = 100


class Reporter:
    """Writes one partition's Report to the `status` topic whenever it has changed."""

    def __init__(self, partition: Partition, status_topic: str, worker: str, hosts: HostTable) -> None:
        self._partition = partition
        self._topic = status_topic
        self._worker = worker
        self._hosts = hosts

    async def run(self) -> None:
        """Its own commit makes it look once more, so a partition that has gone idle leaves a true report."""
        published = None
        while True:
            commits = self._partition.commits
            started = now()
            jobs = await self._job_reports(started)
            if jobs != published:
                published = jobs
                report = Report(self._partition.number, self._worker, now(), jobs)
                self._partition.emit(self._topic, REPORT_KEY, REPORT.to_record(report))
            interval = (now() - started) / _SHARE_OF_TIME
            await asyncio.sleep(max(_SHORTEST_INTERVAL, min(_LONGEST_INTERVAL, interval)))
            if commits == self._partition.commits:
                await self._partition.next_commit()

    async def _job_reports(self, moment: float) -> list[JobReport]:
        by_domain: defaultdict[DomainState, dict[Job, list[QueueState]]] = defaultdict(dict)
        for count, state in enumerate(list(self._hosts.queues.values()), 1):
            if not state.queue.for_robots:
                by_domain[state.domain].setdefault(state.job, []).append(state)
            if count % _QUEUES_PER_STEP == 0:
                await asyncio.sleep(0)
        by_job: defaultdict[Job, list[HostReport]] = defaultdict(list)
        for count, (domain, jobs) in enumerate(by_domain.items(), 1):
            sizes = {job: sum(state.queue.size for state in states) for job, states in jobs.items()}
            for job, states in jobs.items():
                by_job[job].append(_host_report(domain, job, states, sizes, moment))
            if count % _DOMAINS_PER_STEP == 0:
                await asyncio.sleep(0)
        largest = heapq.nlargest(_MOST_JOBS, by_job, key=lambda job: len(by_job[job]))
        return [_job_report(job, by_job[job]) for job in largest]


def _host_report(
    domain: DomainState, job: Job, states: list[QueueState], sizes: dict[Job, int], moment: float
) -> HostReport:
    """`states` are the job's queues for the domain, and `sizes` has what every job has queued there."""
    throttle = domain.throttle
    queued = sizes[job]
    limits = job.limits(domain.name)
    delay, concurrency = domain.limits()
    delay = max(delay, limits.delay)  # the domain's limits leave out those of a paused job
    concurrency = min(concurrency, limits.concurrency)

    # Jobs take turns, so another one gets as many requests as this one, unless it has fewer URLs.
    requests = sum(min(size, queued) for other, size in sizes.items() if other is job or not other.halted)
    gap = max(delay, throttle.latency / concurrency, limits.ip_delay, 1 / (job.options.max_rate or 1e9))
    paused_for = max(0.0, domain.paused_until - moment)
    drain_seconds = max(requests * gap, *(state.queue.size * state.crawl_delay for state in states)) + paused_for

    trouble = None
    if any(state.origin.breaker.open for state in states):
        trouble = "down"
    elif paused_for or throttle.penalty:
        trouble = "refusing"
    elif throttle.success < 0.9:
        trouble = "failing"
    elif throttle.delay(concurrency):
        trouble = "slow"
    delay = max(delay, *(state.crawl_delay for state in states))
    return HostReport(domain.name, queued, delay, drain_seconds, throttle.latency, throttle.success, trouble)


def _job_report(job: Job, hosts: list[HostReport]) -> JobReport:
    busiest = heapq.nlargest(TOP, hosts, key=attrgetter("queued"))
    sickest = heapq.nsmallest(TOP, filter(attrgetter("trouble"), hosts), key=HostReport.health)
    return JobReport(job.id, len(hosts), busiest, sickest)
