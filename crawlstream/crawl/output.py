"""The file of a crawl. It is written anew from Kafka at each start, which is how it holds each page once."""

import contextlib
import gzip
import os
import re
import zlib
from pathlib import Path

from crawlstream.export.formats import CSV, PARQUET, WARC, ending_of, format_of
from crawlstream.export.items import Items
from crawlstream.export.rows import DamageError, read_row
from crawlstream.failures import say
from crawlstream.jobs.files import RecordFile, is_stream
from crawlstream.schemas.jobs import JobSpec

_RECORD_ID = re.compile(rb"\b[0-9a-f]{16}-\d+-\d+")
_START_BYTES = 4096  # in every format but Parquet the first record's id lies within these


class OutputMarker:
    """Exists from a crawl's start until its file is whole."""

    def __init__(self, state: Path, spec: JobSpec) -> None:
        self._job = spec.id.hex()
        self._path = state / "crawls" / self._job

    def exists(self) -> bool:
        return self._path.exists()

    def open_file(self, target: str, items: Items | None = None) -> RecordFile:
        """Beside the target, if that holds anything but this crawl's unfinished pages."""
        taken = not is_stream(target) and os.path.exists(target) and os.path.getsize(target) > 0
        # The same job in another state folder has the same id, so the marker says whether we wrote in place.
        in_place = self.exists() and self._path.read_bytes() == os.fsencode(os.path.realpath(target))
        staged = taken and not (in_place and _first_id(target).startswith(f"{self._job}-"))
        kind = _ConvertedFile if ending_of(target) in (CSV, PARQUET, WARC) else RecordFile
        form = items.format_of(target) if items else format_of(target)
        file = kind(target, staged=staged, form=form, rename_on_close=bool(items) or ending_of(target) == PARQUET)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(b"" if file.staged else os.fsencode(os.path.realpath(target)))
        return file

    def replace_target(self, file: RecordFile) -> None:
        """For a crawl that has been round once, and never finishes."""
        if file.staged:
            file.replace_target()
            self._path.write_bytes(os.fsencode(os.path.realpath(file.path)))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


class _ConvertedFile(RecordFile):
    """A record that cannot be converted would otherwise end every run of the crawl."""

    def write(self, records: list[bytes]) -> None:
        super().write(list(filter(_is_page, records)))


def _is_page(record: bytes) -> bool:
    try:
        read_row("pages", record)
    except DamageError as error:
        say(f"Skipping a foreign or damaged record: {error}")
        return False
    return True


def _first_id(target: str) -> str:
    if ending_of(target) == PARQUET:
        from crawlstream.export.parquet import first_id

        return first_id(target)
    start = b""
    opener = gzip.open if target.lower().endswith(".gz") else open
    # A killed crawl's gzip has no end, so it is read in pieces.
    with contextlib.suppress(OSError, EOFError, zlib.error), opener(target, "rb") as file:
        while len(start) < _START_BYTES and (piece := file.read1(_START_BYTES)):
            start += piece
    return found[0].decode() if (found := _RECORD_ID.search(start)) else ""
