"""The numbers behind /metrics. Only the event loop writes them, so unlike prometheus-client's own they need no lock."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import get_args

from crawlstream.schemas.http import Reason

STATUS_CLASSES = {2: "2xx", 3: "3xx", 4: "4xx", 5: "5xx"}
OTHER_CLASS = "other"
_FETCH_ERRORS: tuple[str, ...] = tuple(reason for reason in get_args(Reason) if reason != "refused")
_UNFETCHED = (
    *_FETCH_ERRORS,
    *("bad_sitemap", "blocked", "cancelled", "duplicate", "expired", "host_down", "invalid_seed", "over_budget"),
    *("robots_disallowed", "robots_unreachable", "too_many_redirects", "trap", "url_too_long", "filtered", "dropped"),
)
_DELAYS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0


class Histogram:
    __slots__ = ("_counts", "edges", "sum")

    def __init__(self, *edges: float) -> None:
        self.edges = edges
        self.sum = 0.0
        self._counts = [0] * (len(edges) + 1)

    def observe(self, seconds: float) -> None:
        if seconds < 0:  # a timer may fire a little early
            seconds = 0.0
        self._counts[bisect_left(self.edges, seconds)] += 1
        self.sum += seconds

    def cumulative(self) -> list[int]:
        """How many were at most each edge, and then how many there were. For any thread."""
        return list(accumulate(self._counts.copy()))


class WorkerCounters:
    def __init__(self) -> None:
        # A series that appears only with its first event hides that event from rate().
        self.responses = dict.fromkeys((*STATUS_CLASSES.values(), OTHER_CLASS), 0)
        self.fetch_errors = Counter(dict.fromkeys(_FETCH_ERRORS, 0))
        self.unfetched = Counter(dict.fromkeys(_UNFETCHED, 0))
        self.body_bytes = self.pages = 0
        self.recent_urls = self.known_urls = self.new_urls = 0
        self.fetch_seconds = Histogram(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 60.0)
        self.lateness = Histogram(*_DELAYS)
        self.commit_seconds = Histogram(*_DELAYS)
        self.loop_lag = Histogram(*_DELAYS)
