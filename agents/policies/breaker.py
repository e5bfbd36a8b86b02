"""An origin's circuit breaker. pybreaker makes the moves; the fetch happens outside it, and reports afterwards."""

import contextlib

import msgspec
import pybreaker

DOWN_STATUSES = frozenset({502, 503, 504, 521, 522, 523})
FAILURES_TO_OPEN = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_LONGEST_COUNTED = 120.0  # of the time between two probes: while no worker ran, the host may have been up


class Breaker(msgspec.Struct, array_like=True):
    """It is the origin's row."""

    state: str = pybreaker.STATE_CLOSED
    failures: int = 0
    failed_at: float = 0.0
    pause: float = 0.0
    down_for: float = 0.0

    @property
    def open(self) -> bool:
        return self.state != pybreaker.STATE_CLOSED

    @property
    def probe_at(self) -> float:
        return self.failed_at + self.pause

    def gave_up(self, patience: float, born: float) -> bool:
        """A seed that came after the last probe gets a new one."""
        return self.open and self.down_for >= patience and born <= self.failed_at

    def trip(self, now: float) -> None:
        """Opens it before its count says so."""
        if not self.open:
            pybreaker.CircuitBreaker(FAILURES_TO_OPEN, state_storage=_Storage(self)).open()
            self.failures, self.failed_at, self.pause = max(1, self.failures), now, _FIRST_PAUSE

    def report(self, now: float, *, up: bool, probe: bool = False, excused: bool = False) -> bool:
        """Returns whether the row changed. A failure that is `excused` uses up no patience."""
        was_open = self.open
        if not self.failures if up else was_open and not probe:
            return False
        circuit = pybreaker.CircuitBreaker(FAILURES_TO_OPEN, state_storage=_Storage(self))
        if was_open:
            circuit.half_open()
        with contextlib.suppress(ConnectionError, pybreaker.CircuitBreakerError):
            circuit.call(_replay, up)
        if not self.open:
            self.pause = self.down_for = 0.0
        elif was_open:
            self.pause = min(_LONGEST_PAUSE, 2 * self.pause)
            self.down_for += 0.0 if excused else min(_LONGEST_COUNTED, now - self.failed_at)
        else:
            self.pause = _FIRST_PAUSE
        self.failed_at = now
        return True


def _replay(up: bool) -> None:
    if not up:
        raise ConnectionError


class _Storage(pybreaker.CircuitMemoryStorage):
    def __init__(self, row: Breaker) -> None:
        super().__init__(row.state)
        self._row = row

    @property
    def state(self) -> str:
        return self._row.state

    @state.setter
    def state(self, state: str) -> None:
        self._row.state = state

    @property
    def counter(self) -> int:
        return self._row.failures

    def increment_counter(self) -> None:
        self._row.failures += 1

    def reset_counter(self) -> None:
        self._row.failures = 0
