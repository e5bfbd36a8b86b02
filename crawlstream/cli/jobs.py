"""`submit` and `export`."""

from datetime import UTC, datetime
from typing import Any

import click

from crawlstream.cli.flags import job_flags, job_name, job_of, kafka_flags, settings_of, topic_flags
from crawlstream.cli.sessions import open_session
from crawlstream.connection import connect
from crawlstream.failures import say
from crawlstream.jobs import definition
from crawlstream.jobs.display import StatusLine, describe_rules, examples_of, summarize
from crawlstream.jobs.export import Selection
from crawlstream.jobs.export import export as write_export
from crawlstream.jobs.files import STANDARD_OUTPUT, check_target
from crawlstream.jobs.records import read_records
from crawlstream.jobs.seeds import seed_input
from crawlstream.jobs.session import Session
from crawlstream.jobs.submission import Submission
from crawlstream.jobs.waiting import wait_for
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import DEFAULT_JOB, JobSpec
from crawlstream.schemas.units import counted
from crawlstream.schemas.urls import hostname_of, seed_url
from crawlstream.streams.setup import open_crawl


@click.command()
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--wait", is_flag=True, help="Show progress until the job has finished.")
@click.option("--end-input", is_flag=True, help="Give up on earlier submissions that were cut off.")
@job_flags
@kafka_flags
@topic_flags
def submit(urls: tuple[str, ...], wait: bool, end_input: bool, **flags: Any) -> int:
    """Start a job on a running cluster, or add seeds to one. Prints its name.

    With no seeds it only defines the job. The job `default` takes the seeds that name none.
    """
    settings, (name, options) = settings_of(flags), job_of(flags)
    with seed_input(urls, flags["seeds"]) as seeds:
        survey = seeds.survey(say)
        if not (name or survey.count):
            raise click.UsageError(f"Give a URL or --seeds FILE, or --job NAME to define a job such as {DEFAULT_JOB}.")
        name = definition.choose_name(name, survey, options)
        cluster = connect(settings)
        session = Session(cluster, open_crawl(cluster, settings))
        catalog, spec = session.catalog, _define(session, name, options)
        click.echo(spec.name)
        say(describe_rules(spec))
        with Submission(cluster, session.placement, spec, survey.fingerprint) as submission, StatusLine() as line:
            if submission.skipped:
                say(f"Going on after the {counted(submission.skipped, 'seed')} that were submitted before.")
            for count in submission.write(seeds.read()) if survey.count else ():
                line.show(f"{count:,} of {survey.count:,} seeds submitted")
                catalog.sync()
                if (state := catalog.state_of(spec)) in ENDS:
                    raise CrawlstreamError(f"The job was {state}, after {counted(count, 'seed')}")
            if end_input:
                submission.close_other_holds()
    say(f"Submitted {counted(survey.count, 'seed')} to {spec.name}." if survey.count else f"Defined {spec.name}.")
    if catalog.state_of(spec) == "paused":
        say("The job is paused. `crawlstream resume` lets it go on.")
    return _wait(session, spec, submission.offset) if wait else 0


def _define(session: Session, name: str, options: dict[str, Any]) -> JobSpec:
    catalog = session.catalog
    catalog.sync()
    if name not in catalog.current:
        return definition.create(catalog, name, options)
    [totals] = read_totals(session.cluster, session.partitions, [catalog.current[name]])
    return definition.amend(catalog, catalog.current[name], options, begun=totals.run > 0)


def _wait(session: Session, spec: JobSpec, offset: int) -> int:
    watch = wait_for(session, spec, offset)
    totals = watch.totals
    if watch.state in ENDS:
        summarize(f"Error: The job was {watch.state}, after {counted(totals.pages, 'page')}.", totals, {})
        return 1
    headline = f"Finished: {counted(totals.pages, 'page')}." if totals.pages else "Error: No page was fetched."
    summarize(headline, totals, examples_of(session.cluster, session.partitions, totals))
    if watch.revisiting:
        say(f"The job goes on, with {counted(totals.scheduled, 'revisit')} scheduled.")
    return 0 if totals.pages else 1


@click.command()
@click.option("--job", metavar="NAME", help="[every job]")
@click.option("-o", "--output", metavar="FILE", required=True, help="A .jsonl or .jsonl.gz file, or -.")
@click.option("--topic", type=click.Choice(["pages", "links", "unfetched"]), default="pages", help="[pages]")
@click.option("--domain", metavar="NAME", help="Only this domain and its subdomains.")
@click.option("--since", metavar="TIME", help="From this time on, such as 2026-03-01 or 2026-03-01T12:00Z. [UTC]")
@click.option("--until", metavar="TIME", help="Before this time.")
@kafka_flags
def export(job: str | None, output: str, topic: str, **flags: Any) -> None:
    """Write what has been crawled to a file, as JSON Lines."""
    settings = settings_of(flags)
    selection = Selection(_domain(flags["domain"]), _time("--since", flags["since"]), _time("--until", flags["until"]))
    check_target(output)
    with open_session(settings) as session, StatusLine() as line:
        cluster, partitions = session.cluster, session.partitions
        totals = None
        if job is not None:
            [totals] = read_totals(cluster, partitions, [session.job(job_name(job))])
            if totals.running:
                say(f"The job {job} has not finished. This is what it has so far.")
        records = read_records(cluster, partitions, getattr(cluster.names, topic), totals, say)
        count = write_export(records, selection, output, lambda count: line.show(f"{count:,} records written"))
    say(f"Wrote {counted(count, 'record')} to {'standard output' if output == STANDARD_OUTPUT else output}.")


def _domain(text: str | None) -> str | None:
    try:
        return None if text is None else hostname_of(seed_url(text)).rstrip(".")
    except ValueError:
        raise InputError(f"--domain must be a name such as example.com, not {text!r}") from None


def _time(flag: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InputError(f"{flag} must be a time such as 2026-03-01 or 2026-03-01T12:00Z, not {text!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
