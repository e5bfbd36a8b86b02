"""Starts Kafka and the workers, runs one job to its end, and stops what it started."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.connection import connect, named_brokers
from crawlstream.crawl.monitor import CrawlMonitor
from crawlstream.crawl.output import OutputMarker
from crawlstream.crawl.preflight import (
    check_items,
    check_plugins,
    check_requirements,
    with_proxy_addresses,
    with_seed_addresses,
)
from crawlstream.crawl.workers import Workers, crawl_lock, member_prefix
from crawlstream.export.formats import PARQUET, check_output, ending_of
from crawlstream.export.items import Items
from crawlstream.failures import say
from crawlstream.jobs import definition
from crawlstream.jobs.display import StatusLine, describe_rules, examples_of, summarize
from crawlstream.jobs.files import STANDARD_OUTPUT
from crawlstream.jobs.seeds import SeedInput
from crawlstream.jobs.submission import Submission
from crawlstream.jobs.watch import JobWatcher, read_totals
from crawlstream.local.broker import LocalBroker
from crawlstream.local.process import StateLock
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.options import JobOptions, check_together
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader
from crawlstream.streams.security import KafkaConfig, read_kafka_config
from crawlstream.streams.setup import open_crawl

if TYPE_CHECKING:
    from crawlstream.extraction.live import LiveCounts

PARTITIONS = 4


@dataclass(frozen=True)
class CrawlRequest:
    seeds: SeedInput
    name: str | None
    options: Mapping[str, Any]
    output: str | None
    workers: int = 1
    items: Items | None = None


class _Line(StatusLine):
    """It is shown at every step, so it also looks out for the dashboard."""

    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self._workers = workers
        self._address: str | None = None

    def show(self, text: str) -> None:
        # A worker that is started again may get another port.
        if (address := self._workers.dashboard()) and address != self._address:
            self._address = address
            say(f"Dashboard: {address}")
        super().show(text)


def crawl(settings: Settings, order: CrawlRequest) -> int:
    """Returns the exit status."""
    started = time.monotonic()
    options = check_together(JobOptions(**order.options))
    check_requirements(settings, options)
    check_plugins(settings)
    settings = with_proxy_addresses(settings, options)
    summary = order.seeds.scan(say)
    name = definition.choose_name(order.name, summary, order.options)
    target = order.output or f"{name}.jsonl"
    check_output(target)
    if order.items:
        order.items.check(target)
    config = read_kafka_config(settings.kafka_config)
    partitions = settings.partitions or max(PARTITIONS, order.workers)
    settings = replace(with_seed_addresses(settings, summary.addresses), partitions=partitions, only_job=name)

    with contextlib.ExitStack() as stack:
        stack.enter_context(StateLock(crawl_lock(settings), "another crawl"))
        broker, workers, cluster = _start(stack, settings, config, order.workers)
        partitioner = Partitioner(open_crawl(cluster, settings))
        spec = _choose_job(cluster, settings, partitioner.partitions, name, order.options)
        if order.items:
            check_items(settings, spec.options, order.items.of)
        say(describe_rules(spec))
        if order.workers > 1 and not settings.redis_url:
            say("Without --redis-url, each worker applies --ip-delay and --max-rate alone.")
        if spec.options.revisit:
            say("Pages are revisited until you press Ctrl-C.")
        marker = OutputMarker(settings.state, spec)
        file = stack.enter_context(marker.open_file(target, order.items))
        if file.staged:
            say(f"Writing to {file.path}, which replaces {target} when the crawl has finished.")
        elif order.items:
            say("The table is written when the crawl ends or is interrupted, since only then are its columns known.")
        elif ending_of(target) == PARQUET:
            say(f"{target} appears when the crawl ends or is interrupted, since Parquet cannot be read before.")
        reader = stack.enter_context(Reader(cluster))
        watcher = JobWatcher(cluster, partitioner.partitions, spec, reader)
        fields = _field_counts(spec.options)
        monitor = CrawlMonitor(cluster, watcher, reader, file, broker, workers, fields.see if fields else None)
        try:
            with _Line(workers) as line:
                with Submission(cluster, partitioner, spec, summary.fingerprint) as submission:
                    submission.close_other_holds()
                    for _ in () if submission.done_before else submission.write(order.seeds.read()):
                        monitor.step(line, 0)
                        if watcher.state in ENDS:
                            break
                monitor.finish(line, submission.offset, lambda: marker.replace_target(file))
        except KeyboardInterrupt:
            say("Stopping. Run the same command again to go on from here.")
            if watcher.spec.options.revisit:  # this is how such a crawl ends
                workers.stop()
                monitor.write_the_rest()
                file.close()
                say(f"Wrote {_amount(file.count, order)} to {_place(file.path)}.")
            raise
        workers.stop()
        totals = watcher.totals
        if watcher.state in ENDS:  # its file is not whole, so it replaces no other
            marker.remove()
            file.close()
            held = f"with {_amount(file.count, order)} in {_place(file.path)}" if file.count else "with no page"
            if not file.count:
                file.discard()
            summarize(f"Error: The job was {watcher.state}, {held}.", totals, {})
            return 1
        if file.count < totals.pages:
            raise CrawlstreamError(f"Kafka still has only {file.count:,} of the job's {totals.pages:,} pages")
        if totals.pages:
            file.keep()
        else:
            file.discard()
        marker.remove()
        examples = examples_of(cluster, partitioner.partitions, totals)

    for remark in order.items.remarks() if order.items and totals.pages else ():
        say(remark)
    done = f"Finished in {time.monotonic() - started:.1f} s: {_amount(totals.pages, order)} in {_place(target)}."
    summarize(done if totals.pages else "Error: No page was fetched.", totals, examples)
    for remark in fields.lines() if fields and totals.pages else ():
        say(remark)
    return 0 if totals.pages else 1


def _field_counts(options: JobOptions) -> "LiveCounts | None":
    if not (options.extract or options.rules):
        return None
    from crawlstream.extraction.live import LiveCounts  # its imports would slow every crawl's start

    return LiveCounts(options)


def _amount(pages: int, order: CrawlRequest) -> str:
    return (f"{counted(order.items.rows, 'row')} from " if order.items else "") + counted(pages, "page")


def _place(target: str) -> str:
    return "standard output" if target == STANDARD_OUTPUT else target


def _start(
    stack: contextlib.ExitStack, settings: Settings, config: KafkaConfig, count: int
) -> tuple[LocalBroker | None, Workers, Cluster]:
    if named_brokers(settings, config):
        cluster = connect(settings, config)
        if any(not member.startswith(member_prefix(settings)) for member in cluster.group_members()):
            # Beside other workers, ours must serve their jobs too on the partitions that it is given.
            settings = replace(settings, only_job=None)
        return None, stack.enter_context(Workers(settings, count)), cluster
    broker = LocalBroker(settings.state)
    broker.launch()
    stack.callback(broker.stop)
    say("Starting Kafka.")
    settings = replace(settings, brokers=broker.address, kafka_config=None)
    workers = stack.enter_context(Workers(settings, count))  # they load while Kafka does
    broker.wait_ready()
    return broker, workers, connect(settings)


def _choose_job(
    cluster: Cluster, settings: Settings, partitions: int, name: str, options: Mapping[str, Any]
) -> JobSpec:
    catalog = Catalog(cluster)
    catalog.sync()
    spec = catalog.current.get(name)
    if spec is None:
        say(f"Starting the job {name}.")
        return definition.create(catalog, name, options)
    if catalog.state_of(spec) == "cancelled":
        say(f"The job {name} was cancelled. Crawling it afresh.")
        OutputMarker(settings.state, spec).remove()
        return definition.create(catalog, name, options)
    [totals] = read_totals(cluster, partitions, [spec], exact=True)
    if not totals.run:
        say(f"Starting the job {name}.")
    elif totals.running or (totals.scheduled and spec.options.revisit) or OutputMarker(settings.state, spec).exists():
        say(f"Resuming the job {name}, which has {counted(totals.pages, 'page')}.")
    else:
        say(f"The job {name} has finished before. Crawling it afresh.")
        return definition.create(catalog, name, options)
    spec = definition.amend(catalog, spec, options, begun=totals.run > 0)
    if catalog.state_of(spec) == "paused":
        say("It was paused, and is now resumed.")
        catalog.order(spec, "running")
    return spec
