"""The seeds of one `submit`, kept in a temporary file if they are many.

They are read twice, as those of the command are: first for the job's name and for mistakes, then to be sent.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from crawlstream.jobs.seeds import SeedInput
from crawlstream.schemas.errors import CrawlstreamError, InputError
from crawlstream.schemas.jobs import check_job_name
from crawlstream.schemas.records import Seed

SeedLike = str | Seed | Mapping[str, Any]
_Row = tuple[str, str | None, int | None, bytes | None, bool | None]  # a Seed's fields, with `meta` as JSON

_ROWS_PER_CHUNK = 500
_BYTES_IN_MEMORY = 2**20


class _Given(msgspec.Struct, forbid_unknown_fields=True):
    url: str
    job: str | None = None
    priority: int | None = None
    meta: dict[str, Any] | None = None
    refetch: bool | None = None


class SeedBuffer(SeedInput):
    def __init__(self, check: Callable[[], None]) -> None:
        self._first: list[str] = []  # `scan` words its errors for typed URLs when it has one
        super().__init__(self._first, None)
        self._check = check
        self._chunks = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="crawlstream-seeds-")  # noqa: SIM115
        self._rows: list[_Row] = []
        self._count = 0

    def extend(self, urls: SeedLike | Iterable[SeedLike]) -> None:
        for item in _items(urls):
            self._check()
            if self.add(item):
                self.flush()

    def add(self, item: SeedLike) -> bool:
        """It does not block. Returns whether it is time to `flush`."""
        self._count += 1
        try:
            self._rows.append(_row(item))
        except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(f"Seed {self._count:,} cannot be used: {error}") from None
        if not self._first:
            self._first.append(self._rows[0][0])
        return len(self._rows) >= _ROWS_PER_CHUNK

    def flush(self) -> None:
        try:
            pickle.dump(self._rows, self._chunks)
            self._chunks.flush()
        except OSError as error:
            raise CrawlstreamError(f"Cannot keep the seeds in a temporary file: {error.strerror}") from None
        self._rows = []

    def read(self, on_problem: Callable[[int, str], None] = lambda line, cause: None) -> Iterator[Seed]:
        for rows in self._all_rows():
            self._check()
            for url, job, priority, meta, refetch in rows:
                yield Seed(url, job, priority, msgspec.json.decode(meta) if meta else None, refetch)

    def close(self) -> None:
        self._chunks.close()

    def _all_rows(self) -> Iterator[list[_Row]]:
        self._chunks.seek(0)
        for _ in range((self._count - len(self._rows)) // _ROWS_PER_CHUNK):
            yield pickle.load(self._chunks)
        yield self._rows


def _items(urls: SeedLike | Iterable[SeedLike]) -> Iterable[Any]:
    """Text and mappings can be iterated too, but are one seed. Whatever else is not iterable fails as one."""
    return [urls] if isinstance(urls, str | bytes | Mapping) or not isinstance(urls, Iterable) else urls


def _row(item: object) -> _Row:
    if isinstance(item, str):
        return str(item), None, None, None, None
    if not isinstance(item, Seed | Mapping):
        raise TypeError(f"it must be a URL as text, a Seed or a dict, not {type(item).__name__}")
    seed = msgspec.convert(vars(item) if isinstance(item, Seed) else dict(item), _Given)
    try:
        job = None if seed.job is None else check_job_name(seed.job)
    except ValueError as error:
        raise ValueError(f"its job {error}") from None
    try:
        meta = msgspec.json.encode(seed.meta) if seed.meta else None
    except (TypeError, ValueError) as error:
        raise ValueError(f"its meta cannot be written as JSON ({error})") from None
    return seed.url, job, seed.priority, meta, seed.refetch
