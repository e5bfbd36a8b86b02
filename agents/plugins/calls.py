"""One call of a hook: its result, its timeout, and how its failure is described."""

import asyncio
import os
import traceback
from collections.abc import Callable
from typing import Any

from crawlstream.schemas.plugins import Drop

_MAX_TEXT_CHARS = 500
_MAX_TICK_SECONDS = 0.1
_MAX_LOGGED_FRAMES = 10  # of each exception
_MAX_LOGGED_CAUSES = 4
_THIS_PACKAGE = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen")


class Interrupted(BaseException):
    """Raised inside a hook that has run out of time. `except Exception` does not catch it."""


class WrongAnswerError(Exception):
    """A hook returned or sent something that cannot be used. The message is worded to follow the hook's name."""


class HookError(Exception):
    """A call that gave no result. It holds only plain text, since touching a plugin's objects can run its code.

    `detail` is for the `unfetched` record. `summary` and `stack` are for the log, and leave out the text of the
    plugin's exception, which may hold a secret.
    """

    def __init__(self, detail: str, summary: str | None = None, stack: str = "") -> None:
        super().__init__(detail)
        self.detail = detail
        self.summary = summary or detail
        self.stack = stack


class DroppedError(HookError):
    """The hook raised or returned `Drop`. That is a failure only in a `fetch` hook."""

    def __init__(self, why: str) -> None:
        super().__init__("raised Drop, which only URLs and pages can be")
        self.why = why


class HookCall:
    """One call of a hook, made by a runner. The caller awaits `result`, and the timer aborts a call that overruns."""

    __slots__ = ("_timer", "ended", "pauses", "result", "seconds_used", "stop")

    stop: Callable[[], None]  # set by the runner: ends the plugin's code, as far as that can be done

    def __init__(self, timer: "CallTimer") -> None:
        self._timer = timer
        self.result: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.seconds_used = 0.0
        self.pauses = 0  # waits that are not the hook's doing; no time is counted while there is one
        self.ended = False
        timer.watch(self)

    def end(self, value: object = None, error: BaseException | None = None) -> None:
        """Gives the caller a value or an error, unless it already has one."""
        self.ended = True
        self._timer.calls.discard(self)
        if self.result.done():
            return
        if error is None:
            self.result.set_result(value)
        else:
            self.result.set_exception(error)

    def abort(self, error: BaseException | None = None) -> None:
        """Ends the call now, and then stops the hook. Nothing that the hook does afterwards changes the result."""
        if not self.ended:
            self.end(error=error)
            self.stop()

    def add_time(self, seconds: float) -> None:
        self.seconds_used += seconds
        if self.seconds_used > self._timer.timeout:
            self.abort(HookError(f"did not end in {self._timer.timeout:g} s"))


class CallTimer:
    """Enforces `--plugin-timeout` on all the calls of a worker.

    It counts its own ticks on the event loop and not elapsed time, so that no hook is blamed for a stall of the loop
    that something else caused. It ticks only while there are calls.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.tick_seconds = min(_MAX_TICK_SECONDS, timeout / 10)
        self.calls: set[HookCall] = set()
        self._ticking_on: asyncio.AbstractEventLoop | None = None

    def watch(self, call: HookCall) -> None:
        loop = call.result.get_loop()
        if self._ticking_on is not loop:
            self._ticking_on = loop
            self.calls = set()  # any that are left belong to a loop that has closed
            loop.call_later(self.tick_seconds, self._on_tick, loop)
        self.calls.add(call)

    def _on_tick(self, loop: asyncio.AbstractEventLoop) -> None:
        running = [call for call in self.calls if not call.pauses]
        for call in running:
            call.add_time(self.tick_seconds)
        if self.calls:
            loop.call_later(self.tick_seconds, self._on_tick, loop)
        else:
            self._ticking_on = None


def to_hook_error(error: BaseException) -> HookError:
    """Describes what a hook raised. That can run the plugin's code, so call it where the hook ran, under its timer."""
    if isinstance(error, Drop):
        return DroppedError(_safe_text(error))
    if isinstance(error, WrongAnswerError):
        return HookError(_safe_text(error), "gave a wrong answer")
    return HookError(f"raised {describe(error)}", f"raised {type(error).__name__}", _format_stack(error))


def describe(error: BaseException) -> str:
    """The error's type and text, and the last line of the plugin that it passed: `KeyError: 'a' (shop.py, line 7)`."""
    description = type(error).__name__
    text = _safe_text(error)
    if text:
        description += f": {text}"
    frames = [frame for frame in _frames(error) if _is_plugin_code(frame.filename)]
    if frames:
        plugin_file = frames[0].filename  # later frames may be in libraries that it called
        last = [frame for frame in frames if frame.filename == plugin_file][-1]
        description += f" ({os.path.basename(plugin_file)}, line {last.lineno})"
    return description


def type_name(value: object) -> str:
    return "None" if value is None else type(value).__name__


def _safe_text(error: BaseException) -> str:
    try:
        return str(error)[:_MAX_TEXT_CHARS].encode(errors="replace").decode()
    except BaseException:  # from the plugin's own __str__; the error is still reported, by its type
        return ""


def _format_stack(error: BaseException) -> str:
    """The traceback of the error and its causes, without their texts and source lines, which may hold a secret."""
    lines = _frame_lines(error)
    for _ in range(_MAX_LOGGED_CAUSES):
        cause = _cause_of(error)
        if cause is None:
            break
        lines.append(f"caused by {type(cause).__name__}")
        lines += _frame_lines(cause)
        error = cause
    return "".join(f"\n{line}" for line in lines)


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):  # as from asyncio.TaskGroup
        return error.exceptions[0]
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _frame_lines(error: BaseException) -> list[str]:
    """The plugin's frames, or all frames if the error never passed through the plugin's code."""
    frames = _frames(error)
    shown = [frame for frame in frames if _is_plugin_code(frame.filename)] or frames
    return [f"  {frame.filename}, line {frame.lineno}, in {frame.name}" for frame in shown[-_MAX_LOGGED_FRAMES:]]


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [
        traceback.FrameSummary(frame.f_code.co_filename, line, frame.f_code.co_name, lookup_line=False)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]


def _is_plugin_code(file: str) -> bool:
    """Whether the file is the plugin's or a library's, and not this package's or the standard library's."""
    if file.startswith(_THIS_PACKAGE):
        return False
    return "-packages" in file or not file.startswith(_STANDARD_LIBRARY)  # site-packages may lie within the latter
