"""Pages a second, from the times at which jobs' totals were published. It is handed its clock."""

import math
from collections import defaultdict

SPAN = 300  # seconds of history
_MEAN_OF = 5
_LAG = 2  # the latest seconds still wait for their commits
_LONGEST_SPREAD = 2.0


class Rates:
    def __init__(self) -> None:
        self._counts: dict[bytes, tuple[float, int]] = {}  # by job: when it had how many pages
        self._seconds: defaultdict[int, defaultdict[bytes, float]] = defaultdict(lambda: defaultdict(float))
        self._sums: defaultdict[int, float] = defaultdict(float)
        self._known_from = 0.0

    def unknown_before(self, moment: float) -> None:
        self._known_from = max(self._known_from, moment)

    def recall(self, job: bytes, pages: int, moment: float) -> None:
        """From before the reading began. Pages that the oldest totals already hold came at unknown times."""
        if job not in self._counts:
            self.start_at(job, pages, moment)
            if pages:
                self.unknown_before(moment)
        self._add(job, pages, moment)

    def start_at(self, job: bytes, pages: int, moment: float) -> None:
        self._counts.setdefault(job, (moment, pages))

    def note(self, job: bytes, pages: int, moment: float, now: float) -> None:
        """Totals that have just arrived, whatever the clock of their writer says."""
        self._add(job, pages, min(now, max(moment, now - _LAG)))

    def history(self, now: float) -> tuple[int, list[float | None]]:
        """The time of its last value, and one value for each second."""
        end = int(now) - _LAG
        for table, oldest in (self._sums, end - SPAN - _MEAN_OF), (self._seconds, end - _MEAN_OF):
            for second in [second for second in table if second < oldest]:
                del table[second]
        return end, [self._mean_before(second) for second in range(end - SPAN + 1, end + 1)]

    def of(self, job: bytes, now: float) -> float:
        end = int(now) - _LAG
        seconds = (self._seconds[second] for second in range(end - _MEAN_OF, end) if second in self._seconds)
        return round(sum(jobs.get(job, 0.0) for jobs in seconds) / _MEAN_OF, 2)

    def _mean_before(self, end: int) -> float | None:
        if end - _MEAN_OF < self._known_from:
            return None
        return round(sum(self._sums.get(second, 0.0) for second in range(end - _MEAN_OF, end)) / _MEAN_OF, 2)

    def _add(self, job: bytes, pages: int, moment: float) -> None:
        before, had = self._counts.get(job, (0.0, 0))
        self._counts[job] = moment, pages
        if pages <= had:
            return
        # Commits come about once a second. Counted whole, each would make the chart jump between n and n + 1 of them.
        start = min(max(before, moment - _LONGEST_SPREAD), moment - 0.001)
        for second in range(int(start), math.ceil(moment)):
            share = (pages - had) * (min(moment, second + 1) - max(start, second)) / (moment - start)
            self._sums[second] += share
            self._seconds[second][job] += share
