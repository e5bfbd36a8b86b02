"""One hook of one plugin, called in the way that suits it."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any, TypeVar

from crawlstream.agents.plugins.calls import HookError
from crawlstream.agents.plugins.loading import is_async
from crawlstream.agents.plugins.tasks import Stepper
from crawlstream.agents.plugins.threads import Runner
from crawlstream.schemas.plugins import Drop

T = TypeVar("T")

log = logging.getLogger(__name__)

_QUIET_SECONDS = 60.0


class Hook:
    def __init__(self, plugin: str, name: str, function: Callable[..., Any], runner: Runner, stepper: Stepper) -> None:
        self.plugin = plugin
        self.name = name
        self.function = function
        self.stepper = stepper
        self._runner = runner
        self._async = is_async(function)
        self._quiet_until = 0.0
        self._unlogged = 0

    async def call(self, argument: object, check: Callable[[Any], T]) -> T:
        """What `check` makes of its answer. Raises HookError.

        `check` runs as a part of the hook, since looking at the answer can run the plugin's code.
        """

        def checked(answer: object) -> T:
            if isinstance(answer, Drop):
                raise answer
            if answer is Drop:
                raise Drop
            return check(answer)

        def plain() -> tuple[Awaitable[object] | None, Any]:
            answer = self.function(argument)
            return (answer, None) if inspect.isawaitable(answer) else (None, checked(answer))

        async def awaited(_: object) -> T:
            return checked(await (rest or self.function(argument)))

        result: T
        rest = None
        if not self._async:
            rest, result = await self._runner.submit(plain)
        if self._async or rest:  # a decorator can hide that it is async
            result = await self.stepper.run(awaited)
        return result

    def says(self, what: str) -> str:
        return f"{self.name} of {self.plugin}{': ' * bool(what)}{what}"

    def failed(self, url: str, error: HookError) -> str:
        """The detail for its record. The log gets one failure a minute, without the exception's text."""
        if monotonic() < self._quiet_until:
            self._unlogged += 1
        else:
            more = f", after {self._unlogged:,} more failures" if self._unlogged else ""
            log.warning("For %s, %s of %s %s%s%s", url, self.name, self.plugin, error.kind, more, error.frames)
            self._quiet_until, self._unlogged = monotonic() + _QUIET_SECONDS, 0
        return f"{self.name} of {self.plugin} {error.what}"
