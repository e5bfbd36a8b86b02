"""The route stage: makes a task of each seed, and of each failure that the `retry` command sends back."""

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import scope_of
from crawlstream.agents.stages.admit import Admitter
from crawlstream.agents.stages.emit import Emitter
from crawlstream.agents.tables.seen import FETCHED, Seen, SeenTable, seen_key
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import PAGE, SITEMAP, RawSeed, Refusal, Retry, Task
from crawlstream.schemas.urls import origin_of, seed_url, without_password
from crawlstream.streams.clock import now
from crawlstream.streams.interfaces import InputHeaders


class Router:
    """Gives a seed its canonical URL and its scope, and hands it to the admit stage, which finds its partition."""

    def __init__(
        self, partitioner: Partitioner, seen: SeenTable, traces: Traces, admitter: Admitter, emitter: Emitter
    ) -> None:
        self._partitioner = partitioner
        self._seen = seen
        self._traces = traces
        self._admitter = admitter
        self._emitter = emitter

    def route_seed(self, job: Job, seed: RawSeed, headers: InputHeaders = ()) -> None:
        if seed.problem:
            self._reject(job, seed, headers, seed.problem)
            return
        try:
            url = seed_url(seed.url)
        except ValueError as error:
            self._reject(job, seed, headers, str(error))
            return
        task = Task(
            job.id,
            url,
            seed=seed.url,
            meta=seed.meta,
            scope=scope_of(job.options, url, self._partitioner),
            priority=seed.priority,
            seeded_at=now(),
            refetch=seed.refetch,
        )
        self._admitter.offer(job, self._traces.seed(job, task, headers))

    def route_retry(self, job: Job, order: Retry) -> None:
        """Queues the URL again, unless it has had another outcome since. It arrives at the URL's own partition."""
        if order.reason == "action_link" and job.avoids_actions:
            return
        try:
            seed_scope = scope_of(job.options, seed_url(order.seed), self._partitioner)
        except ValueError:
            return
        own_scope = scope_of(job.options, order.url, self._partitioner)
        base = Task(job.id, order.url, PAGE, order.depth, order.parent, order.seed, order.meta, seeded_at=now())
        # A record does not say whether its URL was a sitemap, whose key holds its scope.
        for kind, scope in ((PAGE, seed_scope), (SITEMAP, seed_scope), (SITEMAP, own_scope)):
            task = replace(base, kind=kind, scope=scope)
            key = seen_key(job, task)
            seen = self._seen.get(key)
            if seen and _still_failed(seen, order):
                self._admitter.enqueue(job, origin_of(task.url), [key], [_restored(job, task, seen)])
                return

    def _reject(self, job: Job, seed: RawSeed, headers: InputHeaders, problem: str) -> None:
        shown = without_password(seed.url)
        task = self._traces.seed(job, Task(job.id, shown, seed=shown, meta=seed.meta), headers)
        self._emitter.unfetched(job, task, Refusal("invalid_seed", problem))


def _still_failed(seen: Seen, order: Retry) -> bool:
    if order.reason:
        return seen.reason == order.reason
    return seen.state == FETCHED and (seen.status == order.status or not seen.at)  # early rows have no status


def _restored(job: Job, task: Task, seen: Seen) -> Task:
    """Restores the task's scope, priority and last visit from its row, since a failure's record lacks them."""
    takes_place_of_revisit = bool(seen.revisit_at)  # and so must plan the next one
    return replace(
        task,
        scope=task.scope if seen.scope is None else seen.scope,
        priority=seen.priority,
        last_visit=seen.last_visit,
        repeat=True,
        revisit=takes_place_of_revisit,
        is_feed_or_sitemap=takes_place_of_revisit and bool(job.options.revisit_only),
    )
