"""Copies records from a topic to a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

import msgspec

from crawlstream.jobs.files import Format, RecordFile
from crawlstream.schemas.urls import canonical, hostname_of

_BATCH_BYTES = 2**20


class _Facts(msgspec.Struct):
    url: str
    fetched_at: datetime | None = None
    at: datetime | None = None


@dataclass(frozen=True)
class Selection:
    domain: str | None = None  # with its subdomains
    since: datetime | None = None
    until: datetime | None = None  # not included

    def takes(self, record: bytes) -> bool:
        if not (self.domain or self.since or self.until):
            return True
        try:
            facts = msgspec.json.decode(record, type=_Facts)
        except msgspec.DecodeError:
            return False
        if self.domain:
            url = canonical(facts.url)
            if url is None or not f".{hostname_of(url).rstrip('.')}".endswith(f".{self.domain}"):
                return False
        moment = facts.fetched_at or facts.at
        return not (moment and ((self.since and moment < self.since) or (self.until and moment >= self.until)))


def export(
    records: Iterable[bytes],
    selection: Selection,
    target: str,
    on_count: Callable[[int], None],
    form: Format | None = None,
) -> int:
    """The target is replaced only by a whole export."""
    with RecordFile(target, staged=True, form=form) as file:
        try:
            batch, size = [], 0
            for record in filter(selection.takes, records):
                batch.append(record)
                size += len(record)
                if size > _BATCH_BYTES:
                    file.write(batch)
                    batch, size = [], 0
                    on_count(file.count)
            file.write(batch)
            file.close()
        except BaseException:
            file.discard()
            raise
        file.keep()
        return file.count
