"""Settles each seed's scope from what the seed answers, and judges redirects and a feed's entries by it."""

from collections.abc import Iterable
from http import HTTPStatus

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.bounces import PASSING_REDIRECTS
from crawlstream.agents.policies.redirects import leads_back, next_hop, scope_after_move, scope_after_seed_redirect
from crawlstream.agents.policies.scope import NO_SCOPE, folder_of, in_scope, links_below_itself, place_of
from crawlstream.agents.tables.counters import JobCounters
from crawlstream.agents.tables.seen import QUEUED, Mark, Seen, SeenTable
from crawlstream.schemas import reach
from crawlstream.schemas.http import Response
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import MOVED, PAGE, Refusal, Task
from crawlstream.schemas.patterns import PatternTimeoutError


class Scopes:
    """The admit and parse stages ask it. A job that does not `infer_scope` gets only the letter of its --scope."""

    def __init__(self, partitioner: Partitioner, seen: SeenTable, counters: JobCounters) -> None:
        self._partitioner = partitioner
        self._seen = seen
        self._counters = counters

    def holds(self, job: Job, scope: str, url: str) -> bool:
        return in_scope(job.options, scope, url, self._partitioner, any_www=job.infers_scope)

    def after_seed_redirect(self, job: Job, hop: Task, *, permanent: bool) -> str:
        if job.infers_scope:
            return scope_after_move(hop, job.options, self._partitioner, permanent=permanent)
        return scope_after_seed_redirect(hop, job.options, self._partitioner)

    def refresh_of_seed(
        self, job: Job, task: Task, response: Response, document: Document, cookie: str | None
    ) -> Task | None:
        """The next hop of a seed that refreshes at once to another URL, which counts as a permanent redirect."""
        if task.depth or not job.infers_scope or not document.moved_to or not 200 <= response.status < 300:
            return None
        return next_hop(task, HTTPStatus.MOVED_PERMANENTLY, document.moved_to, cookie, job.dedup)

    def links_beside(self, job: Job, task: Task, document: Document, refresh: Task | None) -> list[str]:
        """The links to offer. A seed that refreshes into another scope has left its own, and has none."""
        if refresh is None:
            return document.follow
        if self.after_seed_redirect(job, refresh, permanent=True) != task.scope:
            return []
        return [url for url in document.follow if url != refresh.url]

    def settle(self, job: Job, seed: Task, links: Iterable[str]) -> Task:
        """For a seed that has given its page. A prefix such as `/docs` is narrowed to itself if it links below."""
        if not job.infers_scope or seed.scope == NO_SCOPE:
            return seed
        mark = MOVED if seed.scope.startswith(MOVED) else ""
        if seed.scope == mark + folder_of(seed.url) and links_below_itself(seed.url, links):
            self._seen.mark(job, Mark.SCOPE_NARROWED, seed.scope)
            seed = replace(seed, scope=mark + place_of(seed.url))
            self._seen.note_scope(job, seed.scope)
            self._note(job, seed, reach.SEED_IS_FOLDER, place_of(seed.url) + "/")
        elif job.options.scope == "prefix":
            self._seen.mark(job, Mark.SCOPE_KEPT, seed.scope)
        if mark:
            self._note(job, seed, reach.SEED_MOVED, seed.scope.removeprefix(MOVED))
        return seed

    def follow_redirect(self, job: Job, hop: Task, *, permanent: bool) -> Task | None:
        """The hop with the scope that it now has. None if the scope, --include or --exclude keeps it out."""
        if hop.kind == PAGE and not hop.depth:
            return replace(hop, scope=self.after_seed_redirect(job, hop, permanent=permanent))
        if hop.kind != PAGE or leads_back(hop, job.dedup):
            return hop
        followed = self._within_scope(job, hop)
        return followed and filtered(job, followed)

    def as_entry(self, job: Job, entry: Task) -> Task:
        """For an entry of a feed or sitemap that is a seed. Outside the seed's scope, its links are not followed."""
        if self.holds(job, entry.scope, entry.url):
            return replace(entry, listed_by_seed=True)
        self._note(job, entry, reach.ENTRIES_ELSEWHERE, entry.url)
        return replace(entry, listed_by_seed=True, scope=NO_SCOPE)

    def note_return(self, job: Job, hop: Task) -> None:
        """For a hop that leads back. Its cookie-setter is remembered, and then followed outside the scope too."""
        if not hop.bounce_cookies or not hop.parent:
            return
        setter = place_of(hop.parent)
        if setter != place_of(hop.url):
            self._seen.mark(job, Mark.COOKIE_SETTER, setter)
            self._note(job, hop, reach.COOKIE_BOUNCE, setter)

    def is_bounce(self, job: Job, hop: Task, target: Seen) -> bool:
        """Whether a redirect's target, which the job has seen, is to be asked again for this chain's sake."""
        if hop.bounce_cookies is None:
            return False
        if target.state != QUEUED:
            return target.status in PASSING_REDIRECTS
        # What it answers is not known yet. But another page was sent there in the same way.
        other_page = self._seen.get(job.id + job.dedup.key(target.parent)) if target.parent else None
        return bool(hop.bounce_cookies) and other_page is not None and other_page.status in PASSING_REDIRECTS

    def _within_scope(self, job: Job, hop: Task) -> Task | None:
        if self.holds(job, hop.scope, hop.url):
            return hop
        if hop.listed_by_seed or hop.scope == NO_SCOPE:  # the entries of many feeds go through a counter of clicks
            return replace(hop, scope=NO_SCOPE)
        may_bounce = hop.bounce_cookies is not None
        return hop if may_bounce and self._seen.has_mark(job, Mark.COOKIE_SETTER, place_of(hop.url)) else None

    def _note(self, job: Job, task: Task, kind: str, example: str) -> None:
        if not task.repeat:
            self._counters.progress(job).count_reach(kind, example)


def filtered(job: Job, task: Task) -> Task | None:
    """None if --include or --exclude keeps it out. If they cannot tell in time, it is refused with that reason."""
    try:
        return None if job.url_filter.rule_against(task.url) else task
    except PatternTimeoutError as error:
        return replace(task, refusal=Refusal("slow_pattern", str(error)))
