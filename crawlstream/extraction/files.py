"""Reads back a file of pages. Its first bytes tell the format, so a renamed file or a pipe will do."""

import contextlib
import gzip
import io
import itertools
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from typing import Any, BinaryIO, cast

from crawlstream.export.rows import DamageError, read_row
from crawlstream.extraction.faults import Faults
from crawlstream.extraction.texts import csv_records, json_records
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.textfiles import repair_line, sniff_encoding

STANDARD_INPUT = "-"
_HEAD_BYTES = 512
_LONGEST_LINE = 2**30  # more than the largest body with every byte escaped
_MOST_BEFORE_A_PAGE = 1000


class PagesFile:
    def __init__(self, path: str, say: Callable[[str], None]) -> None:
        self._path = path
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.faults = Faults(self.name, say)
        with self._failures():
            self._identity = self._identify()

    def is_at(self, path: str) -> bool:
        return bool(self._identity and os.path.isfile(path) and os.path.samestat(self._identity, os.stat(path)))

    def records(self) -> Generator[bytes, None, None]:
        """Valid ones, as JSON."""
        faults, found = self.faults, False
        with self._failures(), contextlib.ExitStack() as stack:
            file = sys.stdin.buffer if self._path == STANDARD_INPUT else stack.enter_context(open(self._path, "rb"))
            for place, record in self._candidates(file, stack):
                try:
                    read_row("pages", record)
                except DamageError as error:
                    faults.skip(place, f"it is not a whole page record ({error})")
                    if not found and faults.count >= _MOST_BEFORE_A_PAGE:
                        break
                    continue
                found = True
                faults.report()
                yield record
        if faults.first and not found:
            raise InputError(
                f"{self.name} holds no pages as `crawl` and `export` write them without --items. See {faults.first}"
            )
        faults.report()

    def _candidates(self, file: BinaryIO, stack: contextlib.ExitStack) -> Iterator[tuple[str, bytes]]:
        head = file.read(_HEAD_BYTES)
        if head.startswith(b"PAR1"):
            from crawlstream.extraction.parquet import parquet_records

            if not file.seekable():  # Parquet is read from its end
                copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                copy.write(head)
                shutil.copyfileobj(file, copy)
                file = cast(BinaryIO, copy)
            return parquet_records(file, self.name, self.faults)
        file = self._rejoined(head, file)
        if head.startswith(b"\x1f\x8b"):
            unpacked = self._rejoined(b"", gzip.GzipFile(fileobj=file))
            file = self._rejoined(head := unpacked.read(_HEAD_BYTES), unpacked)
        if head.startswith(b"WARC/"):
            from crawlstream.extraction.warc import warc_records

            return warc_records(file, self.name, self.faults)
        text = io.TextIOWrapper(file, *sniff_encoding(head), newline="")
        lines = map(repair_line, iter(lambda: text.readline(_LONGEST_LINE), ""))
        for blank, first in enumerate(lines):
            if first.strip() and not first.startswith("sep="):  # Excel's hint
                is_csv = "fetched_at" in first.lower() and "{" not in first
                every = itertools.chain(itertools.repeat("\n", blank), [first], lines)
                return csv_records(first, every, self.faults) if is_csv else json_records(every, self.faults)
        return iter(())

    def _rejoined(self, head: bytes, rest: Any) -> BinaryIO:
        return io.BufferedReader(_Rejoined(head, rest, self.faults), 2**16)

    def _identify(self) -> os.stat_result | None:
        if self._path == STANDARD_INPUT:
            with contextlib.suppress(io.UnsupportedOperation):
                return os.fstat(sys.stdin.fileno())
            return None
        if os.path.isdir(self._path):
            raise InputError(f"Cannot read {self._path}: it is a folder")
        return os.stat(self._path)

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: its gzip data is damaged ({error})") from None
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror or error}") from None


class _Rejoined(io.RawIOBase):
    """Bytes that were read already, then the rest. The gzip of a killed crawl has no end, but is good up to there."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase, faults: Faults) -> None:
        self._head = io.BytesIO(head)
        self._rest: io.BufferedIOBase = rest
        self._faults = faults

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._head.readinto(buffer) or self._rest.readinto1(buffer)
        except EOFError:
            self._rest = io.BytesIO()
            self._faults.skip("the end", "the gzip data stops short")
            return 0
