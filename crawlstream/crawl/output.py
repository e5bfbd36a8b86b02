"""The file of a crawl. It is written anew from Kafka at each start, which is how it holds each page once."""

import gzip
import os
import zlib
from pathlib import Path

from crawlstream.jobs.files import RecordFile, is_stream
from crawlstream.schemas.jobs import JobSpec


class Marker:
    """Exists from a crawl's start until its file is whole."""

    def __init__(self, state: Path, spec: JobSpec) -> None:
        self._job = spec.id.hex()
        self._path = state / "crawls" / self._job

    def exists(self) -> bool:
        return self._path.exists()

    def open_file(self, target: str) -> RecordFile:
        """Beside the target, if that holds anything but this crawl's unfinished pages."""
        taken = not is_stream(target) and os.path.exists(target) and os.path.getsize(target) > 0
        # The same job in another state folder has the same id, so the marker says whether we wrote in place.
        in_place = self.exists() and self._path.read_bytes() == os.fsencode(os.path.realpath(target))
        file = RecordFile(target, aside=taken and not (in_place and self._wrote(target)))
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(b"" if file.aside else os.fsencode(os.path.realpath(target)))
        return file

    def move_in(self, file: RecordFile) -> None:
        """For a crawl that has been round once, and never finishes."""
        if file.aside:
            file.move_in()
            self._path.write_bytes(os.fsencode(os.path.realpath(file.path)))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _wrote(self, target: str) -> bool:
        try:
            with (gzip.open if target.lower().endswith(".gz") else open)(target, "rb") as file:
                return f'"id":"{self._job}-'.encode() in file.read(64)
        except (OSError, EOFError, zlib.error):
            return False
