"""One hook of one plugin: how it is called, and how its failures are reported."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from crawlstream.agents.plugins.async_runner import AsyncRunner
from crawlstream.agents.plugins.calls import HookCall, HookError
from crawlstream.agents.plugins.loading import is_async
from crawlstream.agents.plugins.sync_runner import SyncRunner
from crawlstream.schemas.plugins import Drop

T = TypeVar("T")

log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 60.0


class Hook:
    """A plugin's `filter_url`, `score_url`, `fetch` or `process_page`. `Plugins` makes one for each, and calls it."""

    def __init__(
        self, plugin: str, name: str, function: Callable[..., Any], sync_runner: SyncRunner, async_runner: AsyncRunner
    ) -> None:
        self.plugin = plugin
        self.name = name
        self.function = function
        self.async_runner = async_runner
        self._sync_runner = sync_runner
        self._is_async = is_async(function)
        self._next_log_at = 0.0
        self._unlogged_failures = 0

    async def call(self, argument: object, convert: Callable[[Any], T]) -> T:
        """Calls the hook, and returns what `convert` makes of its answer. Raises HookError.

        `convert` runs where the hook does and under its timeout, since looking at the answer can run the plugin's code.
        """

        def converted(answer: object) -> T:
            if isinstance(answer, Drop):
                raise answer
            if answer is Drop:
                raise Drop
            return convert(answer)

        def call_in_thread() -> tuple[Awaitable[object] | None, Any]:
            answer = self.function(argument)
            if inspect.isawaitable(answer):  # a decorator can hide that the hook is async
                return answer, None
            return None, converted(answer)

        async def call_on_loop(_: HookCall) -> T:
            return converted(await (awaitable or self.function(argument)))

        result: T
        awaitable = None
        if not self._is_async:
            awaitable, result = await self._sync_runner.submit(call_in_thread)
        if self._is_async or awaitable:
            result = await self.async_runner.run(call_on_loop)
        return result

    def detail(self, message: str) -> str:
        """A record's `detail` that names this hook, such as `filter_url of shop: a cart`. The message may be empty."""
        label = f"{self.name} of {self.plugin}"
        return f"{label}: {message}" if message else label

    def report_failure(self, url: str, error: HookError) -> str:
        """Logs the failure with its traceback, at most one a minute, and returns the `detail` for the URL's record."""
        if monotonic() < self._next_log_at:
            self._unlogged_failures += 1
        else:
            more = f", after {self._unlogged_failures:,} more failures" if self._unlogged_failures else ""
            log.warning("For %s, %s of %s %s%s%s", url, self.name, self.plugin, error.summary, more, error.stack)
            self._next_log_at = monotonic() + _LOG_INTERVAL_SECONDS
            self._unlogged_failures = 0
        return f"{self.name} of {self.plugin} {error.detail}"
