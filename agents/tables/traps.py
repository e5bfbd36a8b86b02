"""The trap rules' rows in the `seen` table.

A key is the job's id, `t`, one byte for the kind of row, and a hash of the domain and the row's name.
"""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Final

from crawlstream.agents.policies.traps.state import PageDigest, ShapeRecord
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.dedup import DedupRules
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable

_COUNTER: Final = b"c"  # holds a number
_ITEM: Final = b"s"  # holds the id of the first page that had this link, word or phrase
_DIGEST: Final = b"p"  # holds a PageDigest
_SHAPE: Final = b"h"  # holds a ShapeRecord
_CUT: Final = b"u"  # holds a Task that was cut for its shape

# Bounds the work of the page that clears a shape. A real page among so many is likely to be sampled.
_MAX_CUT_TASKS = 2000
# Bounds the writes for one page. Its remaining items stay new for a later page.
_MAX_NEW_ITEMS = 32

_NUMBER_ROW: Codec[int] = Codec(int)
_DIGEST_ROW: Codec[PageDigest] = Codec(PageDigest)
_SHAPE_ROW: Codec[ShapeRecord] = Codec(ShapeRecord)
_TASK_ROW: Codec[Task] = Codec(Task)


class TrapTable:
    """The `TrapStats` of one job and domain. The traps stage makes one for each call of the rules.

    It caches nothing, because the staged table already merges the writes of a commit and caches reads.
    """

    def __init__(self, seen: StagedTable, job_id: bytes, dedup: DedupRules, domain: str) -> None:
        self._seen = seen
        self._job_id = job_id
        self._dedup = dedup
        self._domain_name = domain
        self._domain = domain.encode() + b"\0"

    def count(self, name: str) -> int:
        row = self._seen.get(self._key(_COUNTER, name.encode()))
        return _NUMBER_ROW.from_row(row) if row else 0

    def add(self, name: str, amount: int) -> None:
        count = self.count(name)
        if count or amount > 0:
            self._seen.put(self._key(_COUNTER, name.encode()), _NUMBER_ROW.to_row(max(0, count + amount)))

    def reset(self, name: str) -> None:
        key = self._key(_COUNTER, name.encode())
        if self._seen.get(key):
            self._seen.delete(key)

    def record_new(self, page_id: int, group: str, items: Iterable[bytes]) -> int:
        this_page = _NUMBER_ROW.to_row(page_id)
        prefix = group.encode() + b"\0"
        new_items = 0
        for item in dict.fromkeys(items):
            key = self._key(_ITEM, prefix + item)
            first_page = self._seen.get(key)
            if first_page is None:
                self._seen.put(key, this_page)
            elif first_page != this_page:
                continue
            new_items += 1
            if new_items == _MAX_NEW_ITEMS:
                break
        return new_items

    def is_seen(self, url: str) -> bool:
        return self._seen.get(self._job_id + self._dedup.key(url)) is not None

    def is_in_domain(self, url: str) -> bool:
        return self._domain_name in url[: url.find("/", 8)]

    def shape(self, name: str) -> ShapeRecord | None:
        row = self._seen.get(self._key(_SHAPE, name.encode()))
        return _SHAPE_ROW.from_row(row) if row else None

    def put_shape(self, name: str, record: ShapeRecord) -> None:
        self._seen.put(self._key(_SHAPE, name.encode()), _SHAPE_ROW.to_row(record))

    def keep_cut(self, shape: str, task: Task) -> None:
        """Keeps a task that was cut, in case its shape is cleared."""
        number = self.count(f"cut {shape}")
        if number < _MAX_CUT_TASKS:
            self._seen.put(self._key(_CUT, f"{number} {shape}".encode()), _TASK_ROW.to_row(task))
            self.add(f"cut {shape}", 1)

    def take_cut(self, shape: str) -> list[Task]:
        """Removes and returns the tasks that were kept for a shape."""
        tasks = []
        for number in range(self.count(f"cut {shape}")):
            key = self._key(_CUT, f"{number} {shape}".encode())
            if row := self._seen.get(key):
                tasks.append(_TASK_ROW.from_row(row))
                self._seen.delete(key)
        self.reset(f"cut {shape}")
        return tasks

    def digest(self, url: str) -> PageDigest | None:
        row = self._seen.get(self._key(_DIGEST, url.encode()))
        return _DIGEST_ROW.from_row(row) if row else None

    def put_digest(self, url: str, digest: PageDigest) -> None:
        self._seen.put(self._key(_DIGEST, url.encode()), _DIGEST_ROW.to_row(digest))

    def _key(self, kind: bytes, name: bytes) -> bytes:
        return self._job_id + b"t" + kind + blake2b(self._domain + name, digest_size=12).digest()
