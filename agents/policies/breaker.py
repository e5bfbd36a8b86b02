"""An origin's circuit breaker. While it is open, the origin's URLs wait, and only a probe is sent now and then."""

import contextlib

import msgspec
import pybreaker

DOWN_STATUSES = frozenset({502, 503, 504, 521, 522, 523})
FAILURES_TO_OPEN = 5
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0
_LONGEST_COUNTED_GAP = 120.0  # between two probes: while no worker ran, the host may have been up


class BreakerRow(msgspec.Struct, array_like=True):
    """A Breaker as the `hosts` table stores it."""

    state: str
    failures: int
    failed_at: float
    pause: float
    down_for: float


class Breaker:
    """pybreaker holds the state, the count of failures and the pause, and makes the transitions.

    It expects to wrap a call and to read the wall clock. A fetch is asynchronous and policies are handed their time,
    so the fetch reports its outcome afterwards, and the scheduler sends the probe at `probe_at`.
    """

    __slots__ = ("_circuit", "down_for", "failed_at")

    def __init__(self, row: BreakerRow | None = None) -> None:
        # Most origins never fail, and a worker may hold a million, so the circuit exists only after a failure.
        self._circuit = _new_circuit(row.state, row.failures, row.pause) if row else None
        self.failed_at = row.failed_at if row else 0.0
        self.down_for = row.down_for if row else 0.0

    @property
    def open(self) -> bool:
        return self._circuit is not None and self._circuit.current_state != pybreaker.STATE_CLOSED

    @property
    def failures(self) -> int:
        """How many requests in a row have failed."""
        return self._circuit.fail_counter if self._circuit else 0

    @property
    def pause(self) -> float:
        """The seconds from the last failure to the next probe."""
        return self._circuit.reset_timeout if self._circuit else 0.0

    @property
    def probe_at(self) -> float:
        return self.failed_at + self.pause

    def to_row(self) -> BreakerRow | None:
        """None if there is nothing to remember."""
        if self._circuit is None:
            return None
        return BreakerRow(self._circuit.current_state, self.failures, self.failed_at, self.pause, self.down_for)

    def gave_up(self, patience: float, seeded_at: float) -> bool:
        """Whether the origin has been down for `patience` seconds. A seed newer than the last probe gets another."""
        return self.open and self.down_for >= patience and seeded_at <= self.failed_at

    def trip(self, now: float) -> None:
        """Opens it before its count of failures says so."""
        if not self.open:
            self._circuit = _new_circuit(pybreaker.STATE_OPEN, max(1, self.failures), _FIRST_PAUSE)
            self.failed_at = now

    def record(self, now: float, *, up: bool, probe: bool = False, our_network_down: bool = False) -> bool:
        """Takes a request's outcome, and returns whether the row changed. Our own outage uses up no patience."""
        was_open = self.open
        if up and self._circuit is None:
            return False
        if not up and was_open and not probe:  # it was under way when the breaker opened
            return False
        circuit = self._circuit or _new_circuit(pybreaker.STATE_CLOSED, 0, 0.0)
        if was_open:
            circuit.half_open()
        with contextlib.suppress(ConnectionError, pybreaker.CircuitBreakerError), circuit.calling():
            if not up:
                raise ConnectionError
        self._circuit = circuit if circuit.fail_counter else None
        if not self.open:
            self.down_for = 0.0
        elif was_open:
            circuit.reset_timeout = min(_LONGEST_PAUSE, 2 * circuit.reset_timeout)
            if not our_network_down:
                self.down_for += min(_LONGEST_COUNTED_GAP, now - self.failed_at)
        else:
            circuit.reset_timeout = _FIRST_PAUSE
        self.failed_at = now
        return True


def _new_circuit(state: str, failures: int, pause: float) -> pybreaker.CircuitBreaker:
    storage = pybreaker.CircuitMemoryStorage(state)
    circuit = pybreaker.CircuitBreaker(FAILURES_TO_OPEN, pause, state_storage=storage)
    for _ in range(failures):  # the storage has no setter
        storage.increment_counter()
    return circuit
