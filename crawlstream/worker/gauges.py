"""The state of the partitions that a worker has now. It is read from the scraper's thread, and only when one asks."""

import asyncio
import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from crawlstream.agents.control.backlog import Backlog, Survey
from crawlstream.agents.shard import Shard
from crawlstream.agents.stages.dispatch import Dispatcher
from crawlstream.agents.tables.frontier import Sizes
from crawlstream.streams.clock import now
from crawlstream.streams.lag import InputLag
from crawlstream.streams.ownership import PartitionOwner

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.5
_SHARE_OF_TIME, _LONGEST_REST = 0.01, 60.0


class Gauges:
    def __init__(self, owner: PartitionOwner[Shard], dispatcher: Dispatcher, lag: InputLag) -> None:
        self.owner = owner
        self.dispatcher = dispatcher
        self.lag = lag
        self._loop = asyncio.get_running_loop()
        self._asker = ThreadPoolExecutor(1, "lag")
        self._lock = threading.Lock()
        self._asking: Future[None] | None = None
        self._surveying: Future[None] | None = None
        self._backlogs: dict[int, Backlog] = {}  # by partition
        self._survey_at = 0.0

    def refresh(self) -> None:
        """Asks Kafka and the event loop. If one of them is slow or stuck, its last answer stands."""
        with self._lock:
            if _over(self._asking):
                self._asking = self._asker.submit(self.lag.look_up_ends)
            due = now() >= self._survey_at or self._backlogs.keys() != self._shards().keys()
            if due and _over(self._surveying):
                self._surveying = asyncio.run_coroutine_threadsafe(self._survey(), self._loop)
            errands = [errand for errand in (self._asking, self._surveying) if errand]
        wait(errands, _PATIENCE_SECONDS)

    def frontier(self) -> Sizes:
        sizes = [shard.frontier.sizes() for shard in self._shards().values()]
        return Sizes(*map(sum, zip(Sizes(0, 0, 0), *sizes, strict=True)))

    def backlog(self) -> Backlog:
        shards = self._shards()
        backlogs = [backlog for number, backlog in self._backlogs.items() if number in shards]
        return Backlog(*map(sum, zip(Backlog(0, 0), *backlogs, strict=True)))

    def _shards(self) -> dict[int, Shard]:
        return {number: shard for number, (_, shard) in self.owner.running.copy().items()}

    async def _survey(self) -> None:
        started = now()
        survey = Survey(started)
        self._backlogs = {number: await survey.of(shard.origins.values()) for number, shard in self._shards().items()}
        self._survey_at = now() + min(_LONGEST_REST, (now() - started) / _SHARE_OF_TIME)


def _over(errand: Future[None] | None) -> bool:
    if errand and errand.done() and (error := errand.exception()):
        log.error("A gauge could not be read", exc_info=error)
    return errand is None or errand.done()
