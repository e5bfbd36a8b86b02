"""Counts the fields that a crawl's rules found, for the summary of `crawl`."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawlstream.extraction.counts import FieldCounter
from crawlstream.extraction.extractor import is_rule_error
from crawlstream.extraction.report import field_lines
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.rules import all_fields


class _Page(msgspec.Struct, gc=False):
    """The part of a page record that is counted."""

    url: str
    fields: dict[str, Any] | None = None
    errors: list[str] | None = None


class LiveCounts:
    """`crawl` shows it the page records as it writes them, and prints its `lines` at the end."""

    def __init__(self, options: JobOptions) -> None:
        self._field_counter = FieldCounter(all_fields(options.extract, options.rules))
        self._decode = msgspec.json.Decoder(_Page).decode
        self._first_failure: str | None = None

    def add(self, records: Iterable[bytes]) -> None:
        for record in records:
            try:
                page = self._decode(record)
            except (msgspec.DecodeError, RecursionError):  # the file's own format reports it
                continue
            self._field_counter.add(page.fields or {})
            if note := next(filter(is_rule_error, page.errors or ()), None):
                self._field_counter.counts.failed += 1
                self._first_failure = self._first_failure or f"{page.url}: {note}"

    def lines(self) -> Iterator[str]:
        if self._field_counter.counts.tried:
            yield "Fields:"
        yield from field_lines(self._field_counter, self._first_failure)
