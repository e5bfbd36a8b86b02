"""Reads the records of an output topic, for one job or for all."""

import math
import time
from collections.abc import Callable, Iterator, Mapping

from confluent_kafka import Message

from crawlstream.schemas.jobs import JOB_HEADER, Totals
from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader, offset_of, topic_partition_of


def belongs_to(job: bytes) -> Callable[[Message], bool]:
    header = JOB_HEADER, job.hex().encode()
    return lambda record: header in (record.headers() or ())


def job_id_of(record: Message) -> str:
    """In hex. It is empty for a record that names no job."""
    found = dict(record.headers() or ()).get(JOB_HEADER)
    return found.decode(errors="replace") if isinstance(found, bytes) else ""


def starts_of(totals: Totals, topic: str) -> dict[TopicAndPartition, int]:
    return {(topic, number): start for number, start in totals.starts.get(topic, {}).items()}


def ends_of(cluster: Cluster, totals: Totals, topic: str) -> dict[TopicAndPartition, int]:
    """For a job that is running, as far as it can be read now."""
    if totals.running:
        return cluster.end_offsets(starts_of(totals, topic), stable=True)
    return {(topic, each.partition): each.end for each in totals.ranges if each.topic == topic}


def span_of(
    cluster: Cluster, partitions: int, topic: str, totals: Totals | None
) -> tuple[dict[TopicAndPartition, int], dict[TopicAndPartition, int]]:
    """The starts and ends of one job's records, or of all, whether the topic still has them or not."""
    if totals is not None:
        return starts_of(totals, topic), ends_of(cluster, totals, topic)
    starts = {(topic, number): 0 for number in range(partitions)}
    return starts, cluster.end_offsets(starts, stable=True)


def read_between(
    cluster: Cluster, starts: Mapping[TopicAndPartition, int], ends: Mapping[TopicAndPartition, int]
) -> Iterator[Message]:
    if ends := {place: end for place, end in ends.items() if end > starts[place]}:
        with Reader(cluster) as reader:
            reader.add({place: starts[place] for place in ends})
            yield from (
                record for record in reader.read_to(ends) if offset_of(record) < ends[topic_partition_of(record)]
            )


def read_records(
    cluster: Cluster,
    partitions: int,
    topic: str,
    totals: Totals | None,
    on_loss: Callable[[str], None],
    deadline: float = math.inf,
) -> Iterator[bytes]:
    """`on_loss` hears of records that the topic no longer has, or that were not reached by `deadline` (monotonic)."""
    starts, ends = span_of(cluster, partitions, topic, totals)
    firsts = cluster.first_offsets(ends)
    if totals and any(first > starts[place] for place, first in firsts.items()):
        on_loss(f"Retention has removed records from the part of {topic} that this job wrote, so some may be missing")
    wanted = belongs_to(totals.job) if totals else None
    for record in read_between(cluster, {place: max(starts[place], first) for place, first in firsts.items()}, ends):
        if time.monotonic() > deadline:
            on_loss(f"There was no time to read all of {topic}")
            return
        if (value := record.value()) and (wanted is None or wanted(record)):
            yield value
