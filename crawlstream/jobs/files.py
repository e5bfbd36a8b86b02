"""Writes JSON records to an output file or stream, in any format, so that no good file is lost to a partial one."""

import contextlib
import gzip
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, Self, runtime_checkable

from crawlstream.schemas.errors import CrawlstreamError, InputError

log = logging.getLogger(__name__)

STANDARD_OUTPUT = "-"
LINE_ENDINGS = (".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")
_BUFFER_BYTES = 2**20
_GZIP_LEVEL = 3


def is_stream(target: str) -> bool:
    """Returns whether the target is standard output, a pipe or a device, which cannot be renamed or removed."""
    path = Path(target)
    return target in (STANDARD_OUTPUT, "/dev/stdout") or path.is_fifo() or path.is_char_device()


def check_target(target: str, endings: Sequence[str] = LINE_ENDINGS) -> None:
    """Raises InputError if the target cannot be written. Commands call it before they do any work."""
    if is_stream(target):
        return
    path = Path(target)
    if path.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder")
    check_ending(target, endings)
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {target}: permission denied")


def check_ending(target: str, endings: Sequence[str]) -> None:
    if not target.lower().endswith(tuple(endings)):
        *others, last = (ending for ending in endings if "ndjson" not in ending)
        raise InputError(f"Cannot write {target}: its name must end in {', '.join(others)} or {last}")


class Encoder(Protocol):
    """Writes JSON records to a file in one format. It leaves the file open."""

    def write(self, records: list[bytes]) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class DeferredEncoder(Protocol):
    """An encoder that does its work in `close`. Calling `abandon` first makes it skip that work."""

    def abandon(self) -> None: ...


Format = Callable[[BinaryIO], Encoder]


class Lines:
    """The encoder for JSON Lines, gzipped if `packed`."""

    def __init__(self, file: BinaryIO, *, packed: bool) -> None:
        self._packed = packed
        self._file = gzip.GzipFile("", "wb", _GZIP_LEVEL, file) if packed else file

    def write(self, records: list[bytes]) -> None:
        self._file.write(b"\n".join([*records, b""]))
        self._file.flush()

    def close(self) -> None:
        if self._packed:
            self._file.close()


class RecordFile:
    """An output file that is written in batches of records, by the encoder that `form` makes or as JSON Lines.

    A `staged` file is written as TARGET.part, and replaces the target only on `keep` or `replace_target`.
    `rename_on_close` is for formats such as Parquet, which cannot be read while they are written: the file is named
    TARGET.part until it is closed. Neither applies to a stream.

    `file` is the open target, if that is not on this machine. It is closed, but never renamed or removed.
    """

    def __init__(
        self,
        target: str,
        *,
        staged: bool,
        form: Format | None = None,
        rename_on_close: bool = False,
        file: BinaryIO | None = None,
    ) -> None:
        self.count = 0  # records written
        self._is_stream = file is not None or is_stream(target)
        self._closes_file = file is not None or not self._is_stream
        self.staged = staged and not self._is_stream
        self._rename_on_close = rename_on_close and not self._is_stream
        uses_part_file = self.staged or self._rename_on_close
        # Renaming onto a symbolic link would replace the link, not the file that it points to.
        self._target = os.path.realpath(target) if uses_part_file and os.path.islink(target) else target
        self.path = self._target + ".part" if self.staged else self._target  # the file's name once it is closed
        self._current_path = self._target + ".part" if uses_part_file else target
        self._is_open = True
        self._intact = True
        with self._reporting_errors():
            if file is not None:
                self._file = file
            elif target == STANDARD_OUTPUT:
                self._file = sys.stdout.buffer
            else:
                self._file = open(self._current_path, "wb", _BUFFER_BYTES)  # noqa: SIM115
            self._encoder = form(self._file) if form else Lines(self._file, packed=target.lower().endswith(".gz"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(CrawlstreamError, BrokenPipeError):
            self.close()

    @property
    def size(self) -> int:
        return self._file.tell()

    def write(self, records: list[bytes]) -> None:
        """Writes and flushes whole records, so that the file can be read while it grows."""
        if records:
            with self._reporting_errors():
                self._encoder.write(records)
                self._file.flush()
            self.count += len(records)

    def keep(self) -> None:
        """Closes the file, and makes it the target."""
        self.close()
        if self.staged:
            self._rename(self._target)

    def replace_target(self) -> None:
        """Makes a staged file the target now, and keeps it open for more records."""
        if self.staged:
            if not self._rename_on_close:
                self._rename(self._target)
            self.path = self._target
            self.staged = False

    def discard(self) -> None:
        """Closes and removes the file. It raises no error of the encoder, so it is safe in an error handler."""
        self._intact = False
        if isinstance(self._encoder, DeferredEncoder):
            self._encoder.abandon()
        try:
            self.close()
        except (CrawlstreamError, BrokenPipeError):
            pass  # a full disk or a closed pipe, which the caller is already reporting
        except Exception:
            # Whatever stopped the writing may have left the encoder in any state.
            log.exception("Closing the discarded file %s failed", self.path)
        if not self._is_stream:
            for path in self._current_path, self.path:
                Path(path).unlink(missing_ok=True)

    def close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        closing = self._file if self._closes_file else contextlib.nullcontext()
        with self._reporting_errors(), closing:
            self._encoder.close()
            self._file.flush()
            if not self._is_stream:
                os.fsync(self._file.fileno())
        if self._intact and self._current_path != self.path:
            self._rename(self.path)

    def _rename(self, path: str) -> None:
        with self._reporting_errors():
            os.replace(self._current_path, path)
        self._current_path = path

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """Turns an OSError into a message for the user, and marks the file as damaged."""
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            self._intact = False
            raise CrawlstreamError(f"Cannot write {self.path}: {error.strerror or error}") from None
