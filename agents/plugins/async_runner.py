"""Runs `async def` hooks, and the tasks and threads that they start, so that none can stall the worker.

A *step* is a coroutine's run from one suspension to the next. Nothing else on the event loop runs meanwhile.
"""

import asyncio
import contextlib
import ctypes
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from crawlstream.agents.plugins.calls import CallTimer, HookCall, HookError, Interrupted, to_hook_error
from crawlstream.agents.plugins.sync_runner import interrupt
from crawlstream.agents.plugins.watchdog import Watchdog

_MAX_BLOCK_SECONDS = 1.0  # for one step; well within a partition's lease
_BURST_SECONDS = 0.1  # how far hooks may run ahead of their share of the loop's time
_GRACE_SECONDS = 1.0  # for a cancelled hook to tidy up


class _AsyncCall(HookCall):
    """A call of an async hook, with the tasks and threads that it has started."""

    __slots__ = ("force_cancelled", "tasks", "threads")

    def __init__(self, timer: CallTimer) -> None:
        super().__init__(timer)
        self.force_cancelled = False  # it ignored its cancellation, so none of its tasks gets another step
        self.tasks: set[asyncio.Task[Any]] = set()
        self.threads: set[threading.Thread] = set()


class AsyncRunner:
    """Runs the async hooks of all plugins on the worker's event loop, for `Hook.call` and the `fetch` transport.

    It drives each coroutine itself, so that every step runs under the watchdog. Hooks together get about half of the
    loop's time, so that many short blocks cannot add up to a stall.
    """

    def __init__(self, timer: CallTimer) -> None:
        self._timer = timer
        self._block_limit = min(_MAX_BLOCK_SECONDS, timer.timeout)
        self._watchdog = Watchdog(self._block_limit)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._current_call: _AsyncCall | None = None  # the one whose step is running
        self._throttled_until = 0.0  # when the loop will have had as much time as the hooks took

    async def run(self, work: Callable[[HookCall], Awaitable[Any]]) -> Any:
        """Awaits `work(call)` in a task of its own. Raises HookError, or the error that the call is aborted with."""
        loop = asyncio.get_running_loop()
        if self._loop is not loop:
            self._install(loop)
        call = _AsyncCall(self._timer)
        task = self._spawn(call, _run_to_end(call, work))
        call.stop = lambda: _stop(call, task)
        try:
            return await call.result
        finally:
            call.abort()  # stops the hook if the caller was cancelled

    def _install(self, loop: asyncio.AbstractEventLoop) -> None:
        """Sets the loop's task factory and executor, so that a task or thread started by a hook belongs to its call."""
        previous_factory: Any = loop.get_task_factory()

        def make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
            if self._current_call and asyncio.iscoroutine(coroutine):
                options.pop("eager_start", None)  # a step within a step would stop the watchdog for both
                return self._spawn(self._current_call, coroutine, **options)
            if previous_factory:
                return previous_factory(loop, coroutine, **options)
            return asyncio.Task(coroutine, loop=loop, **options)

        self._loop = loop
        self._watchdog.install()
        loop.set_task_factory(make_task)
        loop.set_default_executor(_Executor(lambda: self._current_call))

    def _spawn(self, call: _AsyncCall, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        async def drive() -> Any:
            return await self._run_steps(call, coroutine)

        def on_done(task: asyncio.Task[Any]) -> None:
            call.tasks.discard(task)
            if isinstance(coroutine, types.CoroutineType) and coroutine.cr_frame:  # it never began, or will not end
                self._close(coroutine)

        task = asyncio.Task(drive(), loop=self._loop, **options)
        call.tasks.add(task)
        task.add_done_callback(on_done)
        return task

    @types.coroutine
    def _run_steps(self, call: _AsyncCall, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, None, Any]:
        """Does what `await coroutine` does, but throttles each step and runs it under the watchdog."""
        to_throw: BaseException | None = None
        while True:
            while self._throttled_until - monotonic() > _BURST_SECONDS:
                call.pauses += 1
                try:
                    yield from asyncio.sleep(self._throttled_until - monotonic()).__await__()
                except asyncio.CancelledError as error:
                    to_throw = error
                finally:
                    call.pauses -= 1
            if call.force_cancelled:
                raise asyncio.CancelledError
            try:
                awaited = self._step(call, coroutine, to_throw)
            except StopIteration as end:
                return end.value
            except (Interrupted, SystemExit, KeyboardInterrupt) as error:  # from a task these would end the loop
                call.abort(to_hook_error(error))
                raise asyncio.CancelledError from None
            try:
                to_throw = yield awaited
            except (Exception, asyncio.CancelledError) as error:
                to_throw = error

    def _step(self, call: _AsyncCall, coroutine: Coroutine[Any, Any, Any], to_throw: BaseException | None) -> Any:
        """Resumes the coroutine once, and returns what it then waits for."""
        resume = coroutine.send if to_throw is None else coroutine.throw
        self._current_call = call
        started = monotonic()
        try:
            return self._watchdog.run(resume, to_throw)
        finally:
            self._current_call = None
            elapsed = monotonic() - started
            # Both uses of `elapsed` are capped, because the whole process may have been suspended during the step.
            self._throttled_until = max(self._throttled_until, started) + 2 * min(elapsed, 2 * self._block_limit)
            if self._watchdog.fired:
                detail = f"blocked the event loop for {self._block_limit:g} s: only a plain `def` may block"
                call.abort(HookError(detail))
            elif elapsed > self._timer.tick_seconds:  # the timer could not tick meanwhile
                call.add_time(min(elapsed, self._block_limit / 2))

    def _close(self, coroutine: Any) -> None:
        """Closes a coroutine whose task has ended. Its `finally` blocks are plugin code, so the watchdog runs."""
        chain = [coroutine]
        while isinstance(chain[-1].cr_await, types.CoroutineType):
            chain.append(chain[-1].cr_await)
        with contextlib.suppress(BaseException):
            self._watchdog.run(type(coroutine).close, coroutine)
        for unclosed in chain:
            if unclosed.cr_frame:
                # It refused to close. Leak it, or the garbage collector would run it again with no watchdog.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(unclosed))


async def _run_to_end(call: HookCall, work: Callable[[HookCall], Awaitable[Any]]) -> None:
    """The body of a call's task: awaits the work, and ends the call with its answer or failure."""
    # The call is ended only after this step, so that a step which blocked for too long fails even if it then answers.
    call_soon = call.result.get_loop().call_soon
    try:
        answer = await work(call)
    except GeneratorExit as error:
        if not call.ended:  # otherwise it comes from _close, and not from the hook
            call_soon(call.end, None, to_hook_error(error))
    except BaseException as error:
        call_soon(call.end, None, to_hook_error(error))
    else:
        call_soon(call.end, answer)


def _stop(call: _AsyncCall, task: asyncio.Task[Any]) -> None:
    """Cancels the hook, and after a grace period forces it and its threads to stop."""

    def force() -> None:
        if not task.done():
            call.force_cancelled = True
            for other in call.tasks:
                other.cancel()
        for thread in list(call.threads):
            interrupt(thread)

    task.cancel()
    task.get_loop().call_later(_GRACE_SECONDS, force)


class _Executor(ThreadPoolExecutor):
    """The loop's default executor.

    A hook's `asyncio.to_thread` gets a new thread, so that calls which hang cannot use up the worker's pool.
    """

    def __init__(self, current_call: Callable[[], _AsyncCall | None]) -> None:
        super().__init__(thread_name_prefix="asyncio")
        self._current_call = current_call

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        call = self._current_call()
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
