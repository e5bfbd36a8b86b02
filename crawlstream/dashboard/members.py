"""Lists the workers and their partitions, by asking Kafka for the members of their consumer group."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupState, KafkaError, KafkaException

from crawlstream.schemas.control import Report
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import Cluster

_TIMEOUT_SECONDS = 4.0
_REBALANCING = ConsumerGroupState.PREPARING_REBALANCING, ConsumerGroupState.COMPLETING_REBALANCING


class Member(NamedTuple):
    """One worker, as a member of the consumer group. Only static members have an `instance_id`."""

    id: str
    instance_id: str | None
    address: str
    partitions: list[int]


class Group(NamedTuple):
    """The workers' consumer group at one moment."""

    members: list[Member]
    rebalancing: bool  # during a rebalance, Kafka lists no partitions for any member


def read_group(cluster: Cluster) -> Group:
    names = cluster.names
    admin = cluster.admin  # held in a variable, since its requests end when it is freed
    try:
        group = admin.describe_consumer_groups([names.group], request_timeout=_TIMEOUT_SECONDS)[names.group].result()
    except KafkaException as error:
        if error.args[0].code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            raise CrawlstreamError(f"Kafka at {cluster.brokers} does not answer") from None
        raise
    members = [
        Member(
            member.member_id,
            member.group_instance_id,
            member.host.lstrip("/"),
            sorted(tp.partition for tp in member.assignment.topic_partitions if tp.topic == names.urls),
        )
        for member in group.members
    ]
    return Group(members, group.state in _REBALANCING)


def describe_workers(group: Group, reports: Mapping[int, Report], partitions: int) -> dict[str, Any]:
    """Returns the workers' part of /api/cluster."""
    # Kafka knows the names of static members only. The others are named after the reports of their partitions. While
    # a partition changes hands its report is still the earlier owner's, so only an unambiguous name is used.
    reported_names = [
        {reports[partition].worker for partition in member.partitions if partition in reports}
        for member in group.members
    ]
    occurrences = Counter(name for names in reported_names for name in names)
    workers: list[dict[str, Any]] = []
    for member, names in zip(group.members, reported_names, strict=True):
        reported_name = None
        if len(names) == 1:
            [name] = names
            if occurrences[name] == 1:
                reported_name = name
        workers.append(
            {
                "name": member.instance_id or reported_name or member.id[:20],
                "address": member.address,
                "partitions": member.partitions,
                "spare": not member.partitions and not group.rebalancing,
            }
        )
    # Sorting by length first puts worker-9 before worker-10.
    workers.sort(key=lambda worker: (worker["spare"], len(worker["name"]), worker["name"]))
    return {"partitions": partitions, "rebalancing": group.rebalancing, "workers": workers}
