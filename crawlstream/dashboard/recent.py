"""The source of /api/pages, a sample of the latest pages.

Page records include their bodies, so it reads only a few at a time, and waits longer after large ones.
"""

import contextlib
import heapq
from typing import Any

import msgspec

from crawlstream.streams.cluster import Cluster, TopicAndPartition
from crawlstream.streams.reader import Reader

_PAGES_SHOWN = 20
_PARTITIONS = 4  # in one sample
_OFFSETS = 32  # in one sample; transaction markers have offsets too
_MOST_BYTES = 4 * 2**20  # a sample ends with the record that passes this
_BYTES_A_SECOND = 256 * 1024
_LEAST_SECONDS = 4.0  # between two samples
_MOST_SECONDS = 60.0
_LONGEST_TITLE = 300


class _Page(msgspec.Struct):
    """The fields of a page that the dashboard shows. The decoder skips the others without building them."""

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
    """Samples the end of the `pages` topic, a few partitions at a time. It is a `Source` for a `SharedPoller`."""

    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster = cluster
        # How far each partition has been read. The one that was sampled longest ago comes first.
        self._positions = {(cluster.names.pages, number): 0 for number in range(partitions)}
        self._pages: dict[str, _Page] = {}

    def read(self) -> tuple[dict[str, Any], float]:
        ends = self._cluster.end_offsets(self._positions, stable=True)
        with_new_pages = [tp for tp, offset in self._positions.items() if ends[tp] > offset][:_PARTITIONS]
        size = self._sample({tp: ends[tp] for tp in with_new_pages}) if with_new_pages else 0
        pages = heapq.nlargest(_PAGES_SHOWN, self._pages.values(), key=lambda page: page.fetched_at)
        self._pages = {page.id: page for page in pages}
        pause = min(_MOST_SECONDS, max(_LEAST_SECONDS, size / _BYTES_A_SECOND))
        return {"pages": pages}, pause

    def close(self) -> None:
        """Has nothing to close. No consumer is kept between samples, because it would go on fetching."""

    def _sample(self, ends: dict[TopicAndPartition, int]) -> int:
        """Reads the last few records before these offsets, and returns their size in bytes."""
        width = _OFFSETS // len(ends)
        firsts = self._cluster.first_offsets(ends)
        size = 0
        # Popping and adding again moves these partitions to the back of the line.
        starts = {tp: max(self._positions.pop(tp), firsts[tp], end - width) for tp, end in ends.items()}
        self._positions |= ends
        with Reader(self._cluster) as reader:
            reader.add(starts)
            for record in reader.read_to(ends):
                value = record.value() or b""
                with contextlib.suppress(ValueError, msgspec.DecodeError, RecursionError):
                    page = msgspec.json.decode(value, type=_Page)
                    page.title = page.title and page.title[:_LONGEST_TITLE]
                    self._pages[page.id] = page
                size += len(value)
                if size > _MOST_BYTES:
                    break
        return size
