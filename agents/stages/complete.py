"""The way out of the frontier."""

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.revisit import next_interval, wanted
from crawlstream.agents.stages.emit import Outputs
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.tables.frontier import Frontier, HostQueue
from crawlstream.agents.tables.seen import FETCHED, QUEUED, SEEN_ROW, UNFETCHED, Seen, seen_key
from crawlstream.schemas.messages import SITEMAP, UNDATED, LastVisit, Task
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable

_NOT_NEEDED = "over_budget", "cancelled"
_LONGEST_DETAIL = 300


class Entry:
    """A task, and its place in the frontier."""

    __slots__ = ("job", "key", "queue", "seen_key", "task")

    def __init__(self, job: Job, queue: HostQueue, key: bytes, task: Task) -> None:
        self.job = job
        self.queue = queue
        self.key = key
        self.task = task
        self.seen_key = seen_key(job, task)


class Settle:
    def __init__(self, seen: StagedTable, frontier: Frontier, accounts: Accounts, outputs: Outputs) -> None:
        self._seen = seen
        self._frontier = frontier
        self._accounts = accounts
        self._outputs = outputs

    def refresh_depth(self, entry: Entry) -> None:
        """It may have been found nearer a seed since it left its queue. Depth 0 stays with the seed itself."""
        task = entry.task
        if task.depth > 1 and (row := self._seen.get(entry.seen_key)):
            seen = SEEN_ROW.from_row(row)
            if seen.state == QUEUED and seen.depth < task.depth:
                task.depth, task.parent = max(1, seen.depth), seen.parent or task.parent

    def fetched(self, entry: Entry, status: int = 200, changed: bool | None = None) -> None:
        task = entry.task
        seen = Seen(FETCHED, task.depth, task.parent, b"", None, not task.scope, now(), status, task.last_visit)
        self._end(entry, seen, changed)

    def unfetched(self, entry: Entry, reason: str, detail: str | None, status: int = 0) -> None:
        job, task = entry.job, entry.task
        if task.revisit and reason in _NOT_NEEDED:  # its last answer stands
            self._frontier.remove(entry.queue, entry.key)
            self._accounts.tally(job).pending -= 1
            return
        # A sitemap that is no longer needed is no loss.
        if not job.deleted and (task.gives_page or (task.kind == SITEMAP and reason not in _NOT_NEEDED)):
            self._outputs.unfetched(job, task, reason, detail)
        seen = Seen(UNFETCHED, task.depth, task.parent, b"", reason, False, now(), status, task.last_visit)
        seen.detail = detail and detail[:_LONGEST_DETAIL]
        self._end(entry, seen, None)

    def refused(self, job: Job, task: Task, reason: str, detail: str | None) -> None:
        """For a task that never joined a queue. It gets no revisit, which no plugin would judge."""
        self._accounts.tally(job).pending -= 1
        if task.gives_page:
            self._outputs.unfetched(job, task, reason, detail)
            seen = Seen(UNFETCHED, task.depth, task.parent, b"", reason, False, now(), 0, task.last_visit)
            seen.detail, seen.scope, seen.priority = detail and detail[:_LONGEST_DETAIL], task.scope, task.priority
            self._seen.put(seen_key(job, task), SEEN_ROW.to_row(seen))

    def _end(self, entry: Entry, seen: Seen, changed: bool | None) -> None:
        job, task = entry.job, entry.task
        self._frontier.remove(entry.queue, entry.key)
        self._accounts.tally(job).pending -= 1
        if task.links_only or job.deleted:
            return
        if seen.reason or seen.status >= 400:
            seen.scope, seen.priority = task.scope, task.priority
        if job.options.revisit and not job.ended and wanted(job.options, task, seen.status, seen.reason):
            self._plan_revisit(job, task, seen, changed)
        self._seen.put(entry.seen_key, SEEN_ROW.to_row(seen))

    def _plan_revisit(self, job: Job, task: Task, seen: Seen, changed: bool | None) -> None:
        history = seen.last_visit = task.last_visit or LastVisit(b"")
        history.interval = next_interval(job.options, history.interval, changed)
        seen.due = seen.at + history.interval
        fresh = replace(task, attempts=0, refetch=False, redirects=(), staleness=UNDATED, repeat=True, revisit=True)
        fresh.last_visit, fresh.queued_at = history, seen.due
        fresh.traced_at = fresh.traceparent = None  # or the trace would never end
        self._frontier.push_later(fresh, seen.due, revisit=True)
        self._accounts.tally(job).scheduled += 1
