"""Takes one record of each input topic to its stage. Any wait comes before the first write."""

import logging
from itertools import groupby
from operator import attrgetter

from crawlstream.agents.admit.retries import Retries
from crawlstream.agents.jobs.job import Job, Jobs
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.stages.progress import Ledger
from crawlstream.agents.stages.robots import Robots
from crawlstream.agents.stages.route import Router
from crawlstream.agents.tables.counters import Accounts
from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.jobs import DEFAULT_JOB, PROGRESS
from crawlstream.schemas.messages import BATCH, PAGE, ROBOTS, Message, Permits, RawSeed, Retry, RobotsAnswer, Task
from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import raw_seed, read_seed_record
from crawlstream.streams.ownership import InputHeaders, InputRecord
from crawlstream.streams.partition import Partition

log = logging.getLogger(__name__)

_QUOTED_BYTES = 1000


class Inbox:
    def __init__(
        self,
        partition: Partition,
        jobs: Jobs,
        router: Router,
        admit: Admit,
        retries: Retries,
        robots: Robots,
        accounts: Accounts,
        ledger: Ledger,
    ) -> None:
        self._partition = partition
        self._jobs = jobs
        self._router = router
        self._admit = admit
        self._retries = retries
        self._robots = robots
        self._accounts = accounts
        self._ledger = ledger

    async def seed(self, record: InputRecord) -> None:
        await self._route(*read_seed_record(record.value), record.headers)

    async def urls(self, record: InputRecord) -> None:
        try:
            messages = BATCH.from_record(record.value)
            await self._require_jobs({message.job for message in messages})
        except UnreadableRecordError as error:
            await self._stray("urls", record, error)
            return
        for job_id, group in groupby(() if self._partition.closed else messages, attrgetter("job")):
            job, links = self._jobs.known[job_id], []
            for message in () if job.deleted else group:
                if type(message) is Task and message.kind == PAGE and not message.redirects:
                    links.append(message)
                else:
                    self._deliver(job, message)
            if links:
                self._accounts.tally(job).pending -= len(links)
                self._admit.offer_links(job, links)

    async def progress(self, record: InputRecord) -> None:
        try:
            progress = PROGRESS.from_record(record.value)
            await self._require_jobs({progress.job})
        except UnreadableRecordError as error:
            await self._stray("progress", record, error)
            return
        if not self._partition.closed:
            self._ledger.add(self._jobs.known[progress.job], progress, record.offset)

    def _deliver(self, job: Job, message: Message) -> None:
        if isinstance(message, RawSeed):
            self._accounts.tally(job).pending -= 1
            self._router.seed(job, message)
        elif isinstance(message, Retry):
            self._accounts.tally(job).pending -= 1
            self._retries.take(job, message)
        elif isinstance(message, RobotsAnswer):
            self._robots.answer(message)
        elif isinstance(message, Permits):
            self._accounts.receive(job, message.count)
        elif message.kind == ROBOTS:
            self._robots.request(message)
        else:
            self._accounts.tally(job).pending -= 1
            self._admit.offer(job, message)

    async def _route(self, name: str, seed: RawSeed, headers: InputHeaders = ()) -> None:
        job = await self._jobs.named(name)
        if not self._partition.closed:
            self._router.seed(job, seed, headers)

    async def _require_jobs(self, ids: set[bytes]) -> None:
        await self._jobs.look_for(ids)
        if not ids <= self._jobs.known.keys():
            raise UnreadableRecordError("a record of a job that was never defined")

    async def _stray(self, topic: str, record: InputRecord, error: UnreadableRecordError) -> None:
        problem = f"{error}, at offset {record.offset} of partition {self._partition.number} of the {topic} topic"
        log.warning("Skipping %s", problem)
        text = (record.value or b"")[:_QUOTED_BYTES].decode(errors="replace")
        await self._route(DEFAULT_JOB, raw_seed(b"", Seed(text), problem))
