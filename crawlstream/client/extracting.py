"""`crawlstream.extract`, which applies extraction rules to stored pages."""

import contextlib
import os
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from crawlstream.client.blocking import Job
from crawlstream.export.rows import InvalidRecordError, read_row
from crawlstream.extraction.counts import ExtractionCounts
from crawlstream.jobs.jobfile import read_job_file
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import STORED_PAGE_OPTIONS, check_options, has_stored_page_work
from crawlstream.schemas.records import Page
from crawlstream.schemas.rules import FieldSpec, RuleSpec

_NULL_FIELDS = dict.fromkeys(Page.__dataclass_fields__)


class Extraction:
    """The iterator that `extract` returns. It applies the rules to each page as that page is asked for."""

    def __init__(self, pages: Generator[Page, None, None], counts: ExtractionCounts) -> None:
        self._pages = pages
        self._counts = counts

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Page:
        return next(self._pages)

    @property
    def counts(self) -> ExtractionCounts:
        """The counts for the pages that have been read so far."""
        return self._counts

    def close(self) -> None:
        """Releases the file or the Kafka consumer, for a caller that stops before the end."""
        self._pages.close()


def extract(
    source: str | os.PathLike[str] | Job | Iterable[Page],
    *,
    extract: str | Sequence[str] | Mapping[str, FieldSpec] | None = None,
    rules: Sequence[RuleSpec] | None = None,
    config: str | os.PathLike[str] | None = None,
    keep: str | Sequence[str] | None = None,
    content: str | None = None,
    drop: str | None = None,
    chunk_size: int | None = None,
) -> Extraction:
    """Applies rules to the bodies in a file of pages, a job or any pages, and makes no request.

    `extract` and `rules` are the job options, and override those of the job file `config`. With none of the three,
    a job's own rules apply. `keep` adds `markdown` or `chunks`, which the three arguments after it shape. The pages
    that are given do not change.
    """
    from crawlstream.extraction.extractor import StoredPageExtractor
    from crawlstream.extraction.files import PagesFile

    documents = {"keep": keep, "content": content, "drop": drop, "chunk_size": chunk_size}
    chosen = _merge_rules(config, {"extract": extract, "rules": rules, **documents})
    if isinstance(source, Job) and config is None and not has_stored_page_work(chosen):
        chosen = source._extraction_rules() | chosen
    extractor = StoredPageExtractor(**chosen)
    file = None
    if isinstance(source, str | os.PathLike):
        file = PagesFile(os.fspath(source), lambda text: warnings.warn(text, stacklevel=1))
        records = file.records()
    elif not isinstance(source, Job) and not isinstance(source, Iterable):
        raise InputError(f"The source must be a path, a Client's Job or an iterable of pages, not {source!r:.80}")
    else:
        records = _encode_pages(source)

    def pages() -> Generator[Page, None, None]:
        with contextlib.closing(records):
            for record in records:
                extractor.counts.damaged = file.problems.count if file else 0
                yield _decode_page(extractor.apply(record))
        extractor.counts.damaged = file.problems.count if file else 0

    return Extraction(pages(), extractor.counts)


def _merge_rules(config: str | os.PathLike[str] | None, arguments: Mapping[str, object]) -> dict[str, Any]:
    """Combines the job file's rules with the arguments. A given field replaces the file's field of that name."""
    stored = {} if config is None else read_job_file(Path(config).expanduser())[1]
    given = check_options({key: value for key, value in arguments.items() if value is not None})
    if given.get("extract"):
        by_name = {field.name: field for field in stored.get("extract", ()) + given["extract"]}
        given["extract"] = tuple(by_name.values())
    return {key: value for key, value in (stored | given).items() if key in STORED_PAGE_OPTIONS}


def _encode_pages(source: Job | Iterable[Page]) -> Generator[bytes, None, None]:
    with contextlib.ExitStack() as stack:
        pages = stack.enter_context(contextlib.closing(source.pages())) if isinstance(source, Job) else source
        for number, page in enumerate(pages, 1):
            try:
                record = msgspec.json.encode(page)
                read_row("pages", record)
            except (InvalidRecordError, TypeError, UnicodeError) as error:
                raise InputError(f"Item {number} of the source is not a page: {error}") from None
            yield record


def _decode_page(record: bytes) -> Page:
    """Decodes a record, with None for missing fields: a tool that rewrote the file may have dropped its nulls."""
    try:
        values: dict[str, Any] = msgspec.json.decode(record)
        return msgspec.convert(_NULL_FIELDS | values, Page)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"Cannot read the page {read_row('pages', record).url}: {error}") from None
