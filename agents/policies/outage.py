"""Tells a failure on our side, of the network or of the proxies, from a failure of the hosts.

While the fault is ours, URLs wait and spend none of their retries. RetryPolicy asks both classes here.
"""

import logging
from collections.abc import Hashable
from dataclasses import dataclass

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 30.0

_LEAST_FAILED_DOMAINS = 8
_FAILED_FOR_EACH_THAT_ANSWERS = 9
_MOST_DOMAINS_KEPT = 10_000
_NETWORK_STALE_SECONDS = 300.0
_OUTAGE_IN_PATIENCES = 12  # after so many times --patience, the hosts are blamed after all
_SHORTEST_OUTAGE = 60.0

_PROXY_STALE_SECONDS = 600.0
_PROXY_FORGOTTEN_SECONDS = 86400.0


class NetworkOutage:
    """Declares an outage when nearly every domain that a worker tries is unreachable. A worker has one."""

    def __init__(self) -> None:
        self._failed: set[str] = set()
        self._answered: set[str] = set()  # since the first of them failed
        self._failed_at = 0.0
        self._since: float | None = None

    @property
    def active(self) -> bool:
        return self._since is not None

    def failed(self, domain: str, now: float, *, newly: bool = True) -> None:
        """A domain that should have answered could not be reached. `newly` is false if it was already failing."""
        if now - self._failed_at > _NETWORK_STALE_SECONDS:
            self._reset()
        self._failed_at = now
        if not newly:  # or the dead hosts that remain at the end of a crawl would look like an outage
            return
        self._answered.discard(domain)
        if len(self._failed) < _MOST_DOMAINS_KEPT:
            self._failed.add(domain)
        threshold = max(_LEAST_FAILED_DOMAINS, _FAILED_FOR_EACH_THAT_ANSWERS * len(self._answered))
        if self._since is None and len(self._failed) >= threshold:
            self._since = now
            log.warning("Nearly every host fails, so the fault is probably ours. Backing off, and spending no retries")

    def answered(self, domain: str) -> None:
        if not self._failed:
            return
        self._failed.discard(domain)
        self._answered.add(domain)
        tolerated = len(self._failed) // _FAILED_FOR_EACH_THAT_ANSWERS
        if not self.active:
            tolerated = max(1, tolerated)
        if len(self._answered) > tolerated:
            if self.active:
                log.info("Hosts answer again")
            self._reset()

    def pause(self, patience: float, now: float) -> float | None:
        """How long a URL waits before another try. None unless the fault is ours."""
        if self._since is None or now - self._failed_at > _NETWORK_STALE_SECONDS:
            return None
        lasted = now - self._since
        if lasted >= max(_SHORTEST_OUTAGE, _OUTAGE_IN_PATIENCES * patience):
            return None
        return _pause_after(lasted)

    def _reset(self) -> None:
        self._failed = set()
        self._answered = set()
        self._since = None


@dataclass(slots=True)
class _ProxyFailure:
    """An unbroken run of requests that no proxy carried."""

    since: float
    failed_at: float
    given_up: bool = False


class ProxyOutages:
    """How long URLs wait for a proxy that works. A key is a job and a domain, since each may have its own proxies."""

    def __init__(self) -> None:
        self._failures: dict[Hashable, _ProxyFailure] = {}
        self._next_sweep = 0.0

    def pause(self, key: Hashable, patience: float, seeded_at: float, now: float) -> float | None:
        """No proxy worked. Returns the seconds until another try, or None once `patience` has run out."""
        failure = self._failures.get(key)
        if failure is None or self._starts_anew(failure, seeded_at, now):
            self._sweep(now)
            failure = self._failures[key] = _ProxyFailure(now, now)
        lasted = now - failure.since
        failure.failed_at = now
        failure.given_up = lasted >= patience
        if failure.given_up:
            return None
        return min(_pause_after(lasted), patience - lasted + 0.01)

    def got_through(self, key: Hashable) -> None:
        self._failures.pop(key, None)

    @staticmethod
    def _starts_anew(failure: _ProxyFailure, seeded_at: float, now: float) -> bool:
        """A seed that came after the last failure, or a revisit long after it, gets a wait of its own."""
        return failure.given_up and (seeded_at > failure.failed_at or now - failure.failed_at > _PROXY_STALE_SECONDS)

    def _sweep(self, now: float) -> None:
        if now < self._next_sweep:
            return
        self._next_sweep = now + _PROXY_STALE_SECONDS
        for key, failure in list(self._failures.items()):
            kept_for = _PROXY_STALE_SECONDS if failure.given_up else _PROXY_FORGOTTEN_SECONDS
            if now - failure.failed_at > kept_for:
                del self._failures[key]


def _pause_after(lasted: float) -> float:
    return min(_LONGEST_PAUSE, 1 + lasted / 2)
