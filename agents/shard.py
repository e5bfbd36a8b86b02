"""The crawl on one partition. It only wires the stages together: each is handed just what it needs."""

import asyncio
from functools import partial

from crawlstream.agents.admit.admit import Admit
from crawlstream.agents.admit.inbox import Inbox
from crawlstream.agents.admit.outbox import Outbox
from crawlstream.agents.admit.settle import Settle
from crawlstream.agents.fetch.visit import Visits
from crawlstream.agents.frontier.frontier import Frontier
from crawlstream.agents.jobs.accounts import Accounts
from crawlstream.agents.jobs.ledger import Ledger
from crawlstream.agents.parse.harvest import Harvest
from crawlstream.agents.parse.outputs import Outputs
from crawlstream.agents.robots.announce import announce_sitemaps
from crawlstream.agents.robots.lookup import Robots
from crawlstream.agents.route.router import Router
from crawlstream.agents.schedule.scheduler import Scheduler
from crawlstream.agents.schedule.screen import Screen
from crawlstream.agents.services import Services
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.names import FRONTIER, SEEN
from crawlstream.streams.partition import Partition


class Shard:
    def __init__(self, partition: Partition, services: Services) -> None:
        cluster, placement, jobs = services.cluster, services.placement, services.jobs
        names = cluster.names
        self._partition = partition
        self._jobs = jobs
        self._outbox = outbox = Outbox(partition, names.urls)
        self._frontier = frontier = Frontier(partition.tables[FRONTIER])
        self._accounts = accounts = Accounts(partition, names, placement.partitions, jobs)
        self._ledger = ledger = Ledger(partition, cluster, placement.partitions, jobs, outbox.send)
        outputs = Outputs(partition, names, accounts, frontier.next_number)
        admit = Admit(partition, placement, frontier, outbox, accounts, outputs)
        settle = Settle(partition.tables[SEEN], frontier, accounts, outputs)
        robots = Robots(partition, placement, services.rules, frontier, outbox)
        harvest = Harvest(partition, placement, services.parsers, admit, settle, accounts, outputs)
        self._scheduler = scheduler = Scheduler(partition, services, frontier, accounts, Screen(robots, admit))
        announce = partial(announce_sitemaps, admit)
        visits = Visits(services.fetcher, scheduler.hosts, frontier, accounts, robots, harvest, settle, announce)

        frontier.on_waiting, frontier.on_gone = scheduler.waiting, scheduler.gone
        robots.on_answer, accounts.on_permits = scheduler.robots_changed, scheduler.permits_changed
        scheduler.visit, scheduler.refuse = visits.visit, visits.refuse
        self.inbox = Inbox(partition, jobs, Router(placement, admit, outputs), admit, robots, accounts, ledger)

    async def start(self) -> None:
        await asyncio.to_thread(self._jobs.catalog.sync)  # the tables may name jobs that came a moment ago
        self._accounts.start()
        self._ledger.start()
        await self._frontier.start()
        self._jobs.watchers.add(self._scheduler.job_changed)
        self._partition.spawn(self._requeue_when_due())

    def flush(self) -> None:
        self._frontier.flush()
        self._scheduler.hosts.flush()
        self._ledger.flush()
        self._accounts.flush()
        self._outbox.flush()

    def committed(self) -> None:
        self._frontier.committed()

    def resumed(self) -> None:
        self._scheduler.resumed()

    def busy(self) -> bool:
        return self._scheduler.busy()

    def close(self) -> None:
        self._jobs.watchers.discard(self._scheduler.job_changed)
        self._scheduler.close()

    async def _requeue_when_due(self) -> None:
        while True:
            for _ in range(200):
                key, task = await self._frontier.next_due()
                self._frontier.remove_due(key)
                self._frontier.push(origin_of(task.url), task)
            await asyncio.sleep(0)
            await self._partition.room()
