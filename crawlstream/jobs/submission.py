"""Writes a job's seeds or retries. A hold keeps the job open meanwhile, and says how far one that was cut off got."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self

from crawlstream.jobs.watch import read_totals, totals_partition_of
from crawlstream.schemas.jobs import PROGRESS, JobSpec, Progress
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import Batcher, RawSeed, Retry
from crawlstream.schemas.records import Seed
from crawlstream.schemas.seeds import raw_seed
from crawlstream.schemas.urls import origin_of, seed_url, without_password
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.writer import Record, TransactionalWriter

_SEEDS_PER_TRANSACTION = 20_000
_RECORDS_PER_TRANSACTION = 40  # seeds with a large `meta` fill them sooner


class Submission:
    """`hold` names the input, so that the same input goes on where it stopped."""

    def __init__(self, cluster: Cluster, partitioner: Partitioner, spec: JobSpec, hold: str) -> None:
        self._names = cluster.names
        self._partitioner = partitioner
        self._spec = spec
        self._hold = hold
        self._ledger = cluster.names.progress, totals_partition_of(spec, partitioner.partitions)
        self._writer = TransactionalWriter(cluster, f"submit-{spec.id.hex()}-{hold}")
        self._writer.fence([self._names.urls, self._names.progress])
        [self.totals] = read_totals(cluster, partitioner.partitions, [spec], exact=True)
        self.skipped = (self.totals.abandoned_holds | self.totals.holds).get(hold, 0)
        self.offset = self.totals.offset  # the job's progress before this offset includes all that was submitted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    @property
    def done_before(self) -> bool:
        return self._hold in self.totals.closed_holds and not self.skipped

    def write(self, seeds: Iterable[Seed]) -> Iterator[int]:
        """Yields how many are written, after each transaction."""
        return self.send(map(self._place, islice(seeds, self.skipped, None)), self.skipped)

    def send(self, placed: Iterable[tuple[int, RawSeed | Retry]], cursor: int = 0) -> Iterator[int]:
        """As `write`, for messages with their partitions. Each counts as pending in the transaction that holds it."""
        rest, more = iter(placed), True
        while more:
            records, count, more = self._batch(rest)
            cursor += count
            reports = [Progress(self._spec.id, pending=count, hold=self._hold, cursor=cursor)]
            self._commit(records, reports if more else [*reports, Progress(self._spec.id, hold=self._hold)])
            yield cursor

    def close_other_holds(self) -> int:
        """Lets the job finish without the rest of those inputs. Returns how many there were."""
        others = [
            Progress(self._spec.id, hold=hold, abandoned=True) for hold in self.totals.holds if hold != self._hold
        ]
        if others:
            self._commit([], others)
        return len(others)

    def _commit(self, records: list[Record], reports: list[Progress]) -> None:
        records += [(*self._ledger, self._spec.id, PROGRESS.to_record(report), None) for report in reports]
        self.offset = self._writer.commit(records)[self._ledger] + 1

    def _batch(self, placed: Iterator[tuple[int, RawSeed | Retry]]) -> tuple[list[Record], int, bool]:
        batchers = defaultdict[int, Batcher](Batcher)
        records: list[Record] = []
        count, more = 0, False
        for partition, message in placed:
            if full := batchers[partition].add(message):
                records.append((self._names.urls, partition, None, full, None))
            count += 1
            if more := count == _SEEDS_PER_TRANSACTION or len(records) == _RECORDS_PER_TRANSACTION:
                break
        records += [(self._names.urls, n, None, batcher.finish(), None) for n, batcher in batchers.items()]
        return records, count, more

    def _place(self, seed: Seed) -> tuple[int, RawSeed]:
        """Any partition would route it. Its own takes it sooner, and in the order of the input."""
        try:
            return self._partitioner.of(origin_of(seed_url(seed.url)))[1], raw_seed(self._spec.id, seed)
        except ValueError as error:
            seed.url = without_password(seed.url)
            return 0, raw_seed(self._spec.id, seed, str(error))
