"""A job's totals, as its ledger publishes them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from confluent_kafka import Message

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.jobs.snapshot import StatusSnapshot, readable_ends
from crawlstream.schemas.codec import UnreadableRecordError
from crawlstream.schemas.control import REPORT_KEY, Report, State
from crawlstream.schemas.domains import partition_of
from crawlstream.schemas.jobs import PROGRESS, JobSpec, Totals
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, topic_partition_of

# For an open transaction. On `status` it matters less: `progress` makes up for totals that are a little old.
_STATUS_SECONDS, _PROGRESS_SECONDS = 0.1, 1.0


def totals_partition_of(spec: JobSpec, partitions: int) -> int:
    return partition_of(spec.name, partitions)


def status_keys(
    topic: str, partitions: int, specs: Iterable[JobSpec], *, reports: bool
) -> dict[TopicAndPartition, set[bytes]]:
    """The keys of `status` to look for."""
    wanted = defaultdict[TopicAndPartition, set[bytes]](set)
    for spec in specs:
        wanted[topic, totals_partition_of(spec, partitions)].add(spec.id)
    for number in range(partitions) if reports else ():
        wanted[topic, number].add(REPORT_KEY)
    return wanted


def read_totals(cluster: Cluster, partitions: int, specs: Sequence[JobSpec], *, exact: bool = False) -> list[Totals]:
    """Including the progress that no worker has added up yet.

    A dead writer's open transaction hides what follows it for some seconds. Only `exact` waits that out.
    """
    latest, _ = _read_latest(cluster, partitions, specs, reports=False, exact=exact)
    return _with_progress(cluster, partitions, specs, latest, exact)


def read_totals_and_reports(
    cluster: Cluster, partitions: int, specs: Sequence[JobSpec]
) -> tuple[list[Totals], list[Report]]:
    latest, _ = _read_latest(cluster, partitions, specs, reports=True, exact=False)
    return _with_progress(cluster, partitions, specs, latest, False), list(latest.reports.values())


class JobWatcher:
    """Follows one job. The caller polls `reader`, which may read other topics too, and passes on the records."""

    def __init__(self, cluster: Cluster, partitions: int, spec: JobSpec, reader: Reader) -> None:
        self._id = spec.id
        self._catalog = Catalog(cluster)
        self._catalog.sync()
        self._latest, ends = _read_latest(cluster, partitions, [spec], reports=True, exact=False)
        self._latest.totals.setdefault(spec.id, Totals(spec.id))
        reader.add(ends | {self._catalog.place: self._catalog.position})

    @property
    def totals(self) -> Totals:
        return self._latest.totals[self._id]

    @property
    def reports(self) -> Iterable[Report]:
        return self._latest.reports.values()

    @property
    def spec(self) -> JobSpec:
        return self._catalog.specs[self._id]

    @property
    def state(self) -> State:
        """The ledger's answer to an order can be read before the order itself."""
        ordered, answered = self._catalog.state_of(self.spec), self.totals.state
        if "deleted" in (ordered, answered):
            return "deleted"
        return "cancelled" if answered == "cancelled" else ordered

    @property
    def revisiting(self) -> bool:
        return bool(self.totals.scheduled and self.spec.options.revisit) and self.state in ("running", "paused")

    def take(self, records: Iterable[Message]) -> None:
        for record in records:
            if record.topic() == self._catalog.place[0]:
                self._catalog.take([record])
            else:
                self._latest.take(record)

    def finished(self, offset: int) -> bool:
        """Whether it has finished with all the progress before this offset counted, or is deleted."""
        totals, state = self.totals, self.state
        if state == "cancelled" and totals.state != state:
            return False
        return state == "deleted" or (totals.offset >= offset and not totals.running)


def _read_latest(
    cluster: Cluster, partitions: int, specs: Sequence[JobSpec], *, reports: bool, exact: bool
) -> tuple[StatusSnapshot, dict[TopicAndPartition, int]]:
    wanted = status_keys(cluster.names.status, partitions, specs, reports=reports)
    latest, ends = StatusSnapshot(wanted), readable_ends(cluster, wanted, None if exact else _STATUS_SECONDS)
    latest.read_back(cluster, ends)
    return latest, ends


def _with_progress(
    cluster: Cluster, partitions: int, specs: Sequence[JobSpec], latest: StatusSnapshot, exact: bool
) -> list[Totals]:
    totals = {spec.id: latest.totals.get(spec.id) or Totals(spec.id) for spec in specs}
    starts: dict[TopicAndPartition, int] = {}
    for spec in specs:
        place = cluster.names.progress, totals_partition_of(spec, partitions)
        starts[place] = min(totals[spec.id].offset, starts.get(place, 2**63))
    ends = readable_ends(cluster, starts, None if exact else _PROGRESS_SECONDS)
    # A start that was trimmed away would cost a round of errors before the client finds the first offset itself.
    starts = {place: max(starts[place], first) for place, first in cluster.first_offsets(starts).items()}
    if ends := {place: end for place, end in ends.items() if end > starts[place]}:
        with Reader(cluster) as reader:
            reader.add({place: starts[place] for place in ends})
            for record in reader.read_to(ends):
                found = totals.get(record.key() or b"")
                if found and topic_partition_of(record) in starts and offset_of(record) >= found.offset:
                    with contextlib.suppress(UnreadableRecordError):
                        found.add(PROGRESS.from_record(record.value()), offset_of(record))
    return list(totals.values())
