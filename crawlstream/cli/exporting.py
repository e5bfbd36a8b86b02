"""The command `export`. Its work is done in `crawlstream.export`."""

import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from crawlstream.cli.flags import FORMATS, kafka_flags, settings_of
from crawlstream.cli.items import TOPIC_HELP, item_flags, items_of, say_written
from crawlstream.cli.sessions import open_session
from crawlstream.export.documents import is_folder
from crawlstream.export.follow import Follower
from crawlstream.export.formats import check_output
from crawlstream.export.once import export_once
from crawlstream.export.request import ExportRequest, FollowOptions
from crawlstream.export.storage import is_s3
from crawlstream.failures import say
from crawlstream.jobs.display import StatusLine
from crawlstream.jobs.export import Selection
from crawlstream.jobs.files import is_stream
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import job_name
from crawlstream.schemas.records import EXPORTED
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import counted, parse_seconds, parse_size
from crawlstream.schemas.urls import hostname_of, seed_url

N = TypeVar("N", int, float)

_MAX_S3_ROLL_SIZE = 4 * 2**30


@click.command()
@click.option("--job", metavar="NAME", help="[every job]")
@click.option("-o", "--output", metavar="FILE", required=True, help=f"{FORMATS} A file may be s3://BUCKET/FILE.")
@click.option("--topic", type=click.Choice(list(EXPORTED)), help=TOPIC_HELP)
@click.option("--domain", metavar="NAME", help="Only this domain and its subdomains.")
@click.option("--since", metavar="TIME", help="From this time on, such as 2026-03-01 or 2026-03-01T12:00Z. [UTC]")
@click.option("--until", metavar="TIME", help="Before this time.")
@item_flags
@click.option("--follow", is_flag=True, help="Go on until stopped, writing rolling files named after FILE.")
@click.option("--roll-size", metavar="SIZE", help="With --follow, finish a file at this size. [128MiB]")
@click.option("--roll-age", metavar="TIME", help="With --follow, finish a file this long after it was begun. [5m]")
@click.option("--group", metavar="NAME", help="With --follow, join the group PREFIX.export.NAME. [one for each FILE]")
@click.option("--session-timeout", metavar="TIME", help="A silent follower then loses its partitions. [10]")
@kafka_flags
def export(job: str | None, output: str, topic: str | None, follow: bool = False, **flags: Any) -> None:
    """Write what has been crawled to a file, whose ending chooses the format, or to a folder."""
    settings = settings_of(flags)
    selection = Selection(
        domain=_parse_domain(flags["domain"]),
        since=_parse_time("--since", flags["since"]),
        until=_parse_time("--until", flags["until"]),
    )
    name = None if job is None else job_name(job)
    request = ExportRequest(output, topic or "pages", name, selection, items_of(flags))
    check_output(output, request.kind, allow_s3=True)
    if request.items:
        request.items.check(output, request.kind)
        if follow:
            raise InputError("--follow cannot write a table of items, whose columns are known only at the end")
    if follow:
        _follow(settings, request, _rolling_of(settings, flags))
        return
    for key in "roll_size", "roll_age", "group":
        if flags.get(key) is not None:
            raise InputError(f"--{key.replace('_', '-')} needs --follow")
    with open_session(settings) as session, StatusLine() as line:
        # A folder or table of a tracked job's pages would lack all that answered 304.
        if topic is None and name and (request.items or is_folder(output)) and session.job(name).options.tracks:
            request = replace(request, kind="documents")
        count = export_once(session, request, say, line.show)
    say_written(request, counted(count, "record"))


def _follow(settings: Settings, request: ExportRequest, rolling: FollowOptions) -> None:
    """Runs `export --follow`. The first signal lets it finish its files, and a second one interrupts it."""
    if is_stream(request.target) or is_folder(request.target):
        raise InputError("--follow writes rolling files, so -o must name one, such as out/pages.parquet")
    if request.kind == "documents":
        raise InputError("Rolling files of documents would lack the deletions. Follow --topic changes instead")
    if is_s3(request.target) and rolling.size > _MAX_S3_ROLL_SIZE:
        raise InputError("--roll-size can be at most 4GiB for s3://, since S3 cannot copy an object of over 5 GB")
    signals: list[int] = []

    def stop(signum: int, _: object) -> None:
        if signals:
            raise KeyboardInterrupt
        signals.append(signum)

    with open_session(settings) as session, StatusLine() as line:
        follower = Follower(session, request, rolling, say, line.show)
        for signum in signal.SIGINT, signal.SIGTERM:
            signal.signal(signum, stop)
        follower.run(lambda: bool(signals))
    say(f"Wrote {counted(follower.records, 'record')} to {counted(follower.files, 'file')}.")
    if signals == [signal.SIGINT]:
        raise KeyboardInterrupt


def _rolling_of(settings: Settings, flags: Mapping[str, Any]) -> FollowOptions:
    group = flags["group"]
    if group is not None and not re.fullmatch("[A-Za-z0-9._-]{1,100}", group):
        raise InputError(f"--group must be up to 100 letters, digits, dots, dashes and underscores, not {group!r}")
    return FollowOptions(
        _parse_amount("--roll-size", flags["roll_size"], parse_size, FollowOptions.size),
        _parse_amount("--roll-age", flags["roll_age"], parse_seconds, FollowOptions.seconds),
        group,
        settings.session_timeout or FollowOptions.session_seconds,
    )


def _parse_amount(flag: str, text: str | None, parse: Callable[[str], N], default: N) -> N:
    """Parses a flag's size or time, which must be more than 0."""
    try:
        amount = default if text is None else parse(text)
        if not amount:
            raise ValueError("must be more than 0")
    except OverflowError:
        raise InputError(f"{flag} is too large") from None
    except ValueError as error:
        raise InputError(f"{flag} {error}, not {text!r}") from None
    return amount


def _parse_domain(text: str | None) -> str | None:
    try:
        return None if text is None else hostname_of(seed_url(text)).rstrip(".")
    except ValueError:
        raise InputError(f"--domain must be a name such as example.com, not {text!r}") from None


def _parse_time(flag: str, text: str | None) -> datetime | None:
    """Parses an ISO 8601 time. One without a zone is in UTC."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InputError(f"{flag} must be a time such as 2026-03-01 or 2026-03-01T12:00Z, not {text!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
