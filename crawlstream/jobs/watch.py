"""A job's totals, as its ledger publishes them."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from confluent_kafka import Message

from crawlstream.schemas.codec import GarbageError
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.jobs import PROGRESS, TOTALS, JobSpec, Totals
from crawlstream.streams.cluster import Cluster, Place
from crawlstream.streams.reader import Reader, offset_of, place_of

_OPEN_TRANSACTION_SECONDS = 1.5


def ledger_of(spec: JobSpec, partitions: int) -> int:
    return partition_of(spec.name, partitions)


def read_totals(cluster: Cluster, partitions: int, specs: Sequence[JobSpec], *, exact: bool = False) -> list[Totals]:
    """Including the progress that no worker has added up yet.

    A dead writer's open transaction hides what follows it for some seconds. Only `exact` waits that out.
    """
    names = cluster.names
    totals = {spec.id: Totals(spec.id) for spec in specs}
    numbers = {spec.id: ledger_of(spec, partitions) for spec in specs}
    with Reader(cluster) as reader:
        for record in _read(cluster, reader, {(names.status, n): 0 for n in numbers.values()}, exact):
            if (key := record.key()) in totals:
                totals[key] = _decode_totals(record) or totals[key]
        starts: dict[Place, int] = {}
        for key, number in numbers.items():
            starts[names.progress, number] = min(totals[key].offset, starts.get((names.progress, number), 2**63))
        for record in _read(cluster, reader, starts, exact):
            found = totals.get(record.key() or b"")
            if found and place_of(record) in starts and offset_of(record) >= found.offset:
                with contextlib.suppress(GarbageError):
                    found.add(PROGRESS.from_record(record.value()), offset_of(record))
    return list(totals.values())


def status_of(spec: JobSpec, totals: Totals) -> dict[str, Any]:
    return {
        "job": spec.name,
        "state": "running" if totals.running else "finished",
        "run": totals.run,
        "pages": totals.pages,
        "unfetched": totals.unfetched,
        "pending": totals.pending,
        "error_pages": totals.errors,
        "reasons": dict(sorted(totals.reasons.items(), key=lambda item: -item[1])),
        "open_submissions": len(totals.holds),
    }


class Watch:
    """Follows one job. The caller polls `reader`, which may read other topics too, and passes on the records."""

    def __init__(self, cluster: Cluster, partitions: int, spec: JobSpec, reader: Reader) -> None:
        self.totals = Totals(spec.id)
        self._place = cluster.names.status, ledger_of(spec, partitions)
        reader.add({self._place: 0})

    def take(self, records: Iterable[Message]) -> None:
        for record in records:
            if record.key() == self.totals.job and place_of(record) == self._place:
                self.totals = _decode_totals(record) or self.totals

    def finished(self, offset: int) -> bool:
        """Whether it has finished with all the progress before this offset counted."""
        return self.totals.offset >= offset and not self.totals.running


def _decode_totals(record: Message) -> Totals | None:
    try:
        return TOTALS.from_record(record.value())
    except GarbageError:
        return None


def _read(cluster: Cluster, reader: Reader, starts: dict[Place, int], exact: bool) -> Iterator[Message]:
    ends = cluster.end_offsets(starts)
    deadline = time.monotonic() + _OPEN_TRANSACTION_SECONDS
    while not exact:
        stable = cluster.end_offsets(starts, stable=True)
        if all(stable[place] >= end for place, end in ends.items()):
            break
        if time.monotonic() > deadline:
            ends = stable
            break
        time.sleep(0.02)
    ends = {place: end for place, end in ends.items() if end > starts[place]}
    reader.add({place: starts[place] for place in ends})
    return reader.read_to(ends)
