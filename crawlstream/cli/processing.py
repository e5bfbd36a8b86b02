"""The `process` command, which runs a user's processor on Kafka or on a file."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from typing import TYPE_CHECKING, Any, TextIO

import click
import msgspec

from crawlstream.cli.flags import kafka_flags, member_flags, process_flags, settings_of, topic_flags
from crawlstream.failures import say
from crawlstream.schemas.domains import bundled_suffix_list
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted
from crawlstream.schemas.version import FORMAT
from crawlstream.streams.names import Names
from crawlstream.streams.topics import DEFAULT_PARTITIONS

if TYPE_CHECKING:
    from crawlstream.processors import Processor


@click.command()
@click.argument("reference", metavar="MODULE:NAME")
@click.option("--from", "path", metavar="FILE", help="Try it on an exported file, with no Kafka. - is standard input.")
@kafka_flags
@topic_flags
@process_flags
@member_flags
def process(reference: str, path: str | None, **flags: Any) -> int:
    """Run a stream processor of your own: a function with @processor.

    MODULE is installed, or in this folder, or a path that ends in .py. Start as many as its topic has partitions.
    With --from it prints what it would write, as JSON Lines, and exits 1 if a record failed.
    """
    from crawlstream.processors.loading import loaded_processor

    settings = settings_of(flags)
    if path is None:
        for signum in (signal.SIGTERM, signal.SIGINT):  # until it installs its own, with nothing to hand over
            signal.signal(signum, lambda *_: os._exit(0))
        with loaded_processor(reference) as processor:
            from crawlstream.processors.host import run_processor

            run_processor(processor, settings)
    output = sys.stdout
    # What the user's code prints must not get into the JSON Lines.
    with contextlib.redirect_stdout(sys.stderr), loaded_processor(reference) as processor:
        return _try_on_file(processor, os.path.expanduser(path), settings, output)


def _try_on_file(processor: "Processor", path: str, settings: Settings, output: TextIO) -> int:
    from crawlstream.processors.files import PrintedRecord, read_file
    from crawlstream.processors.trial import Trial

    has_shown_failure = False

    def show(record: PrintedRecord) -> None:
        nonlocal has_shown_failure
        click.echo(msgspec.json.encode(record), file=output)
        if record.topic.endswith(".failed") and not has_shown_failure:
            has_shown_failure = True
            say(f"The first record that failed is {record.key or 'one with no key'}:")
            for line in record.value["traceback"].splitlines():
                say(line)

    logging.getLogger("crawlstream.processors.task").setLevel(logging.ERROR)  # failures are in the output
    partitions = settings.partitions or DEFAULT_PARTITIONS
    partitioner = Partitioner(Manifest(FORMAT, partitions, "", "", "", bundled_suffix_list()))
    trial = Trial(processor, Names(settings.prefix), partitioner, show)
    asyncio.run(trial.run(read_file(path, processor.reads, partitioner, say)))
    counters = trial.counters
    written = sum(counters.written.values())
    say(f"{counted(counters.records, 'record')} read, {written:,} written, {counters.failures:,} failed.")
    return 1 if counters.failures else 0
