"""Decides when a rendered page has finished loading. It is given the time, and does no I/O."""

from dataclasses import dataclass

QUIET_SECONDS = 0.1
STALL_SECONDS = 2.5  # a little over the longest timer that page.js waits for
MAX_BUSY_SECONDS = 10.0

_SOME_TEXT = 200


@dataclass(frozen=True, slots=True)
class PageState:
    """A page at one moment, as observer.js and the SubrequestLoader report it."""

    loaded: bool
    matched: bool  # the selector to wait for matches, or there is none
    elements: int
    text: int  # characters
    busy: bool  # a short timer or any request is pending
    open_requests: int  # not counting repeats of an earlier request
    finished_requests: int


class ReadinessDetector:
    """Is given a page's state by its tab at short intervals, until `done` returns True.

    A page is done when it has been quiet for a moment, when it is busy but makes no progress, or when it has some text
    and has been busy for MAX_BUSY_SECONDS.
    """

    def __init__(self) -> None:
        self.ended_while_busy = False  # the page was still making progress at MAX_BUSY_SECONDS
        self._last: PageState | None = None
        self._most_elements = 0
        self._ready_at: float | None = None
        self._changed_at = 0.0
        self._progress_at = 0.0

    def done(self, state: PageState, now: float) -> bool:
        last = self._last
        self._last = state
        if state != last:
            self._changed_at = now
        if not (state.loaded and state.matched):
            self._ready_at = None
            return False
        if self._ready_at is None:
            self._ready_at = now
            self._progress_at = now
        if (
            state.open_requests
            or state.elements > self._most_elements
            or (last and state.finished_requests > last.finished_requests)
        ):
            self._progress_at = now
        self._most_elements = max(self._most_elements, state.elements)

        if not state.busy and now - self._changed_at >= QUIET_SECONDS:
            return True
        if now - self._progress_at >= STALL_SECONDS:  # the page only polls, or shows a clock
            return True
        self.ended_while_busy = state.text >= _SOME_TEXT and now - self._ready_at >= MAX_BUSY_SECONDS
        return self.ended_while_busy
