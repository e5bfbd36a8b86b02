"""Answers `explain` for the URLs of one partition."""

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import anchor_of
from crawlstream.agents.services import Services
from crawlstream.agents.tables.frontier import Frontier, HostQueue
from crawlstream.agents.tables.hosts import Line
from crawlstream.agents.tables.seen import FETCHED, QUEUED, SEEN_ROW, Seen, scope_key, seen_key
from crawlstream.schemas.control import ANSWER_KEY, EXPLANATION, Explanation, Question
from crawlstream.schemas.messages import PAGE, SITEMAP, Task
from crawlstream.schemas.units import counted
from crawlstream.schemas.urls import canonical, origin_of
from crawlstream.streams.clock import now
from crawlstream.streams.names import SEEN
from crawlstream.streams.partition import Partition

_LONGEST_PATH = 20
_WAITS = {
    "browser": "the browser has all the pages that it can take",
    "robots": "its host's robots.txt has not been read yet",
    "breaker": "its host is down, and is probed until it answers",
    "budget": "the pages that are being fetched may use up the budget",
    "crawl_delay": "robots.txt sets a Crawl-delay",
    "ip_delay": "other domains share its server's address",
    "max_rate": "the job is at its --max-rate",
}


class Explainer:
    def __init__(
        self, partition: Partition, services: Services, frontier: Frontier, lines: dict[HostQueue, Line]
    ) -> None:
        self._partition = partition
        self._seen = partition.tables[SEEN]
        self._services = services
        self._partitioner = services.partitioner
        self._frontier = frontier
        self._lines = lines

    def hear(self, question: Question) -> None:
        job, url = self._services.jobs.known.get(question.job), canonical(question.url)
        if job is None or url is None or self._partitioner.of(origin_of(url))[1] != self._partition.number:
            return
        try:
            answer = self._explain(job, url, Explanation(question.id, "unknown"))
        except Exception as error:
            self._partition.fail(error)
        else:
            self._partition.emit(self._services.cluster.names.status, ANSWER_KEY, EXPLANATION.to_record(answer))

    def _explain(self, job: Job, url: str, answer: Explanation) -> Explanation:
        seen = self._row(job, url)
        if seen is None:
            if rule := self._rule_against(job, url):
                answer.state, (answer.reason, answer.detail) = "out_of_scope", rule
            return answer
        answer.parent, answer.depth, answer.path = seen.parent, seen.depth, self._path(job, seen)
        if seen.state == QUEUED:
            answer.state = "queued"
            answer.reason, answer.detail, answer.next_at = self._wait(job, url, seen)
        else:
            answer.state = "fetched" if seen.state == FETCHED else "unfetched"
            answer.reason, answer.detail, answer.status = seen.reason, seen.detail, seen.status or None
            answer.at = seen.at or None
            answer.next_at = seen.due if seen.due and job.options.revisit and not job.ended else None
        return answer

    def _row(self, job: Job, url: str) -> Seen | None:
        for kind, anchor in (PAGE, ""), *((SITEMAP, anchor) for anchor in self._anchors(job, url)):
            if row := self._seen.get(seen_key(job, Task(job.id, url, kind, scope=anchor))):
                return SEEN_ROW.from_row(row)
        return None

    def _anchors(self, job: Job, url: str) -> list[str]:
        """Every scope that holds it."""
        anchor = anchor_of(job, url, self._partitioner)
        if job.options.scope != "prefix":
            return [anchor]
        return [anchor[: at + 1] for at, character in enumerate(anchor) if character == "/"]

    def _rule_against(self, job: Job, url: str) -> tuple[str, str] | None:
        scope = job.options.scope
        scopes = (self._seen.get(scope_key(job, anchor)) for anchor in self._anchors(job, url))
        if job.scopes_noted and scope != "any" and not any(scopes):
            return "scope", f"--scope is {scope}, and no seed's {scope} holds it"
        if job.include and not any(pattern.search(url) for pattern in job.include):
            return "include", "it matches no --include"
        for pattern in job.exclude:
            if pattern.search(url):
                return "exclude", f"it matches --exclude {pattern.pattern}"
        return None

    def _path(self, job: Job, seen: Seen | None) -> list[str]:
        path: list[str] = []
        while seen and seen.parent and seen.parent not in path and len(path) < _LONGEST_PATH:
            path.append(seen.parent)
            seen = self._row(job, seen.parent)
        return path

    def _wait(self, job: Job, url: str, seen: Seen) -> tuple[str, str, float | None]:
        queue = self._frontier.queue_of(origin_of(url), Task(job.id, url))
        line = self._lines.get(queue) if queue else None
        down = line is not None and line.origin.breaker.open
        if queue and queue.is_taken(queue.prefix + seen.slot) and not down:  # a probe holds a task too
            return "fetching", "its request is under way", None
        if job.halted:
            return job.state, f"the job is {job.state}", None
        if self._services.only_job not in (None, job.name):
            return "stopped", "no crawl is running this job", None
        if self._frontier.is_unjudged(job.id, seen.slot):
            return "judging", f"it waits for the plugins, among {counted(self._frontier.unjudged(job.id), 'URL')}", None
        if line and down:
            return "breaker", _WAITS["breaker"], line.origin.breaker.probe_at
        if not (queue and line and queue.find_waiting(queue.prefix + seen.slot)):
            return "retry", "a request failed, and it waits to be tried again", None
        domain, moment = line.domain, now()
        among = f"{counted(queue.waiting, 'URL')} of the job wait{'s' * (queue.waiting == 1)} for {queue.origin}"
        if not line.listed and line.waits_for in _WAITS:
            return line.waits_for, f"{_WAITS[line.waits_for]}; {among}", None
        if domain.held_until > moment:
            return "retry_after", f"the server asked for a pause; {among}", domain.held_until
        delay, concurrency = domain.limits()
        if domain.open >= concurrency:
            return "concurrency", f"{domain.name} has {counted(domain.open, 'request')} open; {among}", None
        if delay:
            return "delay", f"requests to {domain.name} start {delay:.3g} s apart; {among}", None
        return "slots", f"the worker is busy; {among}", None
