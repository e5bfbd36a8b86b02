"""One call of a hook: its outcome, and the clock that ends it."""

import asyncio
import os
import traceback
from collections.abc import Callable
from typing import Any

from crawlstream.schemas.plugins import Drop

_LONGEST_TEXT = 500
_LONGEST_TICK = 0.1
_OURS, _STANDARD = os.path.dirname(__file__) + os.sep, os.path.dirname(os.__file__) + os.sep


class Interrupted(BaseException):
    """Raised inside a hook that has had its time. `except Exception` does not catch it."""


class WrongAnswerError(Exception):
    """A hook gave something that cannot be used. The text goes on from the hook's name."""


class HookError(Exception):
    """A call that gave no answer. It holds only plain text, since a plugin's objects can run its code."""

    def __init__(self, what: str, kind: str | None = None, frames: str = "") -> None:
        super().__init__(what)
        self.what = what
        self.kind = kind or what  # the same with no text of the plugin's, which may hold a secret
        self.frames = frames


class DroppedError(HookError):
    def __init__(self, why: str) -> None:
        super().__init__("raised Drop, which only URLs and pages can be")
        self.why = why


def kind_of(value: object) -> str:
    return "None" if value is None else type(value).__name__


def _text(error: BaseException) -> str:
    try:
        return str(error)[:_LONGEST_TEXT].encode(errors="replace").decode()
    except BaseException:
        return ""


def describe(error: BaseException) -> str:
    """Its type, its text, and the last line of the plugin's that it came through."""
    text, frames = _text(error), _frames(error)
    last = next((frame for frame in reversed(frames) if frame.filename == frames[0].filename), None)
    where = f" ({os.path.basename(last.filename)}, line {last.lineno})" if last else ""
    return f"{type(error).__name__}{': ' * bool(text)}{text}{where}"


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Without ours and the standard library's."""
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if not file.startswith(_OURS) and ("-packages" in file or not file.startswith((_STANDARD, "<frozen"))):
            frames.append(traceback.FrameSummary(file, line, frame.f_code.co_name, lookup_line=False))
    return frames


def failure_of(error: BaseException) -> HookError:
    """To be called where the hook ran, with its clock running."""
    if isinstance(error, Drop):
        return DroppedError(_text(error))
    if isinstance(error, WrongAnswerError):
        return HookError(_text(error), "gave a wrong answer")
    # No source lines: one may hold a password.
    frames = "".join(f"\n  {frame.filename}, line {frame.lineno}, in {frame.name}" for frame in _frames(error)[-10:])
    return HookError(f"raised {describe(error)}", f"raised {type(error).__name__}", frames)


class Call:
    __slots__ = ("_clock", "outcome", "over", "spent", "stop", "waits")

    stop: Callable[[], None]  # ends the plugin's code, as far as that can be done

    def __init__(self, clock: "Clock") -> None:
        self._clock = clock
        self.outcome: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.spent = 0.0
        self.waits = 0  # for things that are not the hook's doing; meanwhile its clock stands still
        self.over = False
        clock.watch(self)

    def end(self, answer: object = None, error: BaseException | None = None) -> None:
        self.over = True
        self._clock.calls.discard(self)
        if self.outcome.done():
            return
        if error is None:
            self.outcome.set_result(answer)
        else:
            self.outcome.set_exception(error)

    def abort(self, error: BaseException | None = None) -> None:
        """Ends it whatever the hook makes of that."""
        if not self.over:
            self.end(error=error)
            self.stop()

    def charge(self, seconds: float) -> None:
        self.spent += seconds
        if self.spent > self._clock.timeout:
            self.abort(HookError(f"did not end in {self._clock.timeout:g} s"))


class Clock:
    """Counts ticks of the event loop, not time, so that no hook is blamed for a stall that another caused."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.tick = min(_LONGEST_TICK, timeout / 10)
        self.calls: set[Call] = set()
        self._ticking: asyncio.AbstractEventLoop | None = None

    def watch(self, call: Call) -> None:
        self.calls.add(call)
        if self._ticking is not (loop := call.outcome.get_loop()):
            self._ticking, self.calls = loop, {call}
            loop.call_later(self.tick, self._count, loop)

    def _count(self, loop: asyncio.AbstractEventLoop) -> None:
        for call in [call for call in self.calls if not call.waits]:
            call.charge(self.tick)
        if self.calls:
            loop.call_later(self.tick, self._count, loop)
        else:
            self._ticking = None
