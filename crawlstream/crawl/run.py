"""Starts Kafka and the workers, runs one job to its end, and stops what it started."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.connection import connect, named_brokers
from crawlstream.crawl.output import Marker
from crawlstream.crawl.workers import Workers, member_prefix, with_seed_addresses
from crawlstream.failures import say
from crawlstream.jobs import definition
from crawlstream.jobs.display import Meter, StatusLine, describe_rules, examples_of, summarize
from crawlstream.jobs.files import STANDARD_OUTPUT, RecordFile, check_target
from crawlstream.jobs.records import belongs_to, ends_of, starts_of
from crawlstream.jobs.seeds import SeedInput
from crawlstream.jobs.submission import Submission
from crawlstream.jobs.watch import Watch, read_totals
from crawlstream.local.broker import LocalBroker
from crawlstream.local.process import StateLock
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.manifest import Placement
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader
from crawlstream.streams.security import KafkaConfig, read_kafka_config
from crawlstream.streams.setup import open_crawl

PARTITIONS = 4


@dataclass(frozen=True)
class Order:
    seeds: SeedInput
    name: str | None
    options: Mapping[str, Any]
    output: str | None
    workers: int = 1


def crawl(settings: Settings, order: Order) -> int:
    """Returns the exit status."""
    started = time.monotonic()
    survey = order.seeds.survey(say)
    name = definition.choose_name(order.name, survey, order.options)
    target = order.output or f"{name}.jsonl"
    check_target(target)
    config = read_kafka_config(settings.kafka_config)
    partitions = settings.partitions or max(PARTITIONS, order.workers)
    settings = replace(with_seed_addresses(settings, survey.addresses), partitions=partitions, only_job=name)

    with contextlib.ExitStack() as stack:
        stack.enter_context(StateLock(settings.state / "crawl.lock", "another crawl"))
        broker, workers, cluster = _start(stack, settings, config, order.workers)
        placement = Placement(open_crawl(cluster, settings))
        spec = _choose_job(cluster, settings, placement.partitions, name, order.options)
        say(describe_rules(spec))
        marker = Marker(settings.state, spec)
        file = stack.enter_context(marker.open_file(target))
        if file.aside:
            say(f"Writing to {file.path}, which replaces {target} when the crawl has finished.")
        reader = stack.enter_context(Reader(cluster))
        follower = _Follower(cluster, Watch(cluster, placement.partitions, spec, reader), reader, file, broker, workers)
        try:
            with StatusLine() as line:
                with Submission(cluster, placement, spec, survey.fingerprint) as submission:
                    submission.close_other_holds()
                    for _ in () if submission.done_before else submission.write(order.seeds.read()):
                        follower.step(line, 0)
                totals = follower.finish(line, submission.offset)
        except KeyboardInterrupt:
            say("Stopping. Run the same command again to go on from here.")
            raise
        workers.stop()
        if file.count < totals.pages:
            raise CrawlstreamError(f"Kafka still has only {file.count:,} of the job's {totals.pages:,} pages")
        if totals.pages:
            file.keep()
        else:
            file.discard()
        marker.remove()
        examples = examples_of(cluster, placement.partitions, totals)

    where = "standard output" if target == STANDARD_OUTPUT else target
    done = f"Finished in {time.monotonic() - started:.1f} s: {counted(totals.pages, 'page')} in {where}."
    summarize(done if totals.pages else "Error: No page was fetched.", totals, examples)
    return 0 if totals.pages else 1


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
    [totals] = read_totals(cluster, partitions, [spec], exact=True)
    if not totals.run:
        say(f"Starting the job {name}.")
    elif totals.running or Marker(settings.state, spec).exists():
        say(f"Resuming the job {name}, which has {counted(totals.pages, 'page')}.")
    else:
        say(f"The job {name} has finished before. Crawling it afresh.")
        return definition.create(catalog, name, options)
    return definition.amend(catalog, spec, options, begun=totals.run > 0)


class _Follower:
    """Writes the pages as they arrive, shows progress, and keeps the processes alive."""

    def __init__(
        self,
        cluster: Cluster,
        watch: Watch,
        reader: Reader,
        file: RecordFile,
        broker: LocalBroker | None,
        workers: Workers,
    ) -> None:
        self._cluster = cluster
        self._topic = cluster.names.pages
        self._watch = watch
        self._reader = reader
        self._file = file
        self._broker = broker
        self._workers = workers
        self._meter = Meter()
        self._ours = belongs_to(watch.totals.job)

    def step(self, line: StatusLine, timeout: float) -> None:
        records = self._reader.poll(timeout)
        self._watch.take(records)
        self._file.write([r.value() or b"" for r in records if r.topic() == self._topic and self._ours(r)])
        totals = self._watch.totals
        self._reader.add(starts_of(totals, self._topic))
        line.show(self._meter.describe(totals, time.monotonic()) if totals.run else "Waiting for the workers")
        self._workers.check(totals.pages + totals.unfetched)
        if self._broker and not self._broker.alive():
            say("Kafka died. Starting it again.")
            self._broker.start()

    def finish(self, line: StatusLine, offset: int) -> Totals:
        while True:
            self.step(line, 0.1)
            totals = self._watch.totals
            if self._watch.finished(offset):
                ends = ends_of(self._cluster, totals, self._topic)
                if all(self._reader.positions[place] >= end for place, end in ends.items()):
                    return totals
