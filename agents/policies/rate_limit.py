"""When a domain, or an origin with a Crawl-delay, may next be asked.

The gap that counts is the one that the server sees. So it runs from the latest time at which the last request
can reasonably have arrived: a little after it was written, or when its answer began if that was sooner.
"""

import math

_TRANSIT_SECONDS = 0.03
_MOST_LATENESS = 0.25


class Pace:
    __slots__ = ("_fastest", "_planned", "_written", "last")

    def __init__(self, last: float) -> None:
        self.last = last
        self._planned = 0.0
        self._written = 0.0
        self._fastest = math.inf

    def next_write(self, gap: float) -> float:
        return self.last + gap

    def next_start(self, gap: float) -> float:
        """A fetch that is still connecting has taken its turn too."""
        return max(self.last, self._planned) + gap

    def plan(self, when: float) -> None:
        self._planned = when

    def wrote(self, now: float, gap: float) -> None:
        self._written = now
        self.last = now + min(gap, _TRANSIT_SECONDS)

    def not_before(self, now: float) -> None:
        self.last = max(self.last, now)

    def answered(self, now: float, written: float, gap: float) -> None:
        """An answer that is slower than the server's best may mean a request that arrived late."""
        latency = now - written
        if written == self._written and gap:
            lateness = latency if self._fastest == math.inf else latency - self._fastest
            self.last = written + min(latency, _TRANSIT_SECONDS + max(0.0, min(lateness, gap, _MOST_LATENESS)))
        self._fastest = min(self._fastest, latency)
