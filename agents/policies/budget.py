"""--max-pages and --max-pages-per-domain.

A job's budget is exact across partitions, because a page is fetched only under a permit. The partition that keeps the
job's totals grants permits, and the others ask for them and return those that they do not use.
"""

import msgspec

from crawlstream.schemas.jobs import Totals
from crawlstream.schemas.messages import Permits

# A page that a plugin drops is not written, so it does not use up the budget. But a job may fetch only so many times
# its budget in all, or a plugin that drops everything would walk the whole site.
FETCHES_PER_PAGE = 10

_IDLE_SECONDS = 3.0
_LEAST_WANTED = 8


def pages_left(budget: int, written: int, dropped: int) -> int:
    """How many more pages may be fetched, if none of them is dropped."""
    return min(budget - written, budget * FETCHES_PER_PAGE - written - dropped)


class PermitsRow(msgspec.Struct, array_like=True):
    """A partition's permits for one job, as the `hosts` table stores them."""

    count: int = 0
    budget_spent: bool = False  # the whole job's
    spent_on_dropped: bool = False


class PermitPool:
    """The permits that one partition holds for one job.

    A permit is reserved when a fetch starts, and spent in the transaction that holds its page.
    """

    def __init__(self, row: PermitsRow, now: float) -> None:
        self.row = row
        self._reserved = 0
        self._asked = False
        self._spent_since_asking = 0
        self._active_at = now

    @property
    def available(self) -> int:
        return self.row.count - self._reserved

    def ask(self) -> int:
        """How many to ask for now. It asks early, so that a busy partition does not wait for the answer."""
        target = max(_LEAST_WANTED, 4 * self._spent_since_asking)
        if self._asked or self.available * 2 >= target:
            return 0
        self._asked = True
        self._spent_since_asking = 0
        return target

    def receive(self, permits: Permits, now: float) -> None:
        self._asked = False
        self._active_at = now
        self.row.count += permits.count
        if not permits.count:
            self.row.budget_spent = True
            self.row.spent_on_dropped = permits.spent_on_dropped

    def reserve(self, now: float) -> None:
        self._reserved += 1
        self._active_at = now

    def release(self) -> None:
        """Ends a reservation, whether or not its permit was spent."""
        self._reserved -= 1

    def spend(self) -> None:
        self.row.count -= 1
        self._spent_since_asking += 1

    def give_back(self, now: float, *, has_work: bool) -> int:
        """Gives up the permits that other partitions could use better, and returns their number."""
        if has_work and now - self._active_at < _IDLE_SECONDS:
            return 0
        spare = self.available
        self.row.count -= spare
        return spare


def grant_permits(totals: Totals, budget: int, partitions: int) -> dict[int, Permits]:
    """Permits by partition, which it notes in `totals`. Once the budget is spent, every partition is sent 0."""
    left = pages_left(budget, totals.pages, totals.dropped)
    if left <= 0:
        already_told = totals.spent
        totals.spent = True
        totals.permits_wanted = {}
        none_left = Permits(totals.job, 0, spent_on_dropped=totals.pages < budget)
        return {} if already_told else dict.fromkeys(range(partitions), none_left)
    unspent = totals.permits_out - totals.pages - totals.dropped
    free = left - unspent
    granted = {}
    for partition, wanted in list(totals.permits_wanted.items()):
        if free <= 0:
            break
        count = min(wanted, max(1, free // len(totals.permits_wanted)))
        granted[partition] = Permits(totals.job, count)
        free -= count
        totals.permits_out += count
        del totals.permits_wanted[partition]
    return granted
