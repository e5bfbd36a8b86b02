"""Filters output records by domain and time, and writes them to a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

import msgspec

from crawlstream.jobs.files import Format, RecordFile
from crawlstream.schemas.urls import canonical, hostname_of

_BATCH_BYTES = 2**20


class _FilterFields(msgspec.Struct):
    """The fields of an output record that a `Selection` looks at. The decoder skips the others."""

    url: str
    fetched_at: datetime | None = None
    at: datetime | None = None


@dataclass(frozen=True)
class Selection:
    """The filter of `export --domain --since --until`. A field that is None filters nothing."""

    domain: str | None = None  # with its subdomains
    since: datetime | None = None
    until: datetime | None = None  # not included

    def takes(self, record: bytes) -> bool:
        """Returns whether a JSON record passes the filter."""
        if not (self.domain or self.since or self.until):
            return True
        try:
            fields = msgspec.json.decode(record, type=_FilterFields)
        except msgspec.DecodeError:
            return False
        if not self.takes_url(fields.url):
            return False
        moment = fields.fetched_at or fields.at
        if moment is None:
            return True
        too_early = self.since is not None and moment < self.since
        too_late = self.until is not None and moment >= self.until
        return not (too_early or too_late)

    def takes_url(self, text: str) -> bool:
        if not self.domain:
            return True
        url = canonical(text)
        return url is not None and f".{hostname_of(url).rstrip('.')}".endswith(f".{self.domain}")


def export(
    records: Iterable[bytes],
    selection: Selection,
    target: str,
    on_count: Callable[[int], None],
    form: Format | None = None,
) -> int:
    """Writes the selected records to `target`, and returns their number. A failed export leaves it untouched."""
    with RecordFile(target, staged=True, form=form) as file:
        try:
            batch = []
            size = 0
            for record in filter(selection.takes, records):
                batch.append(record)
                size += len(record)
                if size > _BATCH_BYTES:
                    file.write(batch)
                    batch = []
                    size = 0
                    on_count(file.count)
            file.write(batch)
            file.close()
        except BaseException:
            file.discard()
            raise
        file.keep()
        return file.count
