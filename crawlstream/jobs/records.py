"""Reads the records of an output topic, for one job or for all."""

import math
import time
from collections.abc import Callable, Iterator

from confluent_kafka import Message

from crawlstream.schemas.jobs import JOB_HEADER, Totals
from crawlstream.streams.cluster import Cluster, Place
from crawlstream.streams.reader import Reader, offset_of, place_of


def belongs_to(job: bytes) -> Callable[[Message], bool]:
    header = JOB_HEADER, job.hex().encode()
    return lambda record: header in (record.headers() or ())


def starts_of(totals: Totals, topic: str) -> dict[Place, int]:
    return {(topic, number): start for number, start in totals.starts.get(topic, {}).items()}


def ends_of(cluster: Cluster, totals: Totals, topic: str) -> dict[Place, int]:
    """For a job that is running, as far as it can be read now."""
    if totals.running:
        return cluster.end_offsets(starts_of(totals, topic), stable=True)
    return {(topic, each.partition): each.end for each in totals.ranges if each.topic == topic}


def read_records(
    cluster: Cluster,
    partitions: int,
    topic: str,
    totals: Totals | None,
    on_loss: Callable[[str], None],
    deadline: float = math.inf,
) -> Iterator[bytes]:
    """`on_loss` hears of records that the topic no longer has, or that were not reached by `deadline` (monotonic)."""
    if totals is None:
        starts = {(topic, number): 0 for number in range(partitions)}
        ends = cluster.end_offsets(starts, stable=True)
    else:
        starts, ends = starts_of(totals, topic), ends_of(cluster, totals, topic)
    firsts = cluster.first_offsets(ends)
    if totals and any(first > starts[place] for place, first in firsts.items()):
        on_loss(f"Retention has removed records from the part of {topic} that this job wrote, so some may be missing")
    starts = {place: max(starts[place], first) for place, first in firsts.items()}
    ends = {place: end for place, end in ends.items() if end > starts[place]}
    wanted = belongs_to(totals.job) if totals else None
    if not ends:
        return
    with Reader(cluster) as reader:
        reader.add({place: starts[place] for place in ends})
        for record in reader.read_to(ends):
            if time.monotonic() > deadline:
                on_loss(f"There was no time to read all of {topic}")
                return
            value = record.value()
            if value and offset_of(record) < ends[place_of(record)] and (wanted is None or wanted(record)):
                yield value
