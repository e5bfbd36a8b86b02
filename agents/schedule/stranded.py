"""How long URLs wait for a proxy that works. It is handed its clock."""

from collections.abc import Hashable
from dataclasses import dataclass

_LONGEST_PAUSE = 30.0
_STALE_SECONDS = 600.0


@dataclass(slots=True)
class _Wait:
    since: float
    failed_at: float
    given_up: bool = False


class Stranded:
    """A key is one job's dealings with one domain, since each may have proxies of its own."""

    def __init__(self) -> None:
        self.waits: dict[Hashable, _Wait] = {}
        self._next_sweep = 0.0

    def pause(self, key: Hashable, patience: float, born: float, now: float) -> float | None:
        """No proxy worked. The seconds until another try, or None when patience has run out."""
        wait = self.waits.get(key)
        # A seed that came after the last failure, or a revisit long after it, gets a wait of its own.
        if wait is None or (wait.given_up and (born > wait.failed_at or now - wait.failed_at > _STALE_SECONDS)):
            self._sweep(now)
            wait = self.waits[key] = _Wait(now, now)
        wait.failed_at, lasted = now, now - wait.since
        wait.given_up = lasted >= patience
        return None if wait.given_up else min(_LONGEST_PAUSE, 1 + lasted / 2, patience - lasted + 0.01)

    def got_through(self, key: Hashable) -> None:
        self.waits.pop(key, None)

    def _sweep(self, now: float) -> None:
        if now >= self._next_sweep:
            self._next_sweep = now + _STALE_SECONDS
            self.waits = {
                key: wait
                for key, wait in self.waits.items()
                if now - wait.failed_at <= (_STALE_SECONDS if wait.given_up else 86400.0)
            }
