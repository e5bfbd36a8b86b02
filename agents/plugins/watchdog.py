"""Interrupts code that blocks the event loop. Only a signal can end a sleep, and only on the main thread."""

import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from crawlstream.agents.plugins.calls import Interrupted

_TICK_SECONDS = 0.05


class Watchdog:
    """Runs a function under SIGALRM, and raises `Interrupted` inside it once it has taken `limit` seconds.

    `AsyncRunner` runs each step of a hook through it. It counts timer ticks and not elapsed time, so that a hook is not
    blamed when the whole process was suspended.
    """

    def __init__(self, limit: float) -> None:
        self._max_ticks = max(1, round(limit / _TICK_SECONDS))
        self._ticks = 0
        self._run_frame: FrameType | None = None  # of the `run` in progress
        self._installed = False

    @property
    def fired(self) -> bool:
        """Whether the last `run` reached the limit."""
        return self._ticks >= self._max_ticks

    def install(self) -> None:
        """Takes over SIGALRM. Off the main thread that is impossible, and `run` then has no limit."""
        self._installed = threading.current_thread() is threading.main_thread()
        if self._installed:
            signal.signal(signal.SIGALRM, self._on_tick)

    def run(self, function: Callable[[Any], Any], argument: object) -> Any:
        if not self._installed:
            return function(argument)
        previous_tracer = sys.gettrace()
        self._ticks = 0
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            self._run_frame = sys._getframe()
            return function(argument)
        finally:
            self._run_frame = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            if self._ticks > self._max_ticks:
                sys.settrace(previous_tracer)

    def _on_tick(self, _signal: int, frame: FrameType | None) -> None:
        frames = []  # those that `run` has called, innermost first
        while frame and frame is not self._run_frame:
            frames.append(frame)
            frame = frame.f_back
        if not (frame and frames):
            return  # the signal came just before or after the function
        self._ticks += 1
        if self._ticks > self._max_ticks:
            # The hook caught the last interrupt, perhaps with a bare `except` in a loop. A trace function raises again
            # on the handler's first line, where that `except` does not apply. Each tick tries the next frame out.
            for inner in frames:
                inner.f_trace = None
            attempt = self._ticks - self._max_ticks - 1
            frames[attempt % len(frames)].f_trace = _interrupt_at_next_line
            sys.settrace(lambda *_: None)  # a frame's trace function is called only while there is a global one
        if self.fired:
            raise Interrupted


def _interrupt_at_next_line(frame: FrameType, event: str, argument: object) -> Any:
    if event == "line":
        raise Interrupted
    return _interrupt_at_next_line
