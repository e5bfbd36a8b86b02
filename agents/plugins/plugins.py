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
from crawlstream.agents.plugins.async_runner import AsyncRunner
from crawlstream.agents.plugins.calls import CallTimer, DroppedError, HookError, WrongAnswerError, type_name
from crawlstream.agents.plugins.hooks import Hook
from crawlstream.agents.plugins.loading import LoadedPlugin, load
from crawlstream.agents.plugins.pages import to_page, to_record
from crawlstream.agents.plugins.sync_runner import SyncRunner
from crawlstream.schemas.messages import Task
from crawlstream.schemas.plugins import HOOKS, Candidate, Drop
from crawlstream.schemas.records import Page

log = logging.getLogger(__name__)

_MAX_WEIGHT = 100
_UNREADABLE = ValueError, RecursionError  # JSON may be deeper, and its numbers longer, than Python takes


class UrlVerdict(NamedTuple):
    """What the URL hooks decided about one URL."""

    reason: str | None = None  # why the URL is not to be fetched; None if it may be
    detail: str | None = None
    weight: int | None = None  # to be added to the weight that the job gives the URL


class Dropped(NamedTuple):
    """Why a page is not written: a `process_page` hook dropped it, or failed on it."""

    reason: str
    detail: str


class Plugins:
    """The hooks of all of a worker's plugins, in their order. `load_plugins` makes it.

    The stages call `check_url` and `process_page`, which return a hook's failure and do not raise it. The fetcher
    passes its transport through `wrap`, which is None if no plugin has a `fetch` hook.
    """

    def __init__(self, loaded: Sequence[LoadedPlugin], timeout: float) -> None:
        timer = CallTimer(timeout)
        async_runner = AsyncRunner(timer)
        hooks: dict[str, list[Hook]] = {name: [] for name in HOOKS}
        for plugin in loaded:
            sync_runner = SyncRunner(timer)
            for name, function in plugin.hooks.items():
                hooks[name].append(Hook(plugin.name, name, function, sync_runner, async_runner))
        self._url_hooks = hooks["filter_url"] + hooks["score_url"]
        self._page_hooks = hooks["process_page"]
        self.names = tuple(plugin.name for plugin in loaded)
        self.has_url_hooks = bool(self._url_hooks)
        self.has_page_hooks = bool(self._page_hooks)
        self.wrap: Callable[[httpx.AsyncBaseTransport], httpx.AsyncBaseTransport] | None = (
            partial(fetching.wrap, hooks["fetch"]) if hooks["fetch"] else None
        )

    async def check_url(self, job_name: str, task: Task) -> UrlVerdict:
        """Runs every `filter_url` and then every `score_url`, and stops at the first that refuses the URL or fails."""
        scores = []
        for hook in self._url_hooks:
            try:  # each hook gets its own copy of the meta, since it may change it
                meta = json.loads(task.meta) if task.meta else None
            except _UNREADABLE as error:
                return UrlVerdict(
                    "plugin_error", hook.detail(f"Python cannot read the seed's meta ({type_name(error)})")
                )
            candidate = Candidate(task.url, job_name, task.seed, meta, task.depth, task.parent)
            check_answer = _check_filter_answer if hook.name == "filter_url" else _check_score_answer
            try:
                score = await hook.call(candidate, check_answer)
            except DroppedError as drop:
                return UrlVerdict("filtered", hook.detail(drop.why))
            except HookError as error:
                return UrlVerdict("plugin_error", hook.report_failure(task.url, error))
            if score is not None:
                scores.append(score)
        return UrlVerdict(weight=round(_clamp_weight(sum(scores))) if scores else None)

    async def process_page(self, record: dict[str, Any]) -> dict[str, Any] | Dropped:
        """Passes a page's record through every `process_page`, and returns the result. `record` is not changed."""
        for hook in self._page_hooks:
            try:
                page = to_page(record)
            except _UNREADABLE as error:
                return Dropped(
                    "plugin_error", hook.detail(f"Python cannot read its meta or fields ({type_name(error)})")
                )
            try:
                record = await hook.call(page, partial(_check_page_answer, page, record))
            except DroppedError as drop:
                return Dropped("dropped", hook.detail(drop.why))
            except HookError as error:
                return Dropped("plugin_error", hook.report_failure(record["url"], error))
        return record


def load_plugins(names: Sequence[str], timeout: float) -> Plugins | None:
    """Loads the plugins that are named and those that are installed. None if there are none. Raises InputError."""
    loaded = load(names)
    for plugin in loaded:
        log.info("Loaded the plugin %s, with %s", plugin.name, ", ".join(plugin.hooks))
    return Plugins(loaded, timeout) if loaded else None


def _clamp_weight(score: float) -> float:
    return max(-_MAX_WEIGHT, min(score, _MAX_WEIGHT))


def _check_filter_answer(answer: object) -> float | None:
    """Raises unless the filter passed the URL. A filter gives no score."""
    if answer is False:
        raise Drop
    if answer is not True:
        raise WrongAnswerError(f"returned {type_name(answer)}, not True, False or Drop")
    return None


def _check_score_answer(answer: Any) -> float | None:
    if answer is None:
        return None
    if isinstance(answer, bool) or not isinstance(answer, Real):
        raise WrongAnswerError(f"returned {type_name(answer)}, not a number or None")
    score = float(answer)
    if math.isnan(score):
        raise WrongAnswerError("returned nan, not a number or None")
    return _clamp_weight(score)


def _check_page_answer(page: Page, before: dict[str, Any], answer: object) -> dict[str, Any]:
    return to_record(page if answer is None else answer, before)
