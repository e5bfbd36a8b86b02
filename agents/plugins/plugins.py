"""A worker's plugins, as the stages use them."""

import json
import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import httpx

from crawlstream.agents.plugins import fetching
from crawlstream.agents.plugins.calls import Clock, DroppedError, HookError, WrongAnswerError, kind_of
from crawlstream.agents.plugins.hooks import Hook
from crawlstream.agents.plugins.loading import Loaded, load
from crawlstream.agents.plugins.pages import to_page, to_record
from crawlstream.agents.plugins.tasks import Stepper
from crawlstream.agents.plugins.threads import Runner
from crawlstream.schemas.messages import Task
from crawlstream.schemas.plugins import HOOKS, Candidate, Drop
from crawlstream.schemas.records import Page

log = logging.getLogger(__name__)

_MOST_WEIGHT = 100
_UNREADABLE = ValueError, RecursionError  # JSON may be deeper, and its numbers longer, than Python takes


class UrlVerdict(NamedTuple):
    reason: str | None = None  # why it is not to be fetched
    detail: str | None = None
    weight: int | None = None  # to be added to the job's own


class Dropped(NamedTuple):
    reason: str
    detail: str


class Plugins:
    def __init__(self, loaded: Sequence[Loaded], timeout: float) -> None:
        clock = Clock(timeout)
        stepper = Stepper(clock)
        hooks: dict[str, list[Hook]] = {name: [] for name in HOOKS}
        for plugin in loaded:
            runner = Runner(clock)
            for name, function in plugin.hooks.items():
                hooks[name].append(Hook(plugin.name, name, function, runner, stepper))
        self._filters, self._scorers, self._processors = hooks["filter_url"], hooks["score_url"], hooks["process_page"]
        self.names = tuple(plugin.name for plugin in loaded)
        self.has_url_hooks = bool(self._filters or self._scorers)
        self.has_page_hooks = bool(self._processors)
        self.wrap: Callable[[httpx.AsyncBaseTransport], httpx.AsyncBaseTransport] | None = (
            partial(fetching.wrap, hooks["fetch"]) if hooks["fetch"] else None
        )

    async def check_url(self, job_name: str, task: Task) -> UrlVerdict:
        """Every filter, then every score."""
        scores = []
        for hook in *self._filters, *self._scorers:
            try:
                meta = json.loads(task.meta) if task.meta else None
            except _UNREADABLE as error:
                return UrlVerdict("plugin_error", hook.says(f"Python cannot read the seed's meta ({kind_of(error)})"))
            candidate = Candidate(task.url, job_name, task.seed, meta, task.depth, task.parent)
            try:
                score = await hook.call(candidate, _passed if hook.name == "filter_url" else _score)
            except DroppedError as drop:
                return UrlVerdict("filtered", hook.says(drop.why))
            except HookError as error:
                return UrlVerdict("plugin_error", hook.failed(task.url, error))
            if score is not None:
                scores.append(score)
        return UrlVerdict(weight=round(_within_weights(sum(scores))) if scores else None)

    async def process_page(self, record: dict[str, Any]) -> dict[str, Any] | Dropped:
        """`record` itself is left as it is."""
        for hook in self._processors:
            try:
                page = to_page(record)
            except _UNREADABLE as error:
                return Dropped("plugin_error", hook.says(f"Python cannot read its meta or fields ({kind_of(error)})"))
            try:
                record = await hook.call(page, partial(_record, page, record))
            except DroppedError as drop:
                return Dropped("dropped", hook.says(drop.why))
            except HookError as error:
                return Dropped("plugin_error", hook.failed(record["url"], error))
        return record


def load_plugins(names: Sequence[str], timeout: float) -> Plugins | None:
    """Those named and those installed. Raises InputError."""
    loaded = load(names)
    for plugin in loaded:
        log.info("Loaded the plugin %s, with %s", plugin.name, ", ".join(plugin.hooks))
    return Plugins(loaded, timeout) if loaded else None


def _within_weights(score: float) -> float:
    return max(-_MOST_WEIGHT, min(score, _MOST_WEIGHT))


def _passed(answer: object) -> float | None:
    if answer is False:
        raise Drop
    if answer is not True:
        raise WrongAnswerError(f"returned {kind_of(answer)}, not True, False or Drop")
    return None


def _score(answer: Any) -> float | None:
    if answer is None:
        return None
    if isinstance(answer, bool) or not isinstance(answer, Real):
        raise WrongAnswerError(f"returned {kind_of(answer)}, not a number or None")
    if math.isnan(score := float(answer)):
        raise WrongAnswerError("returned nan, not a number or None")
    return _within_weights(score)


def _record(page: Page, before: dict[str, Any], answer: object) -> dict[str, Any]:
    return to_record(page if answer is None else answer, before)
