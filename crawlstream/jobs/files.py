"""Files of records."""

import contextlib
import gzip
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from crawlstream.schemas.errors import CrawlstreamError, InputError

STANDARD_OUTPUT = "-"
_ENDINGS = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz")


def is_stream(target: str) -> bool:
    path = Path(target)
    return target in (STANDARD_OUTPUT, "/dev/stdout") or path.is_fifo() or path.is_char_device()


def check_target(target: str) -> None:
    """Before any work is done for it."""
    if is_stream(target):
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder")
    if not target.lower().endswith(_ENDINGS):
        raise InputError(f"Cannot write {target}: its name must end in .jsonl or .jsonl.gz")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {target}: permission denied")


class RecordFile:
    """JSON Lines. With `aside` it is written as FILE.part, and takes the target's place only when it is kept."""

    def __init__(self, target: str, *, aside: bool) -> None:
        self.count = 0
        self.aside = aside and not is_stream(target)
        self._target = os.path.realpath(target) if self.aside and os.path.islink(target) else target
        self.path = self._target + ".part" if self.aside else target
        self._packed = target.lower().endswith(".gz")
        with self._failures():
            self._raw = sys.stdout.buffer if target == STANDARD_OUTPUT else open(self.path, "wb", 2**20)  # noqa: SIM115
            self._file = gzip.GzipFile("", "wb", 3, self._raw) if self._packed else self._raw

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(CrawlstreamError, BrokenPipeError):
            self._close()

    def write(self, records: list[bytes]) -> None:
        """Whole lines reach the file, so that it can be read while it grows."""
        if records:
            with self._failures():
                self._file.write(b"\n".join([*records, b""]))
                self._file.flush()
            self.count += len(records)

    def keep(self) -> None:
        self._close()
        if self.aside:
            with self._failures():
                os.replace(self.path, self._target)

    def move_in(self) -> None:
        """Takes the target's place, and is written on there."""
        if self.aside:
            with self._failures():
                os.replace(self.path, self._target)
            self.path, self.aside = self._target, False

    def discard(self) -> None:
        self._close()
        if not is_stream(self.path):
            Path(self.path).unlink(missing_ok=True)

    def _close(self) -> None:
        with self._failures():
            if self._packed:
                self._file.close()
            if not self._raw.closed:
                self._raw.flush()
                if not is_stream(self.path):
                    os.fsync(self._raw.fileno())
                    self._raw.close()

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CrawlstreamError(f"Cannot write {self.path}: {error.strerror}") from None
