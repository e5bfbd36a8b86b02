"""The delay between requests: when a domain, or an origin with a Crawl-delay, may next be asked.

The scheduler asks `next_start` before it begins a fetch, and RequestGate asks `next_send` just before the request is
written.
"""

import math

_TRANSIT_SECONDS = 0.03  # how long a request is taken to be on its way
_MOST_LATENESS = 0.25


class RateLimiter:
    """Keeps requests a delay apart, as the server sees them.

    The delay runs from the latest time at which the last request can reasonably have arrived: a little after it was
    written, or when its answer began if that was sooner.
    """

    __slots__ = ("_best_latency", "_reserved_at", "_sent_at", "last_arrival")

    def __init__(self, last_arrival: float) -> None:
        self.last_arrival = last_arrival
        self._reserved_at = 0.0
        self._sent_at = 0.0
        self._best_latency = math.inf

    def next_send(self, delay: float) -> float:
        """When the next request may be written."""
        return self.last_arrival + delay

    def next_start(self, delay: float) -> float:
        """When the next fetch may begin. One that is still connecting counts as if it had been sent."""
        return max(self.last_arrival, self._reserved_at) + delay

    def reserve(self, when: float) -> None:
        """A fetch has begun, and will send its request at this time."""
        self._reserved_at = when

    def cancel_reservation(self) -> None:
        """The fetch sent nothing, so the next one need not wait for it."""
        self._reserved_at = 0.0

    def sent(self, now: float, delay: float) -> None:
        self._sent_at = now
        self.last_arrival = now + min(delay, _TRANSIT_SECONDS)

    def arrived_no_sooner_than(self, moment: float) -> None:
        self.last_arrival = max(self.last_arrival, moment)

    def answered(self, now: float, sent_at: float, delay: float) -> None:
        """An answer that is slower than the server's best may mean that its request arrived late."""
        latency = now - sent_at
        if sent_at == self._sent_at and delay:
            lateness = latency if self._best_latency == math.inf else latency - self._best_latency
            allowance = max(0.0, min(lateness, delay, _MOST_LATENESS))
            self.last_arrival = sent_at + min(latency, _TRANSIT_SECONDS + allowance)
        self._best_latency = min(self._best_latency, latency)
