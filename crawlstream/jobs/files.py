"""Files of records."""

import contextlib
import gzip
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, Self, runtime_checkable

from crawlstream.schemas.errors import CrawlstreamError, InputError

STANDARD_OUTPUT = "-"
LINE_ENDINGS = (".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")


def is_stream(target: str) -> bool:
    path = Path(target)
    return target in (STANDARD_OUTPUT, "/dev/stdout") or path.is_fifo() or path.is_char_device()


def check_target(target: str, endings: Sequence[str] = LINE_ENDINGS) -> None:
    """Before any work is done for it."""
    if is_stream(target):
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder")
    if not target.lower().endswith(tuple(endings)):
        *others, last = (ending for ending in endings if "ndjson" not in ending)
        raise InputError(f"Cannot write {target}: its name must end in {', '.join(others)} or {last}")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {target}: permission denied")


class Encoder(Protocol):
    """Writes JSON records to a file in one format. It leaves the file open."""

    def write(self, records: list[bytes]) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Deferring(Protocol):
    """An encoder that does its work in `close`, unless it was abandoned."""

    def abandon(self) -> None: ...


Format = Callable[[BinaryIO], Encoder]


class Lines:
    def __init__(self, file: BinaryIO, *, packed: bool) -> None:
        self._packed = packed
        self._file = gzip.GzipFile("", "wb", 3, file) if packed else file

    def write(self, records: list[bytes]) -> None:
        self._file.write(b"\n".join([*records, b""]))
        self._file.flush()

    def close(self) -> None:
        if self._packed:
            self._file.close()


class RecordFile:
    """By default JSON Lines. With `aside` it is written as FILE.part, and takes the target's place only when kept.

    `late` is for a format that cannot be read until it is closed: only then does the file get the target's name.
    """

    def __init__(self, target: str, *, staged: bool, form: Format | None = None, late: bool = False) -> None:
        self.count = 0
        self._stream = is_stream(target)
        self.staged, self._late = staged and not self._stream, late and not self._stream
        beside = self.staged or self._late
        self._target = os.path.realpath(target) if beside and os.path.islink(target) else target
        self.path = self._target + ".part" if self.staged else self._target
        self._written = self._target + ".part" if beside else target
        self._open = self._sound = True
        with self._failures():
            self._raw = sys.stdout.buffer if target == STANDARD_OUTPUT else open(self._written, "wb", 2**20)  # noqa: SIM115
            self._encoder = form(self._raw) if form else Lines(self._raw, packed=target.lower().endswith(".gz"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(CrawlstreamError, BrokenPipeError):
            self.close()

    @property
    def size(self) -> int:
        return self._raw.tell()

    def write(self, records: list[bytes]) -> None:
        """Whole records reach the file, so that it can be read while it grows."""
        if records:
            with self._failures():
                self._encoder.write(records)
                self._raw.flush()
            self.count += len(records)

    def keep(self) -> None:
        self.close()
        if self.staged:
            self._rename(self._target)

    def replace_target(self) -> None:
        """Takes the target's place, and is written on there."""
        if self.staged:
            if not self._late:
                self._rename(self._target)
            self.path, self.staged = self._target, False

    def discard(self) -> None:
        self._sound = False
        if isinstance(self._encoder, Deferring):
            self._encoder.abandon()
        with contextlib.suppress(Exception):  # whatever stopped the writing may have left the encoder in any state
            self.close()
        if not self._stream:
            for path in self._written, self.path:
                Path(path).unlink(missing_ok=True)

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        with self._failures(), contextlib.nullcontext() if self._stream else self._raw:
            self._encoder.close()
            self._raw.flush()
            if not self._stream:
                os.fsync(self._raw.fileno())
        if self._sound and self._written != self.path:
            self._rename(self.path)

    def _rename(self, path: str) -> None:
        with self._failures():
            os.replace(self._written, path)
        self._written = path

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            self._sound = False
            raise CrawlstreamError(f"Cannot write {self.path}: {error.strerror or error}") from None
