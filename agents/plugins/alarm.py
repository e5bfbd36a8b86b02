"""Breaks into code that blocks the event loop. Only a signal can end a sleep, and only on the main thread."""

import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from crawlstream.agents.plugins.calls import Interrupted

_TICK = 0.05


class Alarm:
    """It counts ticks, so a process that was stopped for a while does not blame the code that it stopped in."""

    def __init__(self, limit: float) -> None:
        self._allowed = max(1, round(limit / _TICK))
        self._ticks = 0
        self._base: FrameType | None = None
        self._usable = False

    @property
    def rang(self) -> bool:
        """During the last `run`."""
        return self._ticks >= self._allowed

    def install(self) -> None:
        self._usable = threading.current_thread() is threading.main_thread()
        if self._usable:
            signal.signal(signal.SIGALRM, self._tick)

    def run(self, step: Callable[[Any], Any], argument: object) -> Any:
        if not self._usable:
            return step(argument)
        tracer, self._ticks = sys.gettrace(), 0
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        try:
            self._base = sys._getframe()
            return step(argument)
        finally:
            self._base = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            if self._ticks > self._allowed:
                sys.settrace(tracer)

    def _tick(self, _: int, frame: FrameType | None) -> None:
        frames = []
        while frame and frame is not self._base:
            frames.append(frame)
            frame = frame.f_back
        if not (frame and frames):
            return
        self._ticks += 1
        if self._ticks > self._allowed:
            # It was caught. Raising again at the handler's first line gets past a bare `except` in a loop.
            for inner in frames:
                inner.f_trace = None
            frames[(self._ticks - self._allowed - 1) % len(frames)].f_trace = _trip
            sys.settrace(lambda *_: None)
        if self.rang:
            raise Interrupted


def _trip(frame: FrameType, event: str, argument: object) -> Any:
    if event == "line":
        raise Interrupted
    return _trip
