"""The gate of a request that the browser makes: no delay, but the lease, blocks and the request log hold."""

from crawlstream.agents.fetch.access.client import Request
from crawlstream.agents.fetch.gate import PostponedError
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.services import Services
from crawlstream.agents.stages.render import Passage
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.messages import Task
from crawlstream.schemas.urls import origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition


class LeasedPassage(Passage):
    def __init__(self, partition: Partition, services: Services, job: Job, request: Request) -> None:
        self.address = ""
        self._partition = partition
        self._jobs = services.jobs
        self._job = job
        self._origin = origin_of(request.url)
        log = services.telemetry.requests
        self._logged = log and log.request(job, Task(job.id, request.url), request.url, request.kind)
        if self._logged:
            self._logged.sent_as(request.options)
        self._check()

    async def wait(self) -> None:
        self._check()
        while not self._partition.leased(now()):
            await self._partition.next_commit()
            self._check()

    def sending(self) -> None:
        if self._logged:
            self._logged.sending(self.address)

    def stale(self) -> None:
        self.ended(None, "stale_connection")

    def ended(self, fetched: Response | None, error: str | None) -> None:
        if self._logged:
            self._logged.ended(fetched.status if fetched else None, error, len(fetched.body) if fetched else 0)

    def _check(self) -> None:
        if self._job.halted or self._partition.suspended:  # a page without its data is not to be written
            raise PostponedError
        if domain := self._jobs.block_on(self._origin):
            raise FetchError("refused", f"{domain} is blocked", False)
