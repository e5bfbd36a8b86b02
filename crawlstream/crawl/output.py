"""The file of a crawl. It is written anew from Kafka at each start, which is how it holds each page once."""

import contextlib
import os
from pathlib import Path

from crawlstream.jobs.files import RecordFile, is_stream
from crawlstream.schemas.jobs import JobSpec


class Marker:
    """Exists from a crawl's start until its file is whole, and says which file is that crawl's own."""

    def __init__(self, state: Path, spec: JobSpec) -> None:
        self._path = state / "crawls" / spec.id.hex()

    def exists(self) -> bool:
        return self._path.exists()

    def open_file(self, target: str) -> RecordFile:
        """Beside the target, if that holds anything but this crawl's unfinished pages."""
        ours = None
        with contextlib.suppress(OSError):
            ours = self._path.read_text(errors="replace")
        found = _identity(target)
        file = RecordFile(target, aside=found is not None and found != ours and os.path.getsize(target) > 0)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text("" if file.aside else _identity(target) or "")
        return file

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _identity(target: str) -> str | None:
    if is_stream(target) or not os.path.exists(target):
        return None
    return f"{os.stat(target).st_ino} {os.path.realpath(target)!a}"
