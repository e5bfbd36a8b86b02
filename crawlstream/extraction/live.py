"""What a crawl's rules came to, from its pages as they are written."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from crawlstream.extraction.applier import is_rules_note
from crawlstream.extraction.counts import Tally
from crawlstream.extraction.report import field_lines
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.rules import all_fields


class _Page(msgspec.Struct, gc=False):
    url: str
    fields: dict[str, Any] | None = None
    errors: list[str] | None = None


class LiveCounts:
    def __init__(self, options: JobOptions) -> None:
        self._tally = Tally(all_fields(options.extract, options.rules))
        self._decode = msgspec.json.Decoder(_Page).decode
        self._first_failure: str | None = None

    def see(self, records: Iterable[bytes]) -> None:
        for record in records:
            try:
                page = self._decode(record)
            except (msgspec.DecodeError, RecursionError):  # the file's own format reports it
                continue
            self._tally.see(page.fields or {})
            if note := next(filter(is_rules_note, page.errors or ()), None):
                self._tally.counts.failed += 1
                self._first_failure = self._first_failure or f"{page.url}: {note}"

    def lines(self) -> Iterator[str]:
        if self._tally.counts.tried:
            yield "Fields:"
        yield from field_lines(self._tally, self._first_failure)
