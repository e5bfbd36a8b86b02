"""The lease without which a partition's owner sends no request.

Kafka fences a former owner's writes, but not its HTTP requests. The lease keeps an owner that was frozen, and wakes
up, from fetching at the same time as its successor.
"""

LEASE_SECONDS = 3.0
_RENEW_SECONDS = 1.5  # it is renewed when less than this is left
_IDLE_SECONDS = 2.0  # it is given up when nobody has asked for it for this long


class Lease:
    """One partition's lease, which its commits acquire and renew. It reads no clock: its callers pass the time.

    A commit that succeeds proves that this worker was the owner when the commit started. That grants the lease for
    LEASE_SECONDS from then.
    """

    def __init__(self) -> None:
        self.open = True  # False while the partition is being handed over
        self.recorded = False  # whether the last commit told a successor that we may hold it
        self._until = 0.0
        self._wanted_at = 0.0

    def held(self, now: float) -> bool:
        """Returns whether requests may be sent now. Asking also marks the lease as wanted."""
        self._wanted_at = now
        return self.open and now < self._until

    def needs_commit(self, now: float) -> bool:
        """Returns whether a commit is due, either to renew the lease or to record that it is given up."""
        if self._wanted(now):
            return self._until - now < _RENEW_SECONDS
        return self.recorded

    def lacking(self, now: float) -> bool:
        """Returns whether the lease is wanted but not held, so that a commit is urgent."""
        return self._wanted(now) and now >= self._until

    def before_commit(self, now: float) -> bool:
        """Returns whether the commit that starts now has to record the lease as held."""
        self.recorded = self._wanted(now)
        if not self.recorded:
            self._until = 0.0
        return self.recorded

    def after_commit(self, started: float) -> None:
        """Extends the lease after a successful commit that began at `started`."""
        if self.recorded:
            self._until = started + LEASE_SECONDS

    def _wanted(self, now: float) -> bool:
        return self.open and now - self._wanted_at < _IDLE_SECONDS
