"""Taking a partition from whoever had it: the fence, the barriers, and stores that are fit to recover into."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rocksdict

from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.store import BARRIER_KEY, Store
from crawlstream.streams.topics import TopicInfo, describe_topics
from crawlstream.streams.topology import Topology
from crawlstream.streams.writer import Changes, Record, TransactionalWriter, append

log = logging.getLogger(__name__)


class Claim:
    """One partition's transactional producer and local stores, from the fence until the partition is let go."""

    def __init__(self, cluster: Cluster, writer: str, number: int, topics: dict[str, TopicInfo]) -> None:
        self.number = number
        self.topics = topics
        self.fenced_at = 0.0
        self.ends: dict[str, int] = {}  # of the inputs and outputs, after the fence
        self.barriers: dict[str, int] = {}  # by table
        self.stores: dict[str, Store] = {}
        limit = max(info.record_limit for info in topics.values())
        self._writer = TransactionalWriter(cluster, f"{writer}-{number}", limit)
        self._thread = ThreadPoolExecutor(1, f"commit-{number}")

    @property
    def recovered(self) -> bool:
        return all(store.offset >= self.barriers[table] for table, store in self.stores.items())

    def resume_offset(self, topic: str, stored: tuple[str, int] | None) -> int:
        """Where to read an input from. `stored` is the topic's id and the offset that the last commit noted."""
        if stored is None:
            return 0
        if stored[0] != self.topics[topic].id or stored[1] > self.ends[topic]:
            log.warning("%s [%d] was recreated or lost records. Reading it from its start", topic, self.number)
            return 0
        return stored[1]

    async def fence(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._writer.fence, self.topics))
        self.fenced_at = now()

    async def commit(
        self, records: Sequence[Record], changes: Mapping[TopicAndPartition, Changes]
    ) -> dict[TopicAndPartition, int]:
        return await asyncio.wrap_future(self._thread.submit(self._writer.commit, records, changes))

    def close(self) -> None:
        self._thread.submit(self._writer.close)
        self._thread.shutdown(wait=False)
        for store in self.stores.values():
            store.close()


async def claim_partitions(
    cluster: Cluster, topology: Topology, numbers: Sequence[int], folder: Path, options: rocksdict.Options
) -> list[Claim]:
    """Fences their earlier owners, marks the end of each changelog, and opens the stores. Recovery comes next."""
    needed = (*topology.inputs, *topology.outputs, *topology.changelogs.values())
    topics = await asyncio.to_thread(describe_topics, cluster, needed)
    if missing := [topic for topic in needed if topic not in topics]:
        raise CrawlstreamError(f"The topic {missing[0]} was deleted")
    # A cluster's ACLs may be older than these topics. One that is made later starts at offset 0.
    with contextlib.suppress(CrawlstreamError):
        topics |= await asyncio.to_thread(describe_topics, cluster, topology.optional_outputs)
    outputs = [topic for topic in (*topology.outputs, *topology.optional_outputs) if topic in topics]
    claims = [Claim(cluster, topology.writer, number, topics) for number in numbers]
    try:
        await asyncio.gather(*(claim.fence() for claim in claims))
        # Faust's recovery waits for a record at the changelog's last offset, which a transaction marker never is.
        changelogs = topology.changelogs.values()
        records = [((topic, number), BARRIER_KEY, b"1") for topic in changelogs for number in numbers]
        barriers = await asyncio.to_thread(append, cluster, records)
        tps = [(topic, number) for topic in (*topology.inputs, *outputs) for number in numbers]
        ends = await asyncio.to_thread(cluster.end_offsets, tps)
        for claim in claims:
            claim.ends = {topic: end for (topic, number), end in ends.items() if number == claim.number}
            for table, topic in topology.changelogs.items():
                info = topics[topic]
                barrier = barriers[topic, claim.number]
                max_age = int(info.config["delete.retention.ms"]) / 1000 / 2
                claim.barriers[table] = barrier
                claim.stores[table] = Store(folder / f"{table}-{claim.number}", options, info.id, barrier, max_age)
                await asyncio.sleep(0)
    except BaseException:
        for claim in claims:
            claim.close()
        raise
    return claims
