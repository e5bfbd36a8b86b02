"""Tells a failure of our own network from that of many hosts. One serves a whole worker; it is handed its clock."""

import logging

log = logging.getLogger(__name__)

_LEAST_FAILED = 8
_FAILED_FOR_EACH_THAT_ANSWERS = 9
_MOST_KEPT = 10_000
_STALE_SECONDS = 300.0
_PATIENCE_FACTOR, _LEAST_SECONDS = 12, 60.0


class Outage:
    def __init__(self) -> None:
        self._failed: set[str] = set()
        self._answered: set[str] = set()  # since the first of them failed
        self._failed_at = 0.0
        self._since: float | None = None

    @property
    def on(self) -> bool:
        return self._since is not None

    def failed(self, domain: str, now: float, *, news: bool = True) -> None:
        """A domain that should have answered could not be reached. It is no news if it was failing before."""
        if now - self._failed_at > _STALE_SECONDS:
            self._reset()
        self._failed_at = now
        if not news:  # or the dead hosts that remain at the end of a crawl would look like an outage
            return
        self._answered.discard(domain)
        if len(self._failed) < _MOST_KEPT:
            self._failed.add(domain)
        least = max(_LEAST_FAILED, _FAILED_FOR_EACH_THAT_ANSWERS * len(self._answered))
        if self._since is None and len(self._failed) >= least:
            self._since = now
            log.warning("Nearly every host fails, so the fault is probably ours. Backing off, and spending no retries")

    def answered(self, domain: str) -> None:
        if self._failed:
            self._failed.discard(domain)
            self._answered.add(domain)
            allowed = len(self._failed) // _FAILED_FOR_EACH_THAT_ANSWERS
            if len(self._answered) > (allowed if self.on else max(1, allowed)):
                if self.on:
                    log.info("Hosts answer again")
                self._reset()

    def pause(self, patience: float, now: float) -> float | None:
        """How long to wait before another try, if the fault is ours. In the end it is the hosts' after all."""
        if self._since is None or now - self._failed_at > _STALE_SECONDS:
            return None
        lasted = now - self._since
        return min(30.0, 1 + lasted / 2) if lasted < max(_LEAST_SECONDS, _PATIENCE_FACTOR * patience) else None

    def _reset(self) -> None:
        self._failed, self._answered, self._since = set(), set(), None
