"""`retry`: queues again a URL that ended in a failure."""

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import anchor_of
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.tables.seen import FETCHED, SEEN_ROW, Seen, seen_key
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import PAGE, SITEMAP, Retry, Task
from crawlstream.schemas.urls import origin_of, seed_url
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable


class Retries:
    def __init__(self, seen: StagedTable, partitioner: Partitioner, admit: Admit) -> None:
        self._seen = seen
        self._partitioner = partitioner
        self._admit = admit

    def take(self, job: Job, order: Retry) -> None:
        task = Task(
            job.id, order.url, PAGE, order.depth, order.parent, order.seed, order.meta, seeded_at=now(), repeat=True
        )
        try:
            seeds_scope = anchor_of(job, seed_url(order.seed), self._partitioner)
        except ValueError:
            return
        # A record does not say whether its URL was a sitemap, whose key holds its scope.
        own_scope = anchor_of(job, order.url, self._partitioner)
        for task.kind, task.scope in (PAGE, seeds_scope), (SITEMAP, seeds_scope), (SITEMAP, own_scope):
            row = self._seen.get(key := seen_key(job, task))
            if row and _still_failed(seen := SEEN_ROW.from_row(row), order):
                task.scope = task.scope if seen.scope is None else seen.scope
                task.priority, task.last_visit = seen.priority, seen.last_visit
                if seen.due:  # it takes the place of that revisit, and so must plan the next
                    task.revisit, task.is_source = True, bool(job.options.revisit_only)
                self._admit.queue(job, origin_of(task.url), {key: task})
                return


def _still_failed(seen: Seen, order: Retry) -> bool:
    if order.reason:
        return seen.reason == order.reason
    return seen.state == FETCHED and (seen.status == order.status or not seen.at)  # early rows have no status
