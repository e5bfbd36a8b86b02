"""The way into the frontier. A task is pending from here until it is settled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from crawlstream.agents.admit.recent import LONGEST_RECENT, Recent
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.redirects import returns
from crawlstream.agents.policies.scope import NOWHERE, in_scope
from crawlstream.agents.stages.emit import Outputs
from crawlstream.agents.tables.counters import Accounts
from crawlstream.agents.tables.frontier import Frontier, staleness_of
from crawlstream.agents.tables.outbox import Outbox
from crawlstream.agents.tables.seen import QUEUED, SEEN_ROW, UNFETCHED, Seen, forgotten, scope_key, seen_key
from crawlstream.agents.telemetry.metrics import WorkerCounters
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import PAGE, SITEMAP, UNDATED, Task
from crawlstream.schemas.urls import MAX_URL_LENGTH, origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.names import SEEN
from crawlstream.streams.partition import Partition


class Admit:
    def __init__(
        self,
        partition: Partition,
        partitioner: Partitioner,
        frontier: Frontier,
        outbox: Outbox,
        accounts: Accounts,
        outputs: Outputs,
        counts: WorkerCounters,
        traces: Traces | None,
        *,
        judged: bool = False,
    ) -> None:
        """If `judged`, pages wait for the plugins' URL hooks before they join their host's queue."""
        self._judged = judged
        self._number = partition.number
        self._seen = partition.tables[SEEN]
        self._partitioner = partitioner
        self._frontier = frontier
        self._outbox = outbox
        self._accounts = accounts
        self._outputs = outputs
        self._counts = counts
        self._traces = traces
        self._recent = Recent(partitioner.partitions)
        self._noted_scope = b"", ""

    def links(self, job: Job, source: Task, urls: Sequence[str], depth: int, staleness: int = UNDATED) -> None:
        if job.deleted or (job.options.max_depth is not None and depth > job.options.max_depth):
            return
        recent = self._recent.of(job)
        # A date may put a URL ahead of where it stands, so a dated one is looked up even if it is recent.
        known, deeper, tasks, outside = (recent if staleness == UNDATED else {}).get, depth + 1, [], 0
        for url in urls:
            if known(url, deeper) <= depth:
                continue
            if not in_scope(job, source.scope, url, self._partitioner):
                outside += 1
                continue
            if len(url) <= LONGEST_RECENT:
                recent[url] = depth
                self._recent.room -= 1
            tasks.append(task := source.child(url, depth))
            task.staleness = staleness
        self._counts.recent_urls += len(urls) - outside - len(tasks)
        if tasks:
            if self._traces:
                self._traces.sample("link", job, tasks, source)
            self.offer_links(job, tasks)

    def offer_links(self, job: Job, tasks: Iterable[Task]) -> None:
        """As `offer` for each, with one read. They are pages that no redirect led to."""
        by_origin: defaultdict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            if len(url := task.url) > MAX_URL_LENGTH:
                self._too_long(job, task)
            else:
                by_origin[url[: url.index("/", 8)]].append(task)
        for origin in list(by_origin):
            if (owner := self._partitioner.of(origin)[1]) != self._number:
                self._send(job, owner, by_origin.pop(origin))
        job_id, key_of = job.id, job.dedup.key
        keys = [job_id + key_of(task.url) for group in by_origin.values() for task in group]
        new, rest = self._seen.absent(keys), iter(keys)
        self._counts.new_urls += len(new)
        self._counts.known_urls += len(keys) - len(new)
        for origin, group in by_origin.items():
            fresh, met = {}, []
            for task, key in zip(group, rest, strict=False):
                if key in new and key not in fresh and task.depth:
                    fresh[key] = task
                else:
                    met.append((key, task))
            if fresh:
                self.queue(job, origin, fresh)
            for key, task in met:
                self._admit(job, origin, task, key, self._seen.get(key))

    def offer(self, job: Job, task: Task) -> None:
        """Admits it here, or sends it to its owner."""
        if len(task.url) > MAX_URL_LENGTH:
            self._too_long(job, task)
            return
        origin = origin_of(task.url)
        owner = self._partitioner.of(origin)[1]
        if owner == self._number:
            row = self._seen.get(key := seen_key(job, task))
            self._counts.new_urls += not row
            self._counts.known_urls += bool(row)
            self._admit(job, origin, task, key, row)
        else:
            self._send(job, owner, (task,))

    def queue(self, job: Job, origin: str, tasks: dict[bytes, Task]) -> None:
        """By their keys in `seen`, whatever that says of them."""
        if job.weights or job.options.expire_after:
            moment = now()
            for task in tasks.values():
                task.weight, task.queued_at = job.weight_of(task.url), moment
        if self._traces:
            self._traces.queued(job, tasks.values())
        slots, to_row = self._push(job, origin, list(tasks.values())), SEEN_ROW.to_row
        self._seen.put_all(
            {
                key: to_row(Seen(QUEUED, task.depth, task.parent, slot, None, not task.scope))
                for (key, task), slot in zip(tasks.items(), slots, strict=True)
            }
        )

    def _send(self, job: Job, owner: int, tasks: Sequence[Task]) -> None:
        for task in tasks:
            self._outbox.send(owner, task)
        self._accounts.tally(job).pending += len(tasks)

    def _admit(self, job: Job, origin: str, task: Task, key: bytes, row: bytes | None) -> None:
        if not task.depth and task.scope and self._noted_scope != (job.id, task.scope):
            self._noted_scope = job.id, task.scope
            self._seen.put(scope_key(job, task.scope), SEEN_ROW.to_row(Seen(QUEUED, 0, None)))
        if not (task.redirects and returns(job, task)):
            if row:
                seen = SEEN_ROW.from_row(row)
                if not (job.options.forget_after and forgotten(job, seen, now())):
                    if not self._again(job, origin, task, key, seen):
                        if task.traceparent and self._traces:
                            self._traces.admitted(job, task, "seen")
                        return
                    task.last_visit = task.last_visit or seen.last_visit
            # A page that turns out to be a sitemap is read as one.
            if task.kind == SITEMAP and not task.refetch and self._seen.get(job.id + job.dedup.key(task.url)):
                return
            task.links_only = False
        if task.links_only:
            self._push(job, origin, (task,))
        else:
            self.queue(job, origin, {key: task})

    def _push(self, job: Job, origin: str, tasks: Sequence[Task]) -> list[bytes]:
        """Tasks of one kind. Returns their slots."""
        self._accounts.tally(job).pending += len(tasks)
        if self._judged and tasks[0].kind == PAGE and not job.ended:
            return self._frontier.push_unjudged(tasks)
        return self._frontier.push_all(origin, tasks)

    def _again(self, job: Job, origin: str, task: Task, key: bytes, seen: Seen) -> bool:
        """Whether a URL that was met before is to give a page from this task."""
        waits = seen.state == QUEUED and task.scope != NOWHERE and not task.links_only
        nearer = waits and task.depth < seen.depth
        dated = waits and task.depth == seen.depth and task.staleness < staleness_of(seen.slot)
        if (nearer or dated) and (old := self._frontier.withdraw(origin, task, seen.slot)):
            self._accounts.tally(job).pending -= 1
            task.priority, task.staleness = max(task.priority, old.priority), min(task.staleness, old.staleness)
            task.redirects, task.last_visit, task.attempts = (
                task.redirects or old.redirects,
                old.last_visit,
                old.attempts,
            )
            task.repeat |= old.repeat
            return True
        # A seed of a job that revisits is a source, even if a link reached it first.
        unwatched = job.options.revisit and not seen.due and (seen.depth or seen.state != QUEUED)
        if task.refetch or (unwatched and task.gives_page and not task.depth):
            return True
        if nearer:  # it is being fetched, or waits for a retry
            self._seen.put(key, SEEN_ROW.to_row(replace(seen, depth=task.depth, parent=task.parent)))
        elif seen.barren and task.scope != NOWHERE:  # or one seed's redirect would cost another its whole site
            self._seen.put(key, SEEN_ROW.to_row(replace(seen, barren=False)))
            self._push(job, origin, (replace(task, links_only=True),))
        if task.gives_page and not task.depth and not task.repeat:
            cause = "a seed redirects to it, and the job" if task.redirects else "the job"
            self._outputs.unfetched(job, task, "duplicate", f"{cause} has already seen this URL")
        return False

    def _too_long(self, job: Job, task: Task) -> None:
        key, reason = seen_key(job, task), "url_too_long"
        if not task.depth or not self._seen.get(key):
            self._seen.put(key, SEEN_ROW.to_row(Seen(UNFETCHED, task.depth, task.parent, reason=reason, at=now())))
            detail = f"{len(task.url):,} characters, cut here to the limit of {MAX_URL_LENGTH:,}"
            self._outputs.unfetched(job, replace(task, url=task.url[:MAX_URL_LENGTH]), reason, detail)
