"""The way out of the frontier."""

from crawlstream.agents.admit.seen import FETCHED, QUEUED, SEEN_ROW, UNFETCHED, Seen, seen_key
from crawlstream.agents.frontier.frontier import Frontier, HostQueue
from crawlstream.agents.jobs.accounts import Accounts
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.outputs import Outputs
from crawlstream.schemas.messages import SITEMAP, Task
from crawlstream.streams.staged import StagedTable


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

    def fetched(self, entry: Entry) -> None:
        self._end(entry, FETCHED, None)

    def unfetched(self, entry: Entry, reason: str, detail: str | None) -> None:
        task = entry.task
        # A sitemap that is no longer needed is no loss.
        if task.gives_page or (task.kind == SITEMAP and reason != "over_budget"):
            self._outputs.unfetched(entry.job, task, reason, detail)
        self._end(entry, UNFETCHED, reason)

    def _end(self, entry: Entry, state: int, reason: str | None) -> None:
        task = entry.task
        self._frontier.remove(entry.queue, entry.key)
        if not task.links_only:
            barren = state == FETCHED and not task.anchor
            self._seen.put(entry.seen_key, SEEN_ROW.to_row(Seen(state, task.depth, task.parent, b"", reason, barren)))
        self._accounts.tally(entry.job).pending -= 1
