"""Lists the topics and ACLs that a crawl needs, creates the topics, and checks those that exist."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import ConfigResource, NewTopic, ResourceType  # type: ignore[attr-defined]

from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.settings import FOREVER, Settings
from crawlstream.streams.cluster import REQUEST_SECONDS, Cluster, describe_error, is_forbidden
from crawlstream.streams.names import Names

DEFAULT_PARTITIONS = 16
LEAST_RECORD_LIMIT = 1_000_000
RECORD_LIMIT = "max.message.bytes"
_WEEK_MS = str(7 * 86400 * 1000)
_FRAMING_BYTES = 1024  # Kafka's own around a record
_COMPRESSION_GROWTH = 200  # data that does not compress may grow by one part in so many


@dataclass(frozen=True)
class TopicPlan:
    """A topic as it should be. `advised` settings are used to create it, but not checked later."""

    name: str
    partitions: int
    replication: int
    required: dict[str, str]  # a topic that exists with another value is refused
    advised: dict[str, str] = field(default_factory=dict)
    optional: bool = False  # it is created, and needed, only once a job has --track


@dataclass(frozen=True)
class Acl:
    """The operations that must be allowed on one Kafka resource, as `crawlstream topics` lists them."""

    resource: str
    name: str
    pattern: str
    operations: tuple[str, ...]


@dataclass(frozen=True)
class TopicInfo:
    """A topic as it exists on the cluster."""

    id: str
    partitions: int
    replication: int
    config: dict[str, str]

    @property
    def record_limit(self) -> int:
        return int(self.config[RECORD_LIMIT])


def record_room(record_limit: int) -> int:
    """The bytes that a record's key and value may have together, in a topic with this `max.message.bytes`."""
    return record_limit - record_limit // _COMPRESSION_GROWTH - _FRAMING_BYTES


def plan_topics(names: Names, settings: Settings, *, brokers: int, local: bool) -> list[TopicPlan]:
    """Returns every topic of a crawl, for a cluster of so many brokers. `local` is crawlstream's own broker."""
    partitions = settings.partitions or DEFAULT_PARTITIONS
    replication = settings.replication or min(3, brokers)
    retention = settings.retention or (FOREVER if local else 7 * 86400)

    def topic(name: str, required: dict[str, str], advised: dict[str, str], count: int = partitions) -> TopicPlan:
        min_in_sync = min(2, max(1, replication - 1))
        advised = {RECORD_LIMIT: "1048588", "min.insync.replicas": str(min_in_sync), **advised}
        return TopicPlan(name, count, replication, required, advised)

    delete = {"cleanup.policy": "delete"}
    compact = {"cleanup.policy": "compact"}
    endless = {"retention.ms": "-1", "retention.bytes": "-1"}
    retained = {"retention.ms": "-1" if retention == FOREVER else str(int(retention * 1000))}
    large_records = {RECORD_LIMIT: str((256 if local else 32) * 2**20)}
    bulky = retained | large_records
    # Only closed segments are compacted or trimmed.
    short_segments = {"segment.bytes": str(64 * 2**20), "segment.ms": "3600000"}
    return [
        topic(names.seeds, delete, endless),
        *(topic(name, delete, bulky) for name in (names.pages, names.links)),
        *(topic(name, delete, retained) for name in (names.unfetched, names.events)),
        replace(topic(names.changes, delete, bulky), optional=True),
        replace(topic(names.documents, compact, large_records | {"delete.retention.ms": _WEEK_MS}), optional=True),
        *(topic(name, delete | endless, short_segments) for name in names.internal_inputs),
        *(
            topic(name, compact, short_segments | {"delete.retention.ms": "86400000"})
            for name in names.changelogs.values()
        ),
        topic(names.status, compact, short_segments | {"segment.ms": "600000", "min.cleanable.dirty.ratio": "0.1"}),
        topic(names.jobs, compact, {}, count=1),
        topic(names.manifest, delete | endless, {}, count=1),
    ]


def plan_acls(names: Names, plans: Iterable[TopicPlan]) -> list[Acl]:
    def operations(topic: str) -> tuple[str, ...]:
        trims = ("DELETE",) if topic in names.internal_inputs else ()
        return ("READ", "WRITE", "DESCRIBE", "DESCRIBE_CONFIGS", *trims)

    return [
        *(Acl("topic", plan.name, "literal", operations(plan.name)) for plan in plans),
        Acl("group", names.prefix + ".", "prefixed", ("READ", "DESCRIBE")),
        Acl("transactional-id", names.prefix + ".", "prefixed", ("WRITE", "DESCRIBE")),
    ]


def describe_topics(cluster: Cluster, topics: Iterable[str]) -> dict[str, TopicInfo]:
    """Describes those of the topics that exist."""
    topics = list(dict.fromkeys(topics))
    if not topics:
        return {}
    admin = cluster.admin  # held in a variable, since its requests end when it is freed
    descriptions = admin.describe_topics(TopicCollection(topics), request_timeout=REQUEST_SECONDS)
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    configs = admin.describe_configs(resources, request_timeout=REQUEST_SECONDS)
    found = {}
    for topic, resource in zip(topics, resources, strict=True):
        try:
            description = descriptions[topic].result()
            config = configs[resource].result()
        except KafkaException as error:
            if is_forbidden(error):
                raise CrawlstreamError(f"Cannot use the topic {topic}: {describe_error(error)}") from None
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
        else:
            values = {name: entry.value for name, entry in config.items()}
            partitions = description.partitions
            found[topic] = TopicInfo(str(description.topic_id), len(partitions), len(partitions[0].replicas), values)
    return found


def ensure_topics(cluster: Cluster, settings: Settings, *, create: bool = True) -> int:
    """Creates what every crawl needs and is missing, checks the rest, and returns the partition count."""
    names = cluster.names
    deadline = time.monotonic() + 2 * REQUEST_SECONDS
    plans = _required_plans(cluster, settings)
    while True:
        found = describe_topics(cluster, (plan.name for plan in plans))
        # What exists decides the count, so that two processes that start together agree.
        reference = found.get(names.urls) or found.get(names.seeds)
        if reference:
            plans = _required_plans(cluster, replace(settings, partitions=reference.partitions))
        missing = _check_and_list_missing(plans, found)
        if not missing:
            return found[names.urls].partitions
        if not create:
            raise InputError(f"There is no crawl with the prefix {names.prefix} on {cluster.brokers}")
        if not reference:  # `urls` is created alone, and the others then take its partition count
            missing = [plan for plan in missing if plan.name == names.urls]
        _create_by(cluster, missing, deadline)


def ensure_planned(cluster: Cluster, plans: list[TopicPlan]) -> dict[str, TopicInfo]:
    """Creates those that are missing, checks the others, and describes them all."""
    deadline = time.monotonic() + 2 * REQUEST_SECONDS
    while True:
        found = describe_topics(cluster, (plan.name for plan in plans))
        missing = _check_and_list_missing(plans, found)
        if not missing:
            return found
        _create_by(cluster, missing, deadline)


def plan_like_pages(cluster: Cluster) -> list[TopicPlan]:
    """Plans the crawl's topics with the partitions, replication and retention that its `pages` has."""
    names = cluster.names
    pages = describe_topics(cluster, [names.pages]).get(names.pages)
    if pages is None:
        raise CrawlstreamError(f"The topic {names.pages} was deleted")
    retention_ms = int(pages.config.get("retention.ms", -1))
    settings = Settings(
        partitions=pages.partitions,
        replication=pages.replication,
        retention=FOREVER if retention_ms < 0 else retention_ms / 1000,
    )
    return plan_topics(names, settings, brokers=cluster.size, local=cluster.is_local)


def ensure_change_topics(cluster: Cluster) -> dict[str, TopicInfo]:
    """Ensures `changes` and `documents`. They take the partitions, replication and retention of `pages`."""
    names = cluster.names
    plans = plan_like_pages(cluster)
    try:
        return ensure_planned(cluster, [plan for plan in plans if plan.optional])
    except CrawlstreamError as error:
        raise CrawlstreamError(f"--track needs the topics {names.changes} and {names.documents}. {error}") from None


def _required_plans(cluster: Cluster, settings: Settings) -> list[TopicPlan]:
    plans = plan_topics(cluster.names, settings, brokers=cluster.size, local=cluster.is_local)
    return [plan for plan in plans if not plan.optional]


def _check_and_list_missing(plans: list[TopicPlan], found: dict[str, TopicInfo]) -> list[TopicPlan]:
    for plan in plans:
        if plan.name in found:
            _check(plan, found[plan.name])
    return [plan for plan in plans if plan.name not in found]


def _create_by(cluster: Cluster, missing: list[TopicPlan], deadline: float) -> None:
    if time.monotonic() > deadline:
        raise CrawlstreamError(f"The topic {missing[0].name} was created, but has not appeared")
    _create(cluster, missing)
    time.sleep(0.02)


def _check(plan: TopicPlan, info: TopicInfo) -> None:
    """Raises if an existing topic does not meet its plan."""

    def refuse(setting: str, actual: object, needed: object) -> None:
        raise CrawlstreamError(
            f"The topic {plan.name} has {setting} = {actual}, but needs {needed}. "
            "Correct it (see `crawlstream topics`), or use another --prefix"
        )

    if info.partitions != plan.partitions:
        refuse("partitions", info.partitions, plan.partitions)
    for setting, needed in plan.required.items():
        if info.config.get(setting) != needed:
            refuse(setting, info.config.get(setting), needed)
    if info.record_limit < LEAST_RECORD_LIMIT:
        refuse(RECORD_LIMIT, info.record_limit, f"{LEAST_RECORD_LIMIT} or more")


def _create(cluster: Cluster, plans: list[TopicPlan]) -> None:
    wanted = [
        NewTopic(plan.name, plan.partitions, plan.replication, config=plan.required | plan.advised) for plan in plans
    ]
    admin = cluster.admin
    futures = admin.create_topics(wanted, operation_timeout=REQUEST_SECONDS, request_timeout=2 * REQUEST_SECONDS)
    for plan in plans:
        try:
            futures[plan.name].result()
        except KafkaException as error:
            code = error.args[0].code()
            if code in (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG) and plan.advised:
                # Hosted clusters forbid some settings. Their own values then apply, and are checked like any other.
                _create(cluster, [replace(plan, advised={})])
            elif code != KafkaError.TOPIC_ALREADY_EXISTS:
                reason = error.args[0].str().rstrip(".")
                raise CrawlstreamError(
                    f"Cannot create the topic {plan.name}: {reason}. `crawlstream topics` lists what is needed"
                ) from None
