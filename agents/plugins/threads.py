"""Runs a plugin's plain hooks one at a time, off the event loop. A thread that hangs is replaced."""

import asyncio
import contextlib
import ctypes
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from crawlstream.agents.plugins.calls import Call, Clock, HookError, Interrupted, failure_of


def interrupt(thread: threading.Thread) -> None:
    """It takes effect when the thread next runs Python code, so not during a sleep or a read."""
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    raise_in(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Interrupted))
    # Python 3.11 slows every thread until some thread has taken such an exception, which a sleeper never does.
    with contextlib.suppress(Interrupted):
        raise_in(ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Interrupted))
        for _ in range(100):
            pass


class Runner:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._waiting: deque[tuple[Call, Callable[[], object]]] = deque()
        self._thread: threading.Thread | None = None
        self._running: Call | None = None

    def submit(self, work: Callable[[], object]) -> asyncio.Future[Any]:
        """If that is cancelled, work that has begun goes on until it ends or has had its time."""
        call = Call(self._clock)
        call.waits, call.stop = 1, partial(self._give_up, call)
        with self._changed:
            self._waiting.append((call, work))
            self._changed.notify()
        if self._thread is None:
            self._start()
        return call.outcome

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._serve, name="plugin", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self._thread = None
            while self._waiting:
                self._waiting.popleft()[0].end(error=HookError("was not called: the worker can start no more threads"))

    def _give_up(self, call: Call) -> None:
        with self._changed:
            if self._running is not call or self._thread is None:
                return
            self._running = None
            interrupt(self._thread)
        self._start()

    def _serve(self) -> None:
        with contextlib.suppress(Interrupted):
            while self._serve_one():
                pass

    def _serve_one(self) -> bool:
        with self._changed:
            while not self._waiting:
                self._changed.wait()
            call, work = self._waiting.popleft()
            self._running, call.waits = call, 0
        answer = failure = None
        try:
            answer = None if call.outcome.cancelled() else work()
        except BaseException as error:
            failure = failure_of(error)
        with self._lock:  # an interrupt inside the condition's `__enter__` would leave it locked
            if self._running is not call:
                return False
            self._running = None
        with contextlib.suppress(RuntimeError):  # the loop has closed
            call.outcome.get_loop().call_soon_threadsafe(call.end, answer, failure)
        return True
