"""When a page is done. It is handed its clock."""

from dataclasses import dataclass

QUIET_SECONDS = 0.1
STALL_SECONDS = 2.5  # a little over the longest timer that page.js waits for
PATIENCE_SECONDS = 10.0

_SOME_TEXT = 200


@dataclass(frozen=True, slots=True)
class Look:
    """A page at one moment."""

    loaded: bool
    matched: bool  # the selector to wait for, if there is one
    elements: int
    text: int
    busy: bool  # a short timer or any request is pending
    awaited: int  # open requests that repeat no earlier one
    answered: int  # those that have ended


class Settling:
    def __init__(self) -> None:
        self.impatient = False  # it was ended while it still got on
        self._last: Look | None = None
        self._most_elements = 0
        self._ready_at: float | None = None
        self._changed_at = self._progress_at = 0.0

    def done(self, look: Look, now: float) -> bool:
        last, self._last = self._last, look
        if look != last:
            self._changed_at = now
        if not (look.loaded and look.matched):
            self._ready_at = None
            return False
        if self._ready_at is None:
            self._ready_at = self._progress_at = now
        if look.awaited or look.elements > self._most_elements or (last and look.answered > last.answered):
            self._progress_at = now
        self._most_elements = max(self._most_elements, look.elements)

        if not look.busy and now - self._changed_at >= QUIET_SECONDS:
            return True
        if now - self._progress_at >= STALL_SECONDS:  # it polls, or shows a clock
            return True
        self.impatient = look.text >= _SOME_TEXT and now - self._ready_at >= PATIENCE_SECONDS
        return self.impatient
