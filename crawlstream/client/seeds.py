"""Buffers the seeds that are passed to a client's `submit`.

They may come from a generator, but have to be read twice: first to check them and derive the job's name, then to send
them.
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
from crawlstream.schemas.seeds import request_of

SeedLike = str | Seed | Mapping[str, Any]
# A Seed's fields up to `refetch`, with `meta` as JSON, and then the body of a POST.
_Row = tuple[str, str | None, int | None, bytes | None, bool | None, bytes | None]

_ROWS_PER_CHUNK = 500
_BYTES_IN_MEMORY = 2**20


class _SeedFields(msgspec.Struct, forbid_unknown_fields=True):
    """The schema against which a seed that is given as a Seed or a dict is validated."""

    url: str
    job: str | None = None
    priority: int | None = None
    meta: dict[str, Any] | None = None
    refetch: bool | None = None
    method: str | None = None
    form: Any = None
    json: Any = None


class SeedBuffer(SeedInput):
    """A `SeedInput` that is filled from Python. It keeps its seeds in memory, or in a temporary file if many.

    `check` is called regularly, and raises to stop the work.
    """

    def __init__(self, check: Callable[[], None]) -> None:
        # The first seed counts as a URL argument, so that `scan` can quote it in the error if it is invalid.
        self._first_url: list[str] = []
        super().__init__(self._first_url, None)
        self._check = check
        self._chunks = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="crawlstream-seeds-")  # noqa: SIM115
        self._rows: list[_Row] = []
        self._count = 0

    def extend(self, urls: SeedLike | Iterable[SeedLike]) -> None:
        for item in _as_iterable(urls):
            self._check()
            if self.add(item):
                self.flush()

    def add(self, item: SeedLike) -> bool:
        """Adds one seed without blocking. Returns True when the caller should `flush`, which may block."""
        self._count += 1
        try:
            self._rows.append(_to_row(item))
        except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(f"Seed {self._count:,} cannot be used: {error}") from None
        if not self._first_url:
            self._first_url.append(self._rows[0][0])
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
            for url, job, priority, meta, refetch, body in rows:
                seed = Seed(url, job, priority, msgspec.json.decode(meta) if meta else None, refetch)
                if body is not None:
                    seed.method = "POST"
                    seed.form = body.decode()  # text is sent as it is, whichever kind of body it holds
                yield seed

    def close(self) -> None:
        self._chunks.close()

    def _all_rows(self) -> Iterator[list[_Row]]:
        self._chunks.seek(0)
        for _ in range((self._count - len(self._rows)) // _ROWS_PER_CHUNK):
            yield pickle.load(self._chunks)
        yield self._rows


def _as_iterable(urls: SeedLike | Iterable[SeedLike]) -> Iterable[Any]:
    """Wraps a single seed in a list. Strings and mappings are iterable, but each is one seed."""
    if isinstance(urls, str | bytes | Mapping) or not isinstance(urls, Iterable):
        return [urls]
    return urls


def _to_row(item: object) -> _Row:
    if isinstance(item, str):
        return str(item), None, None, None, None, None
    if not isinstance(item, Seed | Mapping):
        raise TypeError(f"it must be a URL as text, a Seed or a dict, not {type(item).__name__}")
    seed = msgspec.convert(vars(item) if isinstance(item, Seed) else dict(item), _SeedFields)
    try:
        job = None if seed.job is None else check_job_name(seed.job)
    except ValueError as error:
        raise ValueError(f"its job {error}") from None
    try:
        meta = msgspec.json.encode(seed.meta) if seed.meta else None
    except (TypeError, ValueError) as error:
        raise ValueError(f"its meta cannot be written as JSON ({error})") from None
    url, body = request_of(Seed(seed.url, method=seed.method, form=seed.form, json=seed.json))
    return url, job, seed.priority, meta, seed.refetch, body
