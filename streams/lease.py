"""The right to act on the outside world. It keeps a frozen owner that wakes from acting beside its successor."""

LEASE_SECONDS = 3.0
_RENEW_WITHIN = 1.5
_WANTED_FOR = 2.0


class Lease:
    """A commit that succeeds proves that we were the owner when it started, and so for LEASE_SECONDS from then."""

    def __init__(self) -> None:
        self.open = True  # False while the partition is being handed over
        self.recorded = False  # whether the last commit told a successor that we may hold it
        self._until = 0.0
        self._wanted_at = 0.0

    def held(self, now: float) -> bool:
        self._wanted_at = now
        return self.open and now < self._until

    def needs_commit(self, now: float) -> bool:
        """Either to renew it, or to record that it is given up."""
        if self._wanted(now):
            return self._until - now < _RENEW_WITHIN
        return self.recorded

    def lacking(self, now: float) -> bool:
        return self._wanted(now) and now >= self._until

    def before_commit(self, now: float) -> bool:
        """What the commit is to record."""
        self.recorded = self._wanted(now)
        if not self.recorded:
            self._until = 0.0
        return self.recorded

    def after_commit(self, started: float) -> None:
        if self.recorded:
            self._until = started + LEASE_SECONDS

    def _wanted(self, now: float) -> bool:
        return self.open and now - self._wanted_at < _WANTED_FOR
