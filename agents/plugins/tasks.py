"""Runs async hooks, and the tasks that they start, on the event loop: a step at a time, each under the alarm."""

import asyncio
import contextlib
import ctypes
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from crawlstream.agents.plugins.alarm import Alarm
from crawlstream.agents.plugins.calls import Call, Clock, HookError, Interrupted, failure_of
from crawlstream.agents.plugins.threads import interrupt

_LONGEST_BLOCK = 1.0  # well within the lease
_BURST = 0.1
_GRACE = 1.0  # for a cancelled hook to tidy up


class TaskCall(Call):
    __slots__ = ("doomed", "tasks", "threads")

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.doomed = False
        self.tasks: set[asyncio.Task[Any]] = set()
        self.threads: set[threading.Thread] = set()


class Stepper:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._limit = min(_LONGEST_BLOCK, clock.timeout)
        self._alarm = Alarm(self._limit)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stepping: TaskCall | None = None
        self._paid_at = 0.0  # hooks get half of the loop's time, so that many that block cannot add up to a stall

    async def run(self, work: Callable[[Call], Awaitable[Any]]) -> Any:
        if self._loop is not (loop := asyncio.get_running_loop()):
            self._attach(loop)
        call = TaskCall(self._clock)
        task = self._spawn(call, _answer(call, work))
        call.stop = lambda: _stop(call, task)
        try:
            return await call.outcome
        finally:
            call.abort()

    def _attach(self, loop: asyncio.AbstractEventLoop) -> None:
        before: Any = loop.get_task_factory()

        def make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
            if self._stepping and asyncio.iscoroutine(coroutine):
                options.pop("eager_start", None)  # a step within a step would end the alarm of both
                return self._spawn(self._stepping, coroutine, **options)
            return before(loop, coroutine, **options) if before else asyncio.Task(coroutine, loop=loop, **options)

        self._loop = loop
        self._alarm.install()
        loop.set_task_factory(make_task)
        loop.set_default_executor(_Threads(lambda: self._stepping))

    def _spawn(self, call: TaskCall, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        async def drive() -> Any:
            return await self._steps(call, coroutine)

        def ended(task: asyncio.Task[Any]) -> None:
            call.tasks.discard(task)
            if isinstance(coroutine, types.CoroutineType) and coroutine.cr_frame:  # it never began, or will not end
                self._close(coroutine)

        task = asyncio.Task(drive(), loop=self._loop, **options)
        call.tasks.add(task)
        task.add_done_callback(ended)
        return task

    @types.coroutine
    def _steps(self, call: TaskCall, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, None, Any]:
        thrown: BaseException | None = None
        while True:
            while (debt := self._paid_at - monotonic()) > _BURST:
                call.waits += 1
                try:
                    yield from asyncio.sleep(debt).__await__()
                except asyncio.CancelledError as error:
                    thrown = error
                finally:
                    call.waits -= 1
            if call.doomed:
                raise asyncio.CancelledError
            try:
                awaited = self._step(call, coroutine, thrown)
            except StopIteration as end:
                return end.value
            except (Interrupted, SystemExit, KeyboardInterrupt) as error:  # from a task these would end the loop
                call.abort(failure_of(error))
                raise asyncio.CancelledError from None
            try:
                thrown = yield awaited
            except (Exception, asyncio.CancelledError) as error:
                thrown = error

    def _step(self, call: TaskCall, coroutine: Coroutine[Any, Any, Any], thrown: BaseException | None) -> Any:
        self._stepping, started = call, monotonic()
        try:
            return self._alarm.run(coroutine.send if thrown is None else coroutine.throw, thrown)
        finally:
            self._stepping = None
            self._paid_at = max(self._paid_at, started) + 2 * min(monotonic() - started, 2 * self._limit)
            if self._alarm.rang:
                call.abort(HookError(f"blocked the event loop for {self._limit:g} s: only a plain `def` may block"))
            elif (took := monotonic() - started) > self._clock.tick:
                call.charge(min(took, self._limit / 2))

    def _close(self, coroutine: Any) -> None:
        chain = [coroutine]
        while isinstance(chain[-1].cr_await, types.CoroutineType):
            chain.append(chain[-1].cr_await)
        with contextlib.suppress(BaseException):
            self._alarm.run(type(coroutine).close, coroutine)
        for stubborn in chain:
            if stubborn.cr_frame:  # the collector would run it again, with no alarm
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(stubborn))


async def _answer(call: Call, work: Callable[[Call], Awaitable[Any]]) -> None:
    # The call ends after this step, so that the alarm has the first word.
    soon = call.outcome.get_loop().call_soon
    try:
        answer = await work(call)
    except GeneratorExit as error:
        if not call.over:
            soon(call.end, None, failure_of(error))
    except BaseException as error:
        soon(call.end, None, failure_of(error))
    else:
        soon(call.end, answer)


def _stop(call: TaskCall, task: asyncio.Task[Any]) -> None:
    def insist() -> None:
        if not task.done():
            call.doomed = True
            for other in call.tasks:
                other.cancel()
        for thread in list(call.threads):
            interrupt(thread)

    task.cancel()
    task.get_loop().call_later(_GRACE, insist)


class _Threads(ThreadPoolExecutor):
    """A hook's `asyncio.to_thread` gets a thread of its own, so that those which hang leave the worker its pool."""

    def __init__(self, stepping: Callable[[], TaskCall | None]) -> None:
        super().__init__(thread_name_prefix="asyncio")
        self._stepping = stepping

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        call = self._stepping()
        if call is None:
            return super().submit(function, *arguments, **keywords)
        future: Future[Any] = Future()

        def run() -> None:
            with contextlib.suppress(Interrupted):
                call.threads.add(thread)
                try:
                    future.set_result(function(*arguments, **keywords))
                except BaseException as error:
                    future.set_exception(error)
                finally:
                    call.threads.discard(thread)

        future.set_running_or_notify_cancel()
        thread = threading.Thread(target=run, name="plugin", daemon=True)
        thread.start()
        return future
