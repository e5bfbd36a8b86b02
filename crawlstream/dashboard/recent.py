"""A sample of the latest pages. Their records hold the bodies, so it looks at few, and the less often the larger."""

import contextlib
import heapq
from typing import Any

import msgspec

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader

KEPT = 20
_PARTITIONS, _OFFSETS = 4, 32  # in one look; transaction markers have offsets too
_MOST_BYTES = 4 * 2**20  # a look ends with the record that passes this
_BYTES_A_SECOND = 256 * 1024
_LEAST_SECONDS, _MOST_SECONDS = 4.0, 60.0
_LONGEST_TITLE = 300


class _Page(msgspec.Struct):
    """The decoder steps over the other fields without building them."""

    id: str
    job: str
    url: str
    status: int
    title: str | None
    fetched_at: str
    elapsed_ms: int
    content_type: str | None
    body_bytes: int


class RecentPages:
    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster = cluster
        # How far each was read. The one that has waited longest is first.
        self._read = {(cluster.names.pages, number): 0 for number in range(partitions)}
        self._pages: dict[str, _Page] = {}

    def read(self) -> tuple[dict[str, Any], float]:
        ends = self._cluster.end_offsets(self._read, stable=True)
        moved = [tp for tp, offset in self._read.items() if ends[tp] > offset][:_PARTITIONS]
        size = self._look({tp: ends[tp] for tp in moved}) if moved else 0
        pages = heapq.nlargest(KEPT, self._pages.values(), key=lambda page: page.fetched_at)
        self._pages = {page.id: page for page in pages}
        return {"pages": pages}, min(_MOST_SECONDS, max(_LEAST_SECONDS, size / _BYTES_A_SECOND))

    def close(self) -> None:
        """It keeps no consumer between looks, since that would go on fetching."""

    def _look(self, ends: dict[TopicAndPartition, int]) -> int:
        width, firsts, size = _OFFSETS // len(ends), self._cluster.first_offsets(ends), 0
        starts = {tp: max(self._read.pop(tp), firsts[tp], end - width) for tp, end in ends.items()}
        self._read |= ends
        with Reader(self._cluster) as reader:
            reader.add(starts)
            for record in reader.read_to(ends):
                value = record.value() or b""
                with contextlib.suppress(ValueError, msgspec.DecodeError, RecursionError):
                    page = msgspec.json.decode(value, type=_Page)
                    page.title = page.title and page.title[:_LONGEST_TITLE]
                    self._pages[page.id] = page
                if (size := size + len(value)) > _MOST_BYTES:
                    break
        return size
