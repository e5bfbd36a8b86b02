"""What one partition has done for each job since its last commit, and the permits that it holds."""

import asyncio
from collections.abc import Callable

from crawlstream.agents.jobs.job import Job, Jobs
from crawlstream.agents.policies.budget import PURSE, Purse, Share
from crawlstream.agents.telemetry.traces import TRACE_HEADER
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.jobs import PROGRESS, Progress
from crawlstream.streams.clock import now
from crawlstream.streams.names import HOSTS, Names
from crawlstream.streams.partition import Partition

PURSE_KEY = b"j"
_REVIEW_SECONDS = 0.25


class Account:
    """Use `Accounts.tally` to change it."""

    def __init__(self, job: Job, share: Share | None) -> None:
        self.job = job
        self.share = share
        self.queues = 0
        self.topics: set[str] = set()  # the outputs whose start was reported

    @property
    def spent(self) -> bool:
        return self.share is not None and self.share.purse.spent


class Accounts:
    on_permits: Callable[[Account], None]

    def __init__(self, partition: Partition, names: Names, partitions: int, jobs: Jobs) -> None:
        self._partition = partition
        self._table = partition.tables[HOSTS]
        self._topic = names.progress
        self._partitions = partitions
        self._jobs = jobs
        self._accounts: dict[bytes, Account] = {}
        self._tallies: dict[bytes, Progress] = {}
        self._holding: dict[Account, Share] = {}
        self._granted = asyncio.Event()

    def start(self) -> None:
        for key, _ in self._table.scan(PURSE_KEY):
            if job := self._jobs.known.get(key[1:]):
                self.of(job)
        self._partition.spawn(self._return_idle_permits())

    def of(self, job: Job) -> Account:
        account = self._accounts.get(job.id)
        if account is None:
            share = None
            if job.options.max_pages is not None:
                row = self._table.get(PURSE_KEY + job.id)
                share = Share(PURSE.from_row(row) if row else Purse(), now())
            account = self._accounts[job.id] = Account(job, share)
            self._watch(account)
        return account

    def tally(self, job: Job) -> Progress:
        """What the next transaction reports."""
        progress = self._tallies.get(job.id)
        if progress is None:
            progress = self._tallies[job.id] = Progress(job.id, self._partition.number)
            self._partition.changed()
        return progress

    def emit(self, job: Job, topic: str, url: str, record: bytes, traceparent: str | None = None) -> None:
        """Stages an output record, and sees to it that the job's offset ranges cover it."""
        topics = self.of(job).topics
        if topic not in topics:
            topics.add(topic)
            self.tally(job).starts[topic] = self._partition.floors[topic]
        headers = [*(job.headers or ()), (TRACE_HEADER, traceparent.encode())] if traceparent else job.headers
        self._partition.emit(topic, url.encode(), record, headers=headers)

    def ask(self, account: Account) -> None:
        if account.share and (wanted := account.share.wanted()):
            self.tally(account.job).permits_wanted = wanted

    def receive(self, job: Job, count: int) -> None:
        account = self.of(job)
        if account.share:
            account.share.receive(count, now())
            self.tally(job)
            self._watch(account)
            self.on_permits(account)

    def flush(self) -> None:
        for job_id, progress in self._tallies.items():
            job = self._jobs.known[job_id]
            if job.deleted:
                continue
            if share := self.of(job).share:
                self._table.put(PURSE_KEY + job_id, PURSE.to_row(share.purse))
            if progress != Progress(job_id, progress.partition):
                ledger = partition_of(job.name, self._partitions)
                self._partition.emit(self._topic, job_id, PROGRESS.to_record(progress), ledger)
        self._tallies = {}

    def _watch(self, account: Account) -> None:
        if account.share and account.share.purse.count:
            self._holding[account] = account.share
            self._granted.set()

    async def _return_idle_permits(self) -> None:
        while True:
            self._granted.clear()
            await (asyncio.sleep(_REVIEW_SECONDS) if self._holding else self._granted.wait())
            for account, share in list(self._holding.items()):
                if spare := share.give_back(now(), needed=account.queues > 0):
                    self.tally(account.job).permits_returned += spare
                if not share.purse.count:
                    del self._holding[account]
