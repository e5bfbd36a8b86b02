"""Runs plain `def` hooks in a thread, so that they may block."""

import asyncio
import contextlib
import ctypes
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from crawlstream.agents.plugins.calls import CallTimer, HookCall, HookError, Interrupted, to_hook_error


def interrupt(thread: threading.Thread) -> None:
    """Raises `Interrupted` in the thread when it next runs Python code, so not during a sleep or a read."""
    raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
    raise_in_thread(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Interrupted))
    # Python 3.11 slows every thread until some thread has taken such an exception, which a sleeping one never does.
    # So this thread sends itself one too, and runs until it arrives.
    with contextlib.suppress(Interrupted):
        raise_in_thread(ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Interrupted))
        for _ in range(100):
            pass


class SyncRunner:
    """Runs one plugin's plain hooks on a thread of its own, one call at a time. `Hook.call` submits them.

    When a call runs out of time, its thread is interrupted and abandoned, and a new thread takes over the queue.
    """

    def __init__(self, timer: CallTimer) -> None:
        self._timer = timer
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._queue: deque[tuple[HookCall, Callable[[], object]]] = deque()
        self._thread: threading.Thread | None = None
        self._running: HookCall | None = None

    def submit(self, work: Callable[[], object]) -> asyncio.Future[Any]:
        """Queues the work. If the returned future is cancelled, work that has begun runs until it ends or times out."""
        call = HookCall(self._timer)
        call.pauses = 1  # time in the queue does not count
        call.stop = partial(self._replace_thread, call)
        with self._has_work:
            self._queue.append((call, work))
            self._has_work.notify()
        if self._thread is None:
            self._start_thread()
        return call.result

    def _start_thread(self) -> None:
        self._thread = threading.Thread(target=self._work_loop, name="plugin", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self._thread = None
            while self._queue:
                call, _ = self._queue.popleft()
                call.end(error=HookError("was not called: the worker can start no more threads"))

    def _replace_thread(self, call: HookCall) -> None:
        """Abandons the thread, if it is still running this call."""
        with self._has_work:
            if self._running is not call or self._thread is None:
                return
            self._running = None
            interrupt(self._thread)
        self._start_thread()

    def _work_loop(self) -> None:
        with contextlib.suppress(Interrupted):
            while self._run_next():
                pass

    def _run_next(self) -> bool:
        """Waits for a call and runs it. Returns False if this thread was replaced meanwhile, and must exit."""
        with self._has_work:
            while not self._queue:
                self._has_work.wait()
            call, work = self._queue.popleft()
            self._running = call
            call.pauses = 0
        answer = None
        failure = None
        try:
            if not call.result.cancelled():
                answer = work()
        except BaseException as error:
            failure = to_hook_error(error)
        with self._lock:  # an interrupt inside the condition's `__enter__` would leave it locked
            if self._running is not call:
                return False
            self._running = None
        with contextlib.suppress(RuntimeError):  # the loop has closed
            call.result.get_loop().call_soon_threadsafe(call.end, answer, failure)
        return True
