"""`pause`, `resume`, `cancel`, `delete`, `update` and `retry`."""

import contextlib
from typing import Any

import click

from crawlstream.cli.flags import job_of, kafka_flags, option_flags, settings_of, worker_flags
from crawlstream.cli.sessions import CommandSession, open_session
from crawlstream.crawl.preflight import check_requirements, with_proxy_addresses, with_seed_addresses
from crawlstream.crawl.workers import temporary_worker
from crawlstream.failures import say
from crawlstream.jobs import control
from crawlstream.jobs import retry as retrying
from crawlstream.jobs.display import wait_for
from crawlstream.jobs.formatting import change_line
from crawlstream.jobs.seeds import SeedInput
from crawlstream.schemas.control import ENDS
from crawlstream.schemas.errors import CrawlstreamError
from crawlstream.schemas.jobs import job_name
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted

_job = click.argument("name", metavar="JOB", callback=lambda context, parameter, text: job_name(text))


@click.command()
@_job
@kafka_flags
def pause(name: str, **flags: Any) -> None:
    """Stop a job's requests, and keep its queues."""
    with open_session(settings_of(flags)) as session:
        say(f"Paused {name}." if control.pause(session, name) else f"{name} is already paused.")


@click.command()
@_job
@kafka_flags
def resume(name: str, **flags: Any) -> None:
    """Let a paused job go on."""
    with open_session(settings_of(flags)) as session:
        say(f"Resumed {name}." if control.resume(session, name) else f"{name} is not paused.")
        if session.woken:
            say("No crawl is running here. The job goes on when you run its `crawl` command again.")


@click.command()
@_job
@kafka_flags
def cancel(name: str, **flags: Any) -> None:
    """End a job for good. Its queued URLs become unfetched."""
    settings = settings_of(flags)
    with open_session(settings) as session:
        say(f"Cancelled {name}." if control.cancel(session, name) else f"{name} is already cancelled.")
        if session.lacks_workers(settings):
            with temporary_worker(settings, session.cluster) as keep_alive:
                wait_for(session, session.job(name), 0, keep_alive)


@click.command()
@_job
@kafka_flags
def delete(name: str, **flags: Any) -> None:
    """End a job, and free its state and its name. Its records stay in the output topics."""
    settings = settings_of(flags)
    with open_session(settings) as session:
        deletion = control.delete(session, name)
        if session.lacks_workers(settings):
            with temporary_worker(settings, session.cluster) as keep_alive:
                control.wait_until_freed(session, deletion, keep_alive)
    say(f"Deleted {name}. Its records stay in the output topics.")


@click.command()
@_job
@option_flags
@kafka_flags
def update(name: str, **flags: Any) -> None:
    """Change a job's options while it runs. `none` takes a limit away.

    A list or table, such as --extract or --headers, is replaced as a whole.
    --scope, --include, --exclude, --ignore-params and --max-pages cannot be changed.
    """
    settings, (_, options) = settings_of(flags), job_of(flags)
    if not options:
        raise click.UsageError("Give an option to change, such as --delay 2, or --config FILE.")
    with open_session(settings) as session:
        changes = control.update(session, name, options)
    say(f"Updated {name}:" if changes else f"{name} already has these options.")
    for change in changes:
        say(change_line(change))


@click.command()
@_job
@click.option("--reason", "reasons", metavar="REASONS", multiple=True, help="Such as timeout,host_down or blocked.")
@click.option("--status", "statuses", metavar="CODES", multiple=True, help="Such as 429,5xx.")
@click.option("--wait", is_flag=True, help="Show progress until the job has finished.")
@kafka_flags
@worker_flags
def retry(name: str, reasons: tuple[str, ...], statuses: tuple[str, ...], wait: bool, **flags: Any) -> int:
    """Queue failed URLs again: by default, those of every passing kind of failure.

    After `crawl` has exited, --wait starts a worker, which takes the flags from --http on.
    """
    settings, wanted = settings_of(flags), retrying.choose_failures(reasons, statuses)
    with open_session(settings) as session:
        retried = retrying.retry(session, name, wanted, say)
        if not retried.retries:
            say(f"{name} has no such failures to retry.")
            return 0
        say(f"Queued {counted(len(retried.retries), 'URL')} of {name} again.")
        if session.catalog.state_of(retried.spec) == "paused":
            say("The job is paused. `crawlstream resume` lets it go on.")
        if wait:
            return _wait_for_retries(session, settings, retried)
        if session.lacks_workers(settings):
            say("No crawl is running here. Run the job's `crawl` command again to fetch them.")
    return 0


def _wait_for_retries(session: CommandSession, settings: Settings, retried: retrying.RetryResult) -> int:
    spec, before, alone = retried.spec, retried.before, session.lacks_workers(settings)
    if alone:  # as `crawl` would
        seeds = SeedInput(list({order.seed for order in retried.retries}), None).scan(say)
        settings = with_proxy_addresses(with_seed_addresses(settings, seeds.addresses), spec.options)
        check_requirements(settings, spec.options)
    with (
        temporary_worker(settings, session.cluster, spec.name)
        if alone
        else contextlib.nullcontext(lambda: None) as keep_alive
    ):
        watcher = wait_for(session, spec, retried.offset, keep_alive)
    if watcher.state in ENDS:
        raise CrawlstreamError(f"The job was {watcher.state}")
    totals = watcher.totals
    pages, errors = totals.pages - before.pages, totals.errors - before.errors
    say(
        f"Finished: {counted(pages, 'more page')}, {errors:,} of them with a status of 400 or more, "
        f"and {totals.unfetched - before.unfetched:,} more unfetched."
    )
    if alone and pages:
        say("`crawlstream export` writes the job's pages to a file.")
    return 0 if pages else 1
