"""One client's connection to Kafka. It is made on first use, and any thread may use it."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakSet

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.client.errors import own_errors
from crawlstream.connection import connect
from crawlstream.jobs.session import Session
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.settings import read_settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.security import check_kafka_config
from crawlstream.streams.setup import open_crawl

Brokers = str | Sequence[str] | None
KafkaProperties = str | os.PathLike[str] | Mapping[str, object] | None

# For work that a thread does on behalf of a coroutine. The event is set when nobody awaits it any more.
ABANDONED: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class _Closable(Protocol):
    def close(self) -> None: ...


class _SharedCatalog(Catalog):
    """Two threads that read at once could apply an old record after a newer one."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._reading = threading.Lock()

    def sync(self) -> None:
        with self._reading:
            super().sync()


class ClientConnection:
    def __init__(self, brokers: Brokers, prefix: str | None, kafka_config: KafkaProperties) -> None:
        if isinstance(brokers, list | tuple):
            brokers = ",".join(map(str, brokers))
        self._properties = dict(kafka_config) if isinstance(kafka_config, Mapping) else None
        path = os.fspath(kafka_config) if isinstance(kafka_config, os.PathLike) else kafka_config
        given = {"brokers": brokers, "prefix": prefix, "kafka_config": path if self._properties is None else ""}
        self._settings = read_settings({name: _text(name, value) for name, value in given.items()})
        self._lock = threading.RLock()
        self._cluster: Cluster | None = None
        self._session: Session | None = None
        self._closed = False
        self._readers = WeakSet[_Closable]()

    def check(self) -> None:
        """Long work calls this at every step."""
        if self._closed:
            raise CrawlstreamError("The client is closed")
        if (abandoned := ABANDONED.get()) and abandoned.is_set():
            raise CrawlstreamError("The call was cancelled")

    def connect(self) -> Cluster:
        with self._lock, own_errors():
            self.check()
            if self._cluster is None:
                lines = [
                    (f"kafka_config[{key!r}]", f"{key}={value}") for key, value in (self._properties or {}).items()
                ]
                self._cluster = connect(self._settings, check_kafka_config("kafka_config", lines) if lines else None)
            return self._cluster

    @contextlib.contextmanager
    def session(self, *, create: bool = False) -> Iterator[Session]:
        """With `create`, topics that are missing are made."""
        with own_errors():
            with self._lock:
                cluster = self.connect()
                if (session := self._session) is None:
                    manifest = open_crawl(cluster, self._settings, create=create)
                    session = self._session = Session(cluster, manifest, _SharedCatalog(cluster))
            yield session

    def close_later(self, reader: _Closable) -> None:
        self._readers.add(reader)

    def close(self) -> None:
        self._closed = True
        self._cluster = self._session = None
        with contextlib.suppress(KeyError):  # other threads may drop theirs meanwhile, so it is not iterated
            while True:
                self._readers.pop().close()


def _text(name: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    kinds = {"brokers": "text or a list of texts", "prefix": "text", "kafka_config": "a path or a mapping"}
    raise InputError(f"{name} must be {kinds[name]}, not {type(value).__name__}")
