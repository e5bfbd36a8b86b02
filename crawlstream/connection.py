"""Finds the Kafka that the settings mean, and connects to it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from crawlstream.local.broker import LocalBroker, has_broker, running_address
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.settings import Settings, broker_list
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.security import KafkaConfig, read_kafka_config

DEFAULT_BROKERS = "127.0.0.1:9092"
_STARTING_SECONDS = 60.0


def named_brokers(settings: Settings, config: KafkaConfig) -> str | None:
    """Those that the user gave, in a setting or in the Kafka file."""
    in_file = config.properties.get("bootstrap.servers")
    try:
        return settings.brokers or (broker_list(in_file) if in_file else None)
    except ValueError as error:
        raise InputError(f"{settings.kafka_config}: bootstrap.servers {error}") from None


def connect(settings: Settings, config: KafkaConfig | None = None) -> Cluster:
    config = config or read_kafka_config(settings.kafka_config)
    brokers, patience = named_brokers(settings, config), settings.connect_timeout
    if brokers is None and (brokers := running_address(settings.state)):
        patience = _STARTING_SECONDS
    if brokers is None and has_broker(settings.state):
        raise CrawlstreamError(
            f"The broker of the state folder {settings.state} is not running. "
            "Start it with `crawlstream broker`, or give --brokers"
        )
    cluster = Cluster(brokers or DEFAULT_BROKERS, settings.prefix, config)
    cluster.connect(patience)
    return cluster


@contextlib.contextmanager
def connected(settings: Settings) -> Iterator[Cluster]:
    """Runs the state folder's own broker meanwhile, if that is the one meant and it is not running."""
    config, state = read_kafka_config(settings.kafka_config), settings.state
    if named_brokers(settings, config) or running_address(state) or not has_broker(state):
        yield connect(settings, config)
        return
    with LocalBroker(state) as broker:
        yield connect(replace(settings, brokers=broker.address), config)
