"""Finds the Kafka that the settings mean, and connects to it."""

import contextlib
import socket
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
    brokers, timeout = named_brokers(settings, config), settings.connect_timeout
    if brokers is None and (brokers := running_address(settings.state)):
        timeout = _STARTING_SECONDS
    if brokers is None and has_broker(settings.state):
        raise CrawlstreamError(
            f"The broker of the state folder {settings.state} is not running. "
            "Start it with `crawlstream broker`, or give --brokers"
        )
    cluster = Cluster(brokers or DEFAULT_BROKERS, settings.prefix, config)
    cluster.connect(timeout)
    return cluster


def local_broker_is_stopped(settings: Settings, *, found: bool = False) -> bool:
    """Whether the state folder's own broker is the one meant, and is not running.

    With `found`, a folder that has none is to get one, unless something listens at the default address.
    """
    if named_brokers(settings, read_kafka_config(settings.kafka_config)) or running_address(settings.state):
        return False
    return has_broker(settings.state) or (found and not _listens(DEFAULT_BROKERS))


@contextlib.contextmanager
def connected(settings: Settings, *, found: bool = False) -> Iterator[Cluster]:
    """Runs the state folder's own broker meanwhile, if it is dormant."""
    config, state = read_kafka_config(settings.kafka_config), settings.state
    if not local_broker_is_stopped(settings, found=found):
        yield connect(settings, config)
        return
    with LocalBroker(state) as broker:
        yield connect(replace(settings, brokers=broker.address), config)


def _listens(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host, int(port)), 2).close()
    except ConnectionRefusedError:
        return False
    return True
