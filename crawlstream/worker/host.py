"""A worker from its start to its end."""

import asyncio
import contextlib
import gc
import itertools
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Coroutine
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.agents.jobs.registry import JobRegistry
from crawlstream.agents.pipeline import PartitionPipeline
from crawlstream.agents.resources import WorkerResources
from crawlstream.agents.setup import new_fetcher, open_plugins
from crawlstream.connection import connect
from crawlstream.dashboard import Dashboard
from crawlstream.failures import describe_failure, say
from crawlstream.local.process import StateLock, is_locked
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.faust_hooks import App
from crawlstream.streams.lag import InputLag
from crawlstream.streams.maintenance import run_maintenance
from crawlstream.streams.ownership import PartitionOwner
from crawlstream.streams.setup import open_crawl
from crawlstream.worker.endpoints import serve_endpoints
from crawlstream.worker.gauges import Gauges
from crawlstream.worker.health import Health
from crawlstream.worker.logs import set_up_logging
from crawlstream.worker.metrics import Metrics
from crawlstream.worker.telemetry import open_telemetry

log = logging.getLogger(__name__)

SESSION_SECONDS = 10.0
DRAIN_SECONDS = 8.0
_EXIT_SECONDS = 9.5
_TRACES_SECONDS = 2.0
_BROWSER_SECONDS = 1.0


class WorkerHost:
    """The process that the Faust app runs in: it connects to Kafka, builds the worker's parts, and stops them."""

    owner: PartitionOwner[PartitionPipeline]

    def __init__(self, app: App, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._name = settings.instance_id or f"{socket.gethostname()}-{os.getpid()}"
        self._cluster: Cluster
        self._resources: WorkerResources | None = None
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
        if known and self._resources:  # no page is to blame
            self._resources.crash_journal.clear()
        try:
            if self._settings.log_format == "json":
                log.critical("Error: %s", message)
            else:
                say(f"Error: {message}")
        finally:
            os._exit(status)

    async def _prepare(self) -> None:
        settings = self._settings
        telemetry = open_telemetry(settings, self._name, self.die)
        plugins = open_plugins(settings)
        health = Health(settings.watchdog, self.die)
        self._spawn(health.watch(telemetry.metrics.loop_lag.observe))
        folder = _free_table_folder(settings)
        cluster = self._cluster = await asyncio.to_thread(connect, settings)
        manifest = await asyncio.to_thread(open_crawl, cluster, settings)

        jobs = JobRegistry(partial(Catalog, cluster), settings.only_job)
        jobs.catalog.follow(self.die)
        fetcher = new_fetcher(settings, plugins)
        resources = WorkerResources(
            settings, self._name, folder, cluster, Partitioner(manifest), jobs, fetcher, plugins, telemetry
        )
        await resources.redis.check()
        await asyncio.to_thread(resources.crash_guard.report_last_crash)
        self._resources = resources

        group = self._app.group
        new_pipeline = partial(PartitionPipeline, worker=resources)
        self.owner = PartitionOwner(cluster, folder, manifest.partitions, new_pipeline, group, self.die)
        health.attach(self.owner, group, self._session_seconds())
        gauges = Gauges(self.owner, resources.dispatcher, InputLag(cluster, self.owner, group))
        metrics = Metrics(resources.metrics, gauges, health, resources.redis, manifest.partitions)
        dashboard = Dashboard(cluster, manifest, settings)
        address = serve_endpoints(settings.http, health, metrics=metrics.page, dashboard=dashboard)
        log.info("Joining %s on %s. Health checks are at %s", cluster.names.group, cluster.brokers, address)
        self._spawn(run_maintenance(self.owner, cluster, group.commit_offsets))
        self._prepared = True
        # Most objects here die by their reference count, and those made so far live for good.
        gc.freeze()
        gc.set_threshold(50_000, 20, 20)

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
        log.info("Stopping: waiting up to %g s for open requests", DRAIN_SECONDS)
        resources = self._resources
        assert resources is not None
        self._committed = await self.owner.stop(DRAIN_SECONDS)
        await self._app.group.commit_offsets(self.owner.positions())
        self.owner.close()
        resources.crash_journal.clear()
        await self._app.group.leave()
        with contextlib.suppress(TimeoutError):  # the browser also ends when this process does
            await asyncio.wait_for(resources.renderer.aclose(), _BROWSER_SECONDS)
        if resources.tracer:
            with contextlib.suppress(TimeoutError):  # a collector that is down must not hold up the stop
                await asyncio.wait_for(asyncio.to_thread(resources.tracer.close), _TRACES_SECONDS)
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


def _free_table_folder(settings: Settings) -> Path:
    """Workers may share a state folder. Each takes the first tables that no other has, for as long as it lives."""
    tables = settings.state / "tables" / settings.prefix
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
