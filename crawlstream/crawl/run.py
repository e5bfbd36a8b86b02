"""Starts Kafka and the workers, runs one job to its end, and stops what it started."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.connection import connect, named_brokers
from crawlstream.crawl.monitor import CrawlMonitor
from crawlstream.crawl.output import Output, OutputMarker
from crawlstream.crawl.preflight import (
    check_items,
    check_plugins,
    check_requirements,
    with_proxy_addresses,
    with_seed_addresses,
)
from crawlstream.crawl.workers import Workers, crawl_lock, member_prefix
from crawlstream.export.documents import DocumentCounts, is_folder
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
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.option_checks import check_together
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.reader import Reader
from crawlstream.streams.security import KafkaConfig, read_kafka_config
from crawlstream.streams.setup import open_crawl

if TYPE_CHECKING:
    from crawlstream.extraction.live import LiveCounts

PARTITIONS = 4  # for the topics that a crawl creates, unless it has more workers


@dataclass(frozen=True)
class CrawlRequest:
    """The arguments of `crawl`. `options` holds only the job options that the user gave."""

    seeds: SeedInput
    name: str | None
    options: Mapping[str, Any]
    output: str | None
    workers: int = 1
    items: Items | None = None
    documents: DocumentCounts = field(default_factory=DocumentCounts)  # filled in if the output is a folder

    @property
    def to_folder(self) -> bool:
        return self.output is not None and is_folder(self.output)

    @property
    def new_job_options(self) -> Mapping[str, Any]:
        """The options of a job that is not resumed. For a folder, Markdown joins the default of --keep."""
        if self.to_folder and "keep" not in self.options:
            return {**self.options, "keep": (*JobOptions().keep, "markdown")}
        return self.options


class _CrawlStatusLine(StatusLine):
    """A status line that also prints the dashboard's URL, as soon as it is known and whenever it changes."""

    def __init__(self, workers: Workers) -> None:
        super().__init__()
        self._workers = workers
        self._address: str | None = None

    def show(self, text: str) -> None:
        # A worker that is started again may get another port.
        address = self._workers.dashboard()
        if address and address != self._address:
            self._address = address
            say(f"Dashboard: {address}")
        super().show(text)


def crawl(settings: Settings, request: CrawlRequest) -> int:
    """Runs a crawl to its end, prints its summary, and returns the exit status."""
    started = time.monotonic()

    # Everything that can be checked is checked before Kafka is started.
    options = check_together(JobOptions(**request.new_job_options))
    if request.to_folder and "markdown" not in options.keep:
        raise InputError("A folder of documents needs Markdown. Add markdown to --keep, or leave --keep out")
    check_requirements(settings, options)
    check_plugins(settings)
    settings = with_proxy_addresses(settings, options)
    seeds = request.seeds.scan(say)
    name = definition.choose_name(request.name, seeds, request.new_job_options)
    target = request.output or f"{name}.jsonl"
    check_output(target)
    if request.items:
        request.items.check(target)
    config = read_kafka_config(settings.kafka_config)
    settings = with_seed_addresses(settings, seeds.addresses)
    settings = replace(settings, partitions=settings.partitions or max(PARTITIONS, request.workers), only_job=name)

    with contextlib.ExitStack() as stack:
        stack.enter_context(StateLock(crawl_lock(settings), "another crawl"))
        broker, workers, cluster = _start_cluster(stack, settings, config, request.workers)
        partitioner = Partitioner(open_crawl(cluster, settings))
        spec = _choose_job(cluster, settings, partitioner.partitions, name, request)
        if request.items:
            check_items(settings, spec.options, request.items.of)
        _announce_job(spec, settings, request)
        marker = OutputMarker(settings.state, spec)
        file: Output
        if request.to_folder:
            file = marker.open_folder(target, request.documents)
        else:
            file = stack.enter_context(marker.open_file(target, request.items))
        _announce_output(file, target, request)
        reader = stack.enter_context(Reader(cluster))
        watcher = JobWatcher(cluster, partitioner.partitions, spec, reader)
        fields = _field_counts(spec.options)
        monitor = CrawlMonitor(cluster, watcher, reader, file, broker, workers, fields.add if fields else None)
        try:
            with _CrawlStatusLine(workers) as line:
                with Submission(cluster, partitioner, spec, seeds.fingerprint) as submission:
                    submission.close_other_holds()
                    if not submission.done_before:
                        for _ in submission.write(request.seeds.read()):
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
                _say_remarks(request.documents.remarks())
                say(f"Wrote {_describe_amount(file.count, request)} to {_describe_target(file.path)}.")
            raise
        workers.stop()
        totals = watcher.totals
        if watcher.state in ENDS:
            marker.remove()
            _report_ended_early(watcher, file, request)
            return 1
        _finish_file(file, totals.pages)
        marker.remove()
        examples = examples_of(cluster, partitioner.partitions, totals)

    if not totals.pages:
        summarize("Error: No page was fetched.", totals, examples)
        return 1
    if request.items:
        _say_remarks(request.items.remarks())
    _say_remarks(request.documents.remarks())
    result = f"{_describe_amount(totals.pages, request)} in {_describe_target(target)}"
    summarize(f"Finished in {time.monotonic() - started:.1f} s: {result}.", totals, examples)
    if fields:
        _say_remarks(fields.lines())
    return 0


def _say_remarks(remarks: Iterable[str]) -> None:
    for remark in remarks:
        say(remark)


def _announce_job(spec: JobSpec, settings: Settings, request: CrawlRequest) -> None:
    say(describe_rules(spec))
    if request.workers > 1 and not settings.redis_url:
        say("Without --redis-url, each worker applies --ip-delay and --max-rate alone.")
    if spec.options.revisit:
        say("Pages are revisited until you press Ctrl-C.")


def _announce_output(file: Output, target: str, request: CrawlRequest) -> None:
    """Explains it if the target will not grow as pages arrive."""
    if file.staged:
        say(f"Writing to {file.path}, which replaces {target} when the crawl has finished.")
    elif request.items:
        say("The table is written when the crawl ends or is interrupted, since only then are its columns known.")
    elif ending_of(target) == PARQUET:
        say(f"{target} appears when the crawl ends or is interrupted, since Parquet cannot be read before.")


def _report_ended_early(watcher: JobWatcher, file: Output, request: CrawlRequest) -> None:
    """Closes the file of a job that was cancelled or deleted. Being incomplete, it replaces no other file."""
    file.close()
    if file.count:
        result = f"{_describe_amount(file.count, request)} in {_describe_target(file.path)}"
    else:
        result = "no page"
        file.discard()
    summarize(f"Error: The job was {watcher.state}, with {result}.", watcher.totals, {})


def _finish_file(file: Output, pages: int) -> None:
    """Makes the file the target if it holds all the job's pages, and removes it if there are none."""
    if file.count < pages:
        raise CrawlstreamError(f"Kafka still has only {file.count:,} of the job's {pages:,} pages")
    if pages:
        file.keep()
    else:
        file.discard()


def _field_counts(options: JobOptions) -> "LiveCounts | None":
    """Returns a counter of the extracted fields, for the summary, if the job extracts any."""
    if not (options.extract or options.rules):
        return None
    from crawlstream.extraction.live import LiveCounts  # its imports would slow every crawl's start

    return LiveCounts(options)


def _describe_amount(pages: int, request: CrawlRequest) -> str:
    if request.items:
        return f"{counted(request.items.rows, 'row')} from {counted(pages, 'page')}"
    if request.to_folder:
        return f"{counted(request.documents.written, 'document')} from {counted(pages, 'page')}"
    return counted(pages, "page")


def _describe_target(target: str) -> str:
    return "standard output" if target == STANDARD_OUTPUT else target


def _start_cluster(
    stack: contextlib.ExitStack, settings: Settings, config: KafkaConfig, count: int
) -> tuple[LocalBroker | None, Workers, Cluster]:
    """Starts `count` workers, and the local broker unless the user names brokers. `stack` stops them."""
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


def _choose_job(cluster: Cluster, settings: Settings, partitions: int, name: str, request: CrawlRequest) -> JobSpec:
    """Resumes the job of this name if it is unfinished, and otherwise creates it afresh."""
    options = request.new_job_options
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
    if request.to_folder and totals.run and "markdown" not in spec.options.keep:
        raise InputError(
            f"The job {name} has begun without Markdown, which a folder of documents needs. Give another --job"
        )
    if "markdown" in spec.options.keep:
        options = request.options  # the job's own --keep stands
    spec = definition.amend(catalog, spec, options, begun=totals.run > 0)
    if catalog.state_of(spec) == "paused":
        say("It was paused, and is now resumed.")
        catalog.set_state(spec, "running")
    return spec
