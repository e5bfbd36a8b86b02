"""Keeps a site that serves its pages both with and without `www.` from being crawled twice.

The two URLs keep their own dedup keys, since one of them often only redirects, or does not answer at all. One is left
out only when the other has given the page.
"""

from enum import Enum, auto

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import www_twin
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.agents.tables.seen import FETCHED, QUEUED, Seen, SeenTable
from crawlstream.schemas.messages import MOVED, Task
from crawlstream.schemas.urls import origin_of


class Twin(Enum):
    """What has become of a URL's other spelling."""

    HAS_PAGE = auto()
    FETCHING = auto()


class Twins:
    """FetchPolicy asks it about each URL whose turn has come."""

    def __init__(self, seen: SeenTable, frontier: Frontier, documents: Documents) -> None:
        self._seen = seen
        self._frontier = frontier
        self._documents = documents

    def look_up(self, job: Job, task: Task) -> Twin | None:
        """None if the URL is to be fetched."""
        if not job.infers_scope or job.options.scope not in ("host", "prefix"):
            return None
        if not task.depth or not task.gives_page or task.revisit or task.repeat or task.custom_request:
            return None
        url = www_twin(task.url)
        twin = self._state(job, task, url, self._seen.get(job.id + job.dedup.key(url)))
        return None if twin is None or self._are_both_seeds(job, task.scope) else twin

    def _state(self, job: Job, task: Task, url: str, seen: Seen | None) -> Twin | None:
        if seen and seen.state != QUEUED:
            has_page = seen.state == FETCHED and (200 <= seen.status < 300 or seen.status == 304)
            return Twin.HAS_PAGE if has_page and not seen.links_ignored else None
        # Every URL that has a document is asked for, and a document must not change its URL from night to night.
        if self._documents.tracks(job, task) and self._documents.find(job, url):
            return Twin.HAS_PAGE
        queue = self._frontier.queue_of(origin_of(url), task) if seen else None
        return Twin.FETCHING if seen and queue and queue.is_taken(queue.prefix + seen.sort_key) else None

    def _are_both_seeds(self, job: Job, scope: str) -> bool:
        """A user who gave both as seeds may know that they differ."""
        bare = scope.removeprefix(MOVED).removeprefix("www.")
        return self._seen.has_scope(job, bare) and self._seen.has_scope(job, "www." + bare)
