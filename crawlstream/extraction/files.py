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

from crawlstream.export.rows import InvalidRecordError, read_row
from crawlstream.extraction.problems import ReadProblems
from crawlstream.extraction.text_formats import csv_records, json_records
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.textfiles import PrefixedStream, repair_line, sniff_encoding

STANDARD_INPUT = "-"
_HEAD_BYTES = 512
_MAX_LINE_LENGTH = 2**30  # more than the largest body with every byte escaped
_MAX_SKIPPED_BEFORE_A_PAGE = 1000


class PagesFile:
    """A file of pages in any format that `export` writes. `say` gets a message for each part that is skipped."""

    def __init__(self, path: str, say: Callable[[str], None]) -> None:
        self._path = path
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.problems = ReadProblems(self.name, say)
        with self._as_input_errors():
            self._identity = self._identify()

    def is_at(self, path: str) -> bool:
        """Whether `path` is this very file, under any name."""
        return bool(self._identity and os.path.isfile(path) and os.path.samestat(self._identity, os.stat(path)))

    def records(self) -> Generator[bytes, None, None]:
        """The valid page records, as JSON."""
        problems = self.problems
        found = False
        with self._as_input_errors(), contextlib.ExitStack() as stack:
            file = sys.stdin.buffer if self._path == STANDARD_INPUT else stack.enter_context(open(self._path, "rb"))
            for place, record in self._candidates(file, stack):
                try:
                    read_row("pages", record)
                except InvalidRecordError as error:
                    problems.skip(place, f"it is not a whole page record ({error})")
                    if not found and problems.count >= _MAX_SKIPPED_BEFORE_A_PAGE:
                        break
                    continue
                found = True
                problems.report()
                yield record
        if problems.first and not found:
            raise InputError(
                f"{self.name} holds no pages as `crawl` and `export` write them without --items. See {problems.first}"
            )
        problems.report()

    def _candidates(self, file: BinaryIO, stack: contextlib.ExitStack) -> Iterator[tuple[str, bytes]]:
        """Whatever may be a record, with its place in the file, from the reader of the file's format."""
        head = file.read(_HEAD_BYTES)
        if head.startswith(b"PAR1"):
            from crawlstream.extraction.parquet import parquet_records

            if not file.seekable():  # Parquet is read from its end
                copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                copy.write(head)
                shutil.copyfileobj(file, copy)
                file = cast(BinaryIO, copy)
            return parquet_records(file, self.name, self.problems)
        file = self._prefixed(head, file)
        if head.startswith(b"\x1f\x8b"):
            unpacked = self._prefixed(b"", gzip.GzipFile(fileobj=file))
            head = unpacked.read(_HEAD_BYTES)
            file = self._prefixed(head, unpacked)
        if head.startswith(b"WARC/"):
            from crawlstream.extraction.warc import warc_records

            return warc_records(file, self.name, self.problems)
        text = io.TextIOWrapper(file, *sniff_encoding(head), newline="")
        lines = map(repair_line, iter(lambda: text.readline(_MAX_LINE_LENGTH), ""))
        for blank, first in enumerate(lines):
            if first.strip() and not first.startswith("sep="):  # Excel's hint
                is_csv = "fetched_at" in first.lower() and "{" not in first
                every = itertools.chain(itertools.repeat("\n", blank), [first], lines)
                return csv_records(first, every, self.problems) if is_csv else json_records(every, self.problems)
        return iter(())

    def _prefixed(self, head: bytes, rest: Any) -> BinaryIO:
        return io.BufferedReader(_SalvagedStream(head, rest, self.problems), 2**16)

    def _identify(self) -> os.stat_result | None:
        if self._path == STANDARD_INPUT:
            with contextlib.suppress(io.UnsupportedOperation):
                return os.fstat(sys.stdin.fileno())
            return None
        if os.path.isdir(self._path):
            raise InputError(f"Cannot read {self._path}: it is a folder")
        return os.stat(self._path)

    @contextlib.contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: its gzip data is damaged ({error})") from None
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror or error}") from None


class _SalvagedStream(PrefixedStream):
    """Ends where gzip data stops short, and notes that in `problems`. A killed crawl's file is good up to there."""

    def __init__(self, head: bytes, rest: Any, problems: ReadProblems) -> None:
        super().__init__(head, rest)
        self._problems = problems
        self._ended = False

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._ended else super().readinto(buffer)
        except EOFError:
            self._ended = True
            self._problems.skip("the end", "the gzip data stops short")
            return 0
