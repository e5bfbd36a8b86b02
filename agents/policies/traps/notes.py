"""What is remembered: rows in `seen` for each job and domain, and the trail that a page hands to its links."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Final

import msgspec

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.codec import Codec
from crawlstream.streams.staged import StagedTable

_COUNT: Final = b"c"
_SHOWN: Final = b"s"
_COPY: Final = b"p"
_MOST_NOTED = 32  # of one page; the rest stays new for a later one


class Trail(msgspec.Struct, array_like=True, omit_defaults=True, gc=False, frozen=True):
    rule: int = 0  # the one that the linking page fell under
    steps: int = 0  # such pages in a row, from the last that showed something new
    token: str = ""  # what may be a session id
    offers: tuple[int, ...] = ()  # hashes of some of the segments that its links add to its path


class Copy(msgspec.Struct, array_like=True, gc=False):
    """What a URL last gave, under any session id."""

    digest: int
    trusted: bool  # to be the same under the next one


TRAIL: Codec[Trail] = Codec(Trail)
_NUMBER: Codec[int] = Codec(int)
_COPY_ROW: Codec[Copy] = Codec(Copy)


class Notes:
    """It holds nothing itself: the table merges the writes of a commit, and caches reads."""

    def __init__(self, seen: StagedTable, job: Job, domain: str) -> None:
        self._seen = seen
        self._job = job
        self._domain = domain.encode() + b"\0"

    def count(self, name: str) -> int:
        row = self._seen.get(self._key(_COUNT, name.encode()))
        return _NUMBER.from_row(row) if row else 0

    def add(self, name: str, amount: int) -> None:
        count = self.count(name)
        if count or amount > 0:
            self._seen.put(self._key(_COUNT, name.encode()), _NUMBER.to_row(max(0, count + amount)))

    def reset(self, name: str) -> None:
        if self._seen.get(key := self._key(_COUNT, name.encode())):
            self._seen.delete(key)

    def first_to_show(self, page: int, where: str, things: Iterable[bytes]) -> int:
        """How many of them no other page showed before. A page that is fetched again keeps its credit."""
        mine, prefix, found = _NUMBER.to_row(page), where.encode() + b"\0", 0
        for thing in dict.fromkeys(things):
            row = self._seen.get(key := self._key(_SHOWN, prefix + thing))
            if row is None:
                self._seen.put(key, mine)
            found += row in (None, mine)
            if found == _MOST_NOTED:
                break
        return found

    def has_met(self, url: str) -> bool:
        return self._seen.get(self._job.id + self._job.dedup.key(url)) is not None

    def copy(self, url: str) -> Copy | None:
        row = self._seen.get(self._key(_COPY, url.encode()))
        return _COPY_ROW.from_row(row) if row else None

    def keep_copy(self, url: str, copy: Copy) -> None:
        self._seen.put(self._key(_COPY, url.encode()), _COPY_ROW.to_row(copy))

    def _key(self, kind: bytes, name: bytes) -> bytes:
        return self._job.id + b"t" + kind + blake2b(self._domain + name, digest_size=12).digest()
