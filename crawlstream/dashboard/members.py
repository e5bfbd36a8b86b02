"""The workers and their partitions, as the consumer group has them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from confluent_kafka import ConsumerGroupState, KafkaError, KafkaException

from crawlstream.schemas.control import Report
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.streams.cluster import Cluster

_SECONDS = 4.0
_REBALANCING = ConsumerGroupState.PREPARING_REBALANCING, ConsumerGroupState.COMPLETING_REBALANCING


class Member(NamedTuple):
    id: str
    instance_id: str | None
    address: str
    partitions: list[int]


class Group(NamedTuple):
    members: list[Member]
    rebalancing: bool  # Kafka then tells of no member's partitions


def read_group(cluster: Cluster) -> Group:
    names, admin = cluster.names, cluster.admin
    try:
        group = admin.describe_consumer_groups([names.group], request_timeout=_SECONDS)[names.group].result()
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
    # A report names its writer. While a partition changes hands, that is still its earlier owner.
    signed = [{reports[number].worker for number in member.partitions if number in reports} for member in group.members]
    claims = Counter(name for names in signed for name in names)
    workers: list[dict[str, Any]] = []
    for member, names in zip(group.members, signed, strict=True):
        own = next(iter(names)) if len(names) == 1 and claims[next(iter(names))] == 1 else None
        workers.append(
            {
                "name": member.instance_id or own or member.id[:20],
                "address": member.address,
                "partitions": member.partitions,
                "spare": not member.partitions and not group.rebalancing,
            }
        )
    workers.sort(key=lambda worker: (worker["spare"], len(worker["name"]), worker["name"]))
    return {"partitions": partitions, "rebalancing": group.rebalancing, "workers": workers}
