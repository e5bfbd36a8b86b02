"""A worker with no broker: the same pipeline and tables, over topics in memory. `try` runs on it, and so do tests."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import orjson

from crawlstream.agents.fetch.access.client import FetcherLike
from crawlstream.agents.jobs.catalog import BaseCatalog
from crawlstream.agents.jobs.change_topics import ChangeTopics
from crawlstream.agents.jobs.registry import JobRegistry
from crawlstream.agents.pipeline import PartitionPipeline
from crawlstream.agents.plugins.plugins import Plugins
from crawlstream.agents.resources import WorkerResources
from crawlstream.agents.telemetry.telemetry import Telemetry
from crawlstream.schemas.domains import bundled_suffix_list
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.version import FORMAT
from crawlstream.streams.interfaces import InputRecord
from crawlstream.streams.memory import MemoryClaim, MemoryTopics
from crawlstream.streams.names import Names
from crawlstream.streams.partition import CommitLimits, Partition
from crawlstream.streams.writer import Record

_COMMIT_INTERVAL = 0.005  # a commit costs next to nothing here


class MemoryCatalog(BaseCatalog):
    """A catalog whose records take effect as they are written."""

    def sync(self) -> None:
        pass

    def _append(self, key: bytes, value: bytes) -> None:
        self._apply(key, value)


class StandaloneWorker:
    """It owns every partition. Define a job in `jobs.catalog`, `submit` seeds, and read the outputs with `records`."""

    def __init__(
        self,
        settings: Settings,
        folder: Path,
        fetcher: FetcherLike,
        plugins: Plugins | None,
        *,
        partitions: int = 1,
        trial: bool = False,
    ) -> None:
        self.topics = MemoryTopics(Names(settings.prefix))
        self.jobs = JobRegistry(MemoryCatalog, ChangeTopics(self.topics.describe_change_topics))
        partitioner = Partitioner(Manifest(FORMAT, partitions, "", "", "", bundled_suffix_list()))
        self.resources = WorkerResources(
            settings,
            "standalone",
            folder,
            self.topics,
            partitioner,
            self.jobs,
            fetcher,
            plugins,
            Telemetry(),
            trial=trial,
        )
        self.running: list[tuple[Partition, PartitionPipeline]] = []
        self._folder = folder
        self._claims: list[MemoryClaim] = []
        self._failure: Exception | None = None

    async def start(self) -> None:
        """Opens the partitions, where their last commit left them."""
        names = self.topics.names
        limits = CommitLimits()
        limits.interval = _COMMIT_INTERVAL
        for number in range(self.resources.partitioner.partitions):
            claim = MemoryClaim(self.topics, names.topology, number, self._folder)
            self._claims.append(claim)
            partition = Partition(claim, names.topology, limits, self._failed)
            pipeline = PartitionPipeline(partition, self.resources)
            self.running.append((partition, pipeline))
            await partition.start(pipeline)
            agents = {names.seeds: pipeline.route, names.urls: pipeline.admit, names.progress: pipeline.count}
            for topic, handle in agents.items():
                partition.spawn(self._consume(partition, topic, handle))

    def stop(self) -> None:
        """Closes the partitions at once. What they have not committed is dropped."""
        for partition, _ in self.running:
            partition.close()
        for claim in self._claims:
            claim.close()
        self.running = []
        self._claims = []

    def submit(self, job: str, seed: str | Mapping[str, Any]) -> None:
        """Takes a URL, or the fields of a seed."""
        fields = {"url": seed} if isinstance(seed, str) else seed
        self.topics.append([Record(self.topics.names.seeds, 0, None, orjson.dumps({**fields, "job": job}))])

    def records(self, topic: str) -> list[dict[str, Any]]:
        """Those that an output topic has so far, partition by partition."""
        partitions = range(self.resources.partitioner.partitions)
        return [orjson.loads(each.value or b"") for number in partitions for each in self.topics.records[topic, number]]

    async def wait_until(self, condition: Callable[[], object]) -> None:
        """Looks again after every commit. Raises what has failed a partition."""
        while self._failure is None and not condition():
            await self.topics.next_append()
        if self._failure:
            raise self._failure

    async def _consume(
        self, partition: Partition, topic: str, handle: Callable[[InputRecord], Awaitable[None]]
    ) -> None:
        records = self.topics.records[topic, partition.number]
        while True:
            if unread := records[partition.positions[topic] :]:
                await partition.consume(topic, unread, handle)
            else:
                await self.topics.next_append()

    def _failed(self, error: Exception) -> None:
        self._failure = error
        self.topics.append([])  # which wakes `wait_until`
