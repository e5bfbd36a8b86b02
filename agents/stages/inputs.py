"""Decodes the records of a partition's three input topics, and hands each message to its stage.

The record's offset is committed with what its handling stages. So any wait comes before the first write.
"""

import logging
from itertools import groupby
from operator import attrgetter

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.jobs.registry import Jobs
from crawlstream.agents.stages.admit import Admitter
from crawlstream.agents.stages.errors import InternalErrors
from crawlstream.agents.stages.progress import JobTotals
from crawlstream.agents.stages.robots import RobotsStage
from crawlstream.agents.stages.route import Router
from crawlstream.agents.tables.counters import JobCounters
from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.jobs import DEFAULT_JOB, PROGRESS
from crawlstream.schemas.messages import BATCH, PAGE, ROBOTS, Message, Permits, RawSeed, Retry, RobotsAnswer, Task
from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import raw_seed, read_seed_record
from crawlstream.schemas.urls import without_password
from crawlstream.streams.interfaces import InputHeaders, InputRecord
from crawlstream.streams.partition import Partition

log = logging.getLogger(__name__)

_QUOTED_BYTES = 1000
_UNDEFINED_JOB = "a record of a job that was never defined"


class InputReader:
    """The Faust agents in pipeline.py call one of its methods for each record."""

    def __init__(
        self,
        partition: Partition,
        jobs: Jobs,
        counters: JobCounters,
        router: Router,
        admitter: Admitter,
        robots: RobotsStage,
        totals: JobTotals,
        errors: InternalErrors,
    ) -> None:
        self._partition = partition
        self._jobs = jobs
        self._counters = counters
        self._router = router
        self._admitter = admitter
        self._robots = robots
        self._totals = totals
        self._errors = errors

    async def read_seed(self, record: InputRecord) -> None:
        """A record of `seeds`, which anyone may have written."""
        job_name, seed = read_seed_record(record.value)
        await self._route(job_name, seed, record.headers)

    async def read_urls(self, record: InputRecord) -> None:
        """A record of `urls`: a batch of messages from a partition, or from `submit` or `retry`."""
        try:
            messages = BATCH.from_record(record.value)
        except UnreadableRecordError as error:
            await self._report_unreadable("urls", record, str(error))
            return
        if not await self._are_defined({message.job for message in messages}):
            await self._report_unreadable("urls", record, _UNDEFINED_JOB)
        if self._partition.closed:
            return
        for job_id, of_job in groupby(messages, attrgetter("job")):
            job = self._jobs.get(job_id)
            if job and not job.deleted:
                self._deliver(job, list(of_job))

    async def read_progress(self, record: InputRecord) -> None:
        """A record of `progress`: what one transaction did for one job."""
        try:
            progress = PROGRESS.from_record(record.value)
        except UnreadableRecordError as error:
            await self._report_unreadable("progress", record, str(error))
            return
        if not await self._are_defined({progress.job}):
            await self._report_unreadable("progress", record, _UNDEFINED_JOB)
        elif not self._partition.closed:
            self._totals.add(self._jobs.by_id[progress.job], progress, record.offset)

    def _deliver(self, job: Job, messages: list[Message]) -> None:
        links = []
        for message in messages:
            if isinstance(message, Task) and message.kind == PAGE and not message.redirects:
                links.append(message)
            else:
                self._deliver_one(job, message)
        if links:
            self._admitter.offer_pages(job, links)
        # Whoever sent a seed, a retry or a URL counted it as pending. That ends here, and admit has counted it anew.
        if received := sum(map(_counts_as_pending, messages)):
            self._counters.progress(job).pending -= received

    def _deliver_one(self, job: Job, message: Message, headers: InputHeaders = ()) -> None:
        try:
            match message:
                case Task() if message.kind == ROBOTS:
                    self._robots.queue_request(message)
                case Task():
                    self._admitter.offer(job, message)
                case RawSeed():
                    self._router.route_seed(job, message, headers)
                case Retry():
                    self._router.route_retry(job, message)
                case RobotsAnswer():
                    self._robots.take_answer(job, message)
                case Permits():
                    self._counters.receive_permits(job, message)
        except Exception as error:
            if isinstance(message, RawSeed | Retry):
                url = without_password(message.url)
                self._admitter.refuse_after_error(job, Task(job.id, url, seed=url, meta=message.meta), error)
            else:  # it stands for no URL of the user's
                self._errors.report(job, Task(job.id, f"a {type(message).__name__} from the urls topic"), error)

    async def _route(self, job_name: str, seed: RawSeed, headers: InputHeaders = ()) -> None:
        job = await self._jobs.named(job_name)
        if not self._partition.closed:
            self._deliver_one(job, seed, headers)

    async def _are_defined(self, job_ids: set[bytes]) -> bool:
        if not job_ids <= self._jobs.by_id.keys():
            await self._jobs.sync()
        return job_ids <= self._jobs.by_id.keys()

    async def _report_unreadable(self, topic: str, record: InputRecord, cause: str) -> None:
        """It becomes an invalid seed of the default job, so that it shows in `unfetched`."""
        problem = f"{cause}, at offset {record.offset} of partition {self._partition.number} of the {topic} topic"
        log.warning("Skipping %s", problem)
        text = (record.value or b"")[:_QUOTED_BYTES].decode(errors="replace")
        await self._route(DEFAULT_JOB, raw_seed(b"", Seed(text), problem))


def _counts_as_pending(message: Message) -> bool:
    if isinstance(message, Task):
        return message.kind != ROBOTS
    return isinstance(message, RawSeed | Retry)
