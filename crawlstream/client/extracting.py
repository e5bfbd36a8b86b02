"""Applies extraction rules to stored pages."""

import contextlib
import os
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from crawlstream.client.blocking import Job
from crawlstream.export.rows import DamageError, read_row
from crawlstream.extraction.counts import ExtractionCounts
from crawlstream.jobs.jobfile import read_job_file
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import check_options
from crawlstream.schemas.records import Page
from crawlstream.schemas.rules import FieldSpec, RuleSpec

_ABSENT = dict.fromkeys(Page.__dataclass_fields__)


class Extraction:
    """The pages with their new fields, each made when it is asked for."""

    def __init__(self, pages: Generator[Page, None, None], counts: ExtractionCounts) -> None:
        self._pages = pages
        self._counts = counts

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Page:
        return next(self._pages)

    @property
    def counts(self) -> ExtractionCounts:
        """Of the pages so far."""
        return self._counts

    def close(self) -> None:
        """Frees the file or the consumer before the end."""
        self._pages.close()


def extract(
    source: str | os.PathLike[str] | Job | Iterable[Page],
    *,
    extract: str | Sequence[str] | Mapping[str, FieldSpec] | None = None,
    rules: Sequence[RuleSpec] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Extraction:
    """Applies rules to the bodies in a file of pages, a job or any pages, and makes no request.

    `extract` and `rules` are the job options, and override those of the job file `config`. With none of the three,
    a job's own rules apply. The pages that are given do not change.
    """
    from crawlstream.extraction.applier import Applier
    from crawlstream.extraction.files import PagesFile

    chosen = _choose(config, {"extract": extract, "rules": rules})
    if isinstance(source, Job) and config is None and not chosen:
        chosen = source._own_rules()
    applier = Applier(**chosen)
    file = None
    if isinstance(source, str | os.PathLike):
        file = PagesFile(os.fspath(source), lambda text: warnings.warn(text, stacklevel=1))
        records = file.records()
    elif not isinstance(source, Job) and not isinstance(source, Iterable):
        raise InputError(f"The source must be a path, a Client's Job or an iterable of pages, not {source!r:.80}")
    else:
        records = _records(source)

    def pages() -> Generator[Page, None, None]:
        with contextlib.closing(records):
            for record in records:
                applier.counts.damaged = file.faults.count if file else 0
                yield _page(applier.apply(record))
        applier.counts.damaged = file.faults.count if file else 0

    return Extraction(pages(), applier.counts)


def _choose(config: str | os.PathLike[str] | None, arguments: Mapping[str, object]) -> dict[str, Any]:
    """As with the flags, a field takes the place of the file's field of that name."""
    stored = {} if config is None else read_job_file(Path(config).expanduser())[1]
    given = check_options({key: value for key, value in arguments.items() if value is not None})
    if given.get("extract"):
        given["extract"] = tuple({each.name: each for each in stored.get("extract", ()) + given["extract"]}.values())
    return {key: value for key, value in (stored | given).items() if key in arguments}


def _records(source: Job | Iterable[Page]) -> Generator[bytes, None, None]:
    with contextlib.ExitStack() as stack:
        pages = stack.enter_context(contextlib.closing(source.pages())) if isinstance(source, Job) else source
        for number, page in enumerate(pages, 1):
            try:
                read_row("pages", record := msgspec.json.encode(page))
            except (DamageError, TypeError, UnicodeError) as error:
                raise InputError(f"Item {number} of the source is not a page: {error}") from None
            yield record


def _page(record: bytes) -> Page:
    """A tool that has rewritten a file may have dropped its nulls."""
    try:
        values: dict[str, Any] = msgspec.json.decode(record)
        return msgspec.convert(_ABSENT | values, Page)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"Cannot read the page {read_row('pages', record).url}: {error}") from None
