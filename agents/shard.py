"""The crawl on one partition. It only wires the stages together: each is handed just what it needs."""

import asyncio
from functools import partial

from crawlstream.agents.access.browsing import Browsing
from crawlstream.agents.admit.retries import Retries
from crawlstream.agents.control.cleanup import Cleanup
from crawlstream.agents.control.explain import Explainer
from crawlstream.agents.control.report import Reporter
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.services import Services
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.stages.complete import Settle
from crawlstream.agents.stages.delay_queue import Later
from crawlstream.agents.stages.download import Visits
from crawlstream.agents.stages.duplicates import Duplicates
from crawlstream.agents.stages.emit import Outputs
from crawlstream.agents.stages.fetch_policy import Screen
from crawlstream.agents.stages.inputs import Inbox
from crawlstream.agents.stages.parse import Harvest
from crawlstream.agents.stages.progress import Ledger
from crawlstream.agents.stages.retry import Observer
from crawlstream.agents.stages.robots import Robots
from crawlstream.agents.stages.route import Router
from crawlstream.agents.stages.schedule import Scheduler
from crawlstream.agents.stages.sitemaps import announce_sitemaps
from crawlstream.agents.stages.traps import Traps
from crawlstream.agents.stages.url_hooks import Judge
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.agents.tables.outbox import Outbox
from crawlstream.agents.telemetry.fetches import FetchNotes
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.streams.clock import now
from crawlstream.streams.names import FRONTIER, SEEN
from crawlstream.streams.partition import Partition


class Shard:
    def __init__(self, partition: Partition, services: Services) -> None:
        cluster, partitioner, jobs = services.cluster, services.partitioner, services.jobs
        names = cluster.names
        self._partition = partition
        self._jobs = jobs
        self._counts = counts = services.telemetry.counts
        tracer = services.telemetry.tracer
        self._traces = traces = Traces(tracer, partition.number) if tracer else None
        self._flushed_at = 0.0
        self._outbox = outbox = Outbox(partition, names.urls)
        self.frontier = frontier = Frontier(partition.tables[FRONTIER])
        self._accounts = accounts = Accounts(partition, names, partitioner.partitions, jobs)
        self._ledger = ledger = Ledger(partition, cluster, partitioner.partitions, jobs, outbox.send)
        outputs = Outputs(partition, names, accounts, frontier.next_number, counts, traces)
        settle = Settle(partition.tables[SEEN], frontier, accounts, outputs)
        self._judge = judge = Judge(partition, services, frontier, accounts, settle)
        admit = Admit(partition, partitioner, frontier, outbox, accounts, outputs, counts, traces, judged=judge.needed)
        robots = Robots(partition, partitioner, services.rules, frontier, outbox, jobs.known)
        traps = Traps(partition.tables[SEEN])
        duplicates = Duplicates(partition.tables[SEEN], services.redis)
        harvest = Harvest(
            partition,
            partitioner,
            services.parsers,
            admit,
            settle,
            accounts,
            outputs,
            traps,
            duplicates,
            services.plugins,
            services.extractors,
        )
        screen = Screen(robots, admit, jobs, traps)
        self._scheduler = scheduler = Scheduler(partition, services, frontier, accounts, screen)
        observer = Observer(scheduler.hosts, services.outage, partition.changed)
        self.origins = scheduler.hosts.origins
        announce, notes = partial(announce_sitemaps, admit), FetchNotes(services.telemetry, traces)
        access = services.sender, Browsing(partition, services)
        visits = Visits(
            services.fetcher, scheduler.hosts, frontier, observer, robots, harvest, settle, announce, notes, *access
        )
        self._later = Later(partition, jobs, frontier, accounts, traces)
        self._cleanup = Cleanup(partition, accounts, self._later)
        self._explainer = Explainer(partition, services, frontier, scheduler.lines)
        self._reporter = Reporter(partition, names.status, services.worker, scheduler.lines)

        frontier.on_waiting, frontier.on_gone, frontier.on_unjudged = scheduler.waiting, scheduler.gone, judge.waiting
        robots.on_answer, accounts.on_permits = scheduler.robots_changed, scheduler.permits_changed
        scheduler.visit, scheduler.refuse = visits.visit, visits.refuse
        router, retries = (
            Router(partitioner, admit, outputs, traces),
            Retries(partition.tables[SEEN], partitioner, admit),
        )
        self.inbox = Inbox(partition, jobs, router, admit, retries, robots, accounts, ledger)

    async def start(self) -> None:
        await asyncio.to_thread(self._jobs.catalog.sync)  # the tables may name jobs that came a moment ago
        self._accounts.start()
        self._ledger.start()
        await self.frontier.load()
        self._jobs.watchers.add(self._job_changed)
        self._jobs.block_watchers.add(self._scheduler.blocks_changed)
        self._jobs.answerers.add(self._explainer.hear)
        await self.frontier.announce()
        for job in list(self._jobs.known.values()):
            self._ledger.job_changed(job)
            self._cleanup.job_changed(job)
        self._partition.spawn(self._later.run())
        self._partition.spawn(self._reporter.run())

    def flush(self) -> None:
        self._flushed_at = now()
        self.frontier.flush()
        self._scheduler.hosts.flush()
        self._ledger.flush()
        self._accounts.flush()
        self._outbox.flush()
        if self._traces:
            self._traces.flush()

    def committed(self) -> None:
        self.frontier.committed()
        self._counts.commit_seconds.observe(now() - self._flushed_at)
        if self._traces:
            self._traces.committed()

    def resumed(self) -> None:
        self._scheduler.resumed()

    def busy(self) -> bool:
        return self._scheduler.busy()

    def close(self) -> None:
        self._jobs.watchers.discard(self._job_changed)
        self._jobs.block_watchers.discard(self._scheduler.blocks_changed)
        self._jobs.answerers.discard(self._explainer.hear)
        self._scheduler.close()
        if self._traces:
            self._traces.close()

    def _job_changed(self, job: Job) -> None:
        try:
            self._scheduler.job_changed(job)
            self._judge.job_changed(job)
            self._ledger.job_changed(job)
            self._cleanup.job_changed(job)
        except Exception as error:
            self._partition.fail(error)
