"""The command `extract`. Its work is done in `crawlstream.extraction`.

That package is imported inside the functions, because loading it would slow the start of every command.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from crawlstream.cli.flags import document_flags, kafka_flags, rule_flags, settings_of, stored_page_options_of
from crawlstream.cli.items import item_flags, items_of, say_written
from crawlstream.cli.sessions import open_session
from crawlstream.export.documents import is_folder
from crawlstream.export.formats import WARC, check_output, ending_of
from crawlstream.export.once import stored_records, write_records
from crawlstream.export.request import ExportRequest
from crawlstream.failures import say
from crawlstream.jobs.display import StatusLine
from crawlstream.jobs.files import STANDARD_OUTPUT, is_stream
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import job_name
from crawlstream.schemas.options import has_stored_page_work
from crawlstream.schemas.units import counted

if TYPE_CHECKING:
    from crawlstream.extraction.extractor import StoredPageExtractor

_FORMATS = "A .jsonl, .jsonl.gz, .csv or .parquet file, FOLDER/ for Markdown files, or - for standard output."
_GIVE_RULES = "Give --extract NAME=CSS, or --config with a job file that has rules, or --keep markdown"


@click.command()
@click.argument("file", required=False)
@click.option("--job", metavar="NAME", help="Read this job's pages from Kafka. Its own rules are the default.")
@click.option("-o", "--output", metavar="FILE", required=True, help=_FORMATS)
@rule_flags
@document_flags
@item_flags
@kafka_flags
def extract(file: str | None, job: str | None, output: str, **flags: Any) -> None:
    """Apply extraction rules to stored pages, or make Markdown of them, with no request.

    FILE holds pages as `crawl` or `export` wrote them, in any format. - is standard input.
    """
    if (file is None) == (job is None):
        raise click.UsageError("Give either a FILE of pages or --job NAME.")
    request = ExportRequest(output, job=None if job is None else job_name(job), items=items_of(flags))
    check_output(output)
    if ending_of(output) == WARC and not is_folder(output):
        raise InputError("A WARC file has no place for fields. Write a .jsonl, .csv or .parquet file")
    rules = stored_page_options_of(flags)
    if is_folder(output):
        rules.setdefault("keep", ("markdown",))
    if not has_stored_page_work(rules) and flags["config"]:
        raise InputError(f"{flags['config']} has no rules")
    if not has_stored_page_work(rules) and file is not None:
        raise InputError(f"No rules were given. {_GIVE_RULES}")
    extractor = _from_job(request, rules, flags) if file is None else _from_file(file, request, rules)

    from crawlstream.extraction.report import describe

    for line in describe(extractor):
        say(line)
    say_written(request, counted(extractor.counts.pages, "page"))


def _from_job(request: ExportRequest, rules: Mapping[str, Any], flags: Mapping[str, Any]) -> "StoredPageExtractor":
    """Applies the rules, or else the job's own, to its pages in Kafka. Returns the extractor, for its counts."""
    with open_session(settings_of(flags)) as session, StatusLine() as line:
        spec = session.job(request.job or "")
        if not has_stored_page_work(rules):
            rules = {"extract": spec.options.extract, "rules": spec.options.rules, **rules}
        if not has_stored_page_work(rules):
            raise InputError(f"The job {spec.name} has no rules of its own. {_GIVE_RULES}")
        extractor = _make_extractor(request, rules)
        with contextlib.closing(stored_records(session, request, say, line.show)) as records:
            write_records(_apply_rules(extractor, records, f"the job {spec.name}"), request)
    return extractor


def _from_file(path: str, request: ExportRequest, rules: Mapping[str, Any]) -> "StoredPageExtractor":
    """Applies the rules to a file of pages, which may be replaced by the output if that loses nothing."""
    from crawlstream.extraction.files import PagesFile

    extractor = _make_extractor(request, rules)
    pages = PagesFile(path, say)
    target = request.target
    if pages.is_at(target + ".part") or pages.is_at(os.path.realpath(target) + ".part"):
        raise InputError(f"{target} is first written as {target}.part, which is the input. Give another -o")
    if is_stream(target) and pages.is_at("/dev/stdout" if target == STANDARD_OUTPUT else target):
        raise InputError(f"Standard output goes to the input, {pages.name}. To replace a file, name it with -o")
    in_place = pages.is_at(target)

    def check_nothing_is_lost() -> None:
        loss = "its pages" if request.items else pages.problems.loss
        if not loss and extractor.irreplaceable:
            loss = "fields that came from bodies which it does not hold"
        if in_place and loss:
            raise InputError(f"Writing over {target} would lose {loss}, so it is left as it was. Give another -o")

    def records() -> Iterator[bytes]:
        with contextlib.closing(pages.records()) as stored, StatusLine() as line:
            for record in _apply_rules(extractor, stored, pages.name):
                line.show(counted(extractor.counts.pages, "page"))
                yield record
        extractor.counts.damaged = pages.problems.count
        check_nothing_is_lost()

    check_nothing_is_lost()
    write_records(records(), request)
    return extractor


def _make_extractor(request: ExportRequest, rules: Mapping[str, Any]) -> "StoredPageExtractor":
    from crawlstream.extraction.extractor import StoredPageExtractor

    extractor = StoredPageExtractor(**rules)
    names = dict.fromkeys(field.name for field in extractor.fields)
    if request.items and request.items.of not in (None, *names):
        raise InputError(f"--items-of {request.items.of} is not a field of the rules. There are: {', '.join(names)}")
    return extractor


def _apply_rules(extractor: "StoredPageExtractor", records: Iterable[bytes], source: str) -> Iterator[bytes]:
    from crawlstream.extraction.report import check_worked

    yield from map(extractor.apply, records)
    check_worked(extractor, source)
