"""--max-pages: one partition's share of a job's budget, and how the job's ledger shares it out."""

import msgspec

from crawlstream.schemas.codec import Codec
from crawlstream.schemas.jobs import Totals

IDLE_SECONDS = 3.0
_LEAST_WANTED = 8


class Purse(msgspec.Struct, array_like=True):
    count: int = 0
    spent: bool = False  # the whole job's budget


PURSE: Codec[Purse] = Codec(Purse)


class Share:
    """A permit is reserved when a fetch starts, and leaves the purse in the transaction that holds its page."""

    def __init__(self, purse: Purse, now: float) -> None:
        self.purse = purse
        self._reserved = 0
        self._asked = False
        self._used = 0  # since the last request for more
        self._active_at = now

    @property
    def available(self) -> int:
        return self.purse.count - self._reserved

    def wanted(self) -> int:
        """How many to ask for now. It asks early, so that a busy partition does not wait for the answer."""
        target = max(_LEAST_WANTED, 4 * self._used)
        if self._asked or self.available * 2 >= target:
            return 0
        self._asked, self._used = True, 0
        return target

    def receive(self, count: int, now: float) -> None:
        self._asked, self._active_at = False, now
        self.purse.count += count
        self.purse.spent |= not count

    def reserve(self, now: float) -> None:
        self._reserved += 1
        self._active_at = now

    def release(self) -> None:
        self._reserved -= 1

    def spend(self) -> None:
        self.purse.count -= 1
        self._used += 1

    def give_back(self, now: float, *, needed: bool) -> int:
        """Those that other partitions could use better."""
        spare = 0 if needed and now - self._active_at < IDLE_SECONDS else self.available
        self.purse.count -= spare
        return spare


def grant(totals: Totals, max_pages: int, partitions: int) -> dict[int, int]:
    """Permits by partition. Once the budget is spent, every partition gets none at all, which tells it so."""
    if totals.pages >= max_pages:
        told, totals.spent, totals.permits_wanted = totals.spent, True, {}
        return {} if told else dict.fromkeys(range(partitions), 0)
    granted = {}
    for partition, wanted in list(totals.permits_wanted.items()):
        free = max_pages - totals.permits_out
        if free <= 0:
            break
        granted[partition] = min(wanted, max(1, free // len(totals.permits_wanted)))
        totals.permits_out += granted[partition]
        del totals.permits_wanted[partition]
    return granted
