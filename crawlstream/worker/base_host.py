"""A process that owns partitions, from its start to its end: a crawl's worker, or a user's processor."""

import abc
import asyncio
import itertools
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NoReturn

from crawlstream.failures import describe_failure, say
from crawlstream.local.process import StateLock, is_locked
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.faust_hooks import App
from crawlstream.streams.maintenance import run_maintenance
from crawlstream.streams.ownership import PartitionOwner
from crawlstream.worker.logs import set_up_logging

log = logging.getLogger(__name__)

SESSION_SECONDS = 10.0
DRAIN_SECONDS = 8.0
_EXIT_SECONDS = 9.5


class BaseHost(abc.ABC):
    """Gives the Faust app its settings, handles signals and fatal errors, and hands the partitions over at the end."""

    owner: PartitionOwner[Any]
    _unfinished_work = "open requests"  # what a stop waits for

    def __init__(self, app: App, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._name = settings.instance_id or f"{socket.gethostname()}-{os.getpid()}"
        self._cluster: Cluster
        self._tasks: set[asyncio.Task[None]] = set()
        self._prepared = False
        self._stopping = False
        self._committed = False

    async def prepare(self) -> None:
        set_up_logging(self._settings.log_format, self._name)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        try:
            await self._prepare()
        except Exception as error:
            self.die(error)

    def consumer_settings(self) -> dict[str, Any]:
        settings = self._settings
        config = self._cluster.config
        return {
            "bootstrap_servers": self._cluster.brokers.split(","),
            "group_instance_id": settings.instance_id or config.properties.get("group.instance.id"),
            "client_rack": settings.rack or config.properties.get("client.rack"),
            "session_timeout_ms": int(self._session_seconds() * 1000),
            **config.for_aiokafka(),
        }

    def die(self, error: BaseException) -> NoReturn:
        """Ends the process at once, from any thread. What is not committed is done again by the next owner."""
        known = describe_failure(error)
        if known is None or isinstance(error, OSError):  # which names a file, but not what wanted it
            log.critical("The worker failed", exc_info=error)
        message, status = known or (f"The worker failed: {error!r}", 1)
        if known:
            self._on_orderly_end()
        try:
            if self._settings.log_format == "json":
                log.critical("Error: %s", message)
            else:
                say(f"Error: {message}")
        finally:
            os._exit(status)

    @abc.abstractmethod
    async def _prepare(self) -> None:
        """Sets `_cluster` and `owner`, starts the HTTP server, and calls `_begin`."""

    def _on_orderly_end(self) -> None:  # noqa: B027
        """The process is about to end, for a reason that is known. Any thread may call this."""

    async def _after_leaving(self) -> None:  # noqa: B027
        """The partitions are handed over, and what else is open can be closed."""

    def _begin(self, address: str) -> None:
        """From now on there may be partitions to hand over. `address` is that of the HTTP server."""
        log.info("Joining %s on %s. Health checks are at %s", self._app.topology.group, self._cluster.brokers, address)
        self._spawn(run_maintenance(self.owner, self._cluster, self._app.group.commit_offsets))
        self._prepared = True

    def _session_seconds(self) -> float:
        in_file = self._cluster.config.properties.get("session.timeout.ms")
        return self._settings.session_timeout or (int(in_file) / 1000 if in_file else SESSION_SECONDS)

    def _on_signal(self) -> None:
        if not self._prepared:
            os._exit(0)
        if not self._stopping:
            self._stopping = True
            threading.Timer(_EXIT_SECONDS, self._exit).start()
            self._spawn(self._stop())

    async def _stop(self) -> None:
        log.info("Stopping: waiting up to %g s for %s", DRAIN_SECONDS, self._unfinished_work)
        self._committed = await self.owner.stop(DRAIN_SECONDS)
        await self._app.group.commit_offsets(self.owner.positions())
        self.owner.close()
        self._on_orderly_end()
        await self._app.group.leave()
        await self._after_leaving()
        self._exit()

    def _exit(self) -> NoReturn:
        if not self._committed:
            self.die(CrawlstreamError("Stopped before Kafka took the last commit. The next owner repeats that work"))
        log.info("Stopped")
        sys.stdout.flush()
        os._exit(0)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            try:
                await work
            except Exception as error:
                self.die(error)

        self._tasks.add(asyncio.create_task(run()))


def free_table_folder(tables: Path) -> Path:
    """Workers may share a state folder. Each takes the first tables that no other has, for as long as it lives."""
    for number in itertools.count():
        lock = tables / str(number) / "lock"
        try:
            StateLock(lock, "a worker").acquire(timeout=0)
        except CrawlstreamError as error:
            if isinstance(error.__cause__, OSError) and not is_locked(lock):
                raise
        else:
            break
    return lock.parent
