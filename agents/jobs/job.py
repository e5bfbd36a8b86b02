"""Jobs as a worker uses them: options made ready for work, and kept up to date."""

import asyncio
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from crawlstream.agents.fetch.access.site_options import Styles
from crawlstream.agents.fetch.options import FetchOptions
from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.agents.parse.robots.rules import MAX_ROBOTS_BYTES
from crawlstream.agents.parse.sitemaps import MAX_SITEMAP_BYTES
from crawlstream.schemas.control import ENDS, Question, State
from crawlstream.schemas.dedup import DedupRules
from crawlstream.schemas.headers import product_token
from crawlstream.schemas.jobs import JOB_HEADER, JobSpec
from crawlstream.schemas.messages import PAGE, PROBE, RESOURCE, ROBOTS, SITEMAP
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.overrides import DomainOptions
from crawlstream.schemas.urls import hostname_of
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.writer import Headers

if TYPE_CHECKING:
    from crawlstream.agents.parse.rules.extractor import Extractor

_IP_DELAY = 0.1
_RESOURCE_BYTES = 20 * 2**20  # a script that is cut is of no use


class Terms(NamedTuple):
    """How a job treats a domain."""

    delay: float
    concurrency: int
    weight: float
    ip_delay: float


def _terms(options: JobOptions, own: DomainOptions) -> Terms:
    delay = options.delay if own.delay is None else own.delay
    ip_delay = min(_IP_DELAY, delay) if options.ip_delay is None else options.ip_delay
    return Terms(delay, own.concurrency or options.concurrency, own.weight, ip_delay)


def _extractor(options: JobOptions) -> "Extractor | None":
    if not (options.extract or options.rules):
        return None
    from crawlstream.agents.parse.rules.extractor import Extractor  # a job without rules loads none of it

    return Extractor(options.extract, options.rules)


class Job:
    def __init__(self, spec: JobSpec, state: State = "running") -> None:
        self.id = spec.id
        self.name = spec.name
        self.headers: Headers = [(JOB_HEADER, spec.id.hex().encode())]
        self.since = min(spec.created, now())  # the clock that stamped it may be ahead of ours
        self.scopes_noted = spec.scopes_noted
        self.update(spec, state)

    def terms(self, domain: str) -> Terms:
        return self._own_terms.get(domain, self._usual_terms)

    def weight_of(self, url: str) -> int:
        return next((weight for pattern, weight in self.weights if pattern.search(url)), 0)

    def update(self, spec: JobSpec, state: State = "running") -> None:
        self.state = state
        self.halted, self.ended, self.deleted = state != "running", state in ENDS, state == "deleted"
        options = self.options = spec.options
        self._usual_terms = _terms(options, DomainOptions(""))
        self._own_terms = {own.name: _terms(options, own) for own in options.domains}
        self.weights = [(re.compile(pattern), weight) for pattern, weight in options.weights]
        self.dedup = DedupRules(options.ignore_params)
        self.include = [re.compile(pattern) for pattern in options.include]
        self.exclude = [re.compile(pattern) for pattern in options.exclude]
        self.token = product_token(options.user_agent)
        self.styles = Styles.needed_by(options)
        self.extractor = _extractor(options)
        page = FetchOptions(
            options.user_agent, options.timeout, options.max_body, options.content_types, options.verify_tls
        )
        robots = replace(page, max_body=MAX_ROBOTS_BYTES, content_types=())
        sitemap = replace(page, max_body=MAX_SITEMAP_BYTES, content_types=())
        resource = replace(page, max_body=max(page.max_body, _RESOURCE_BYTES), content_types=())
        self.fetch_options = {PAGE: page, SITEMAP: sitemap, ROBOTS: robots, PROBE: robots, RESOURCE: resource}


class Jobs:
    def __init__(self, cluster: Cluster) -> None:
        self.known: dict[bytes, Job] = {}
        self.watchers: set[Callable[[Job], None]] = set()  # all of these are told on the event loop
        self.block_watchers: set[Callable[[], None]] = set()
        self.answerers: set[Callable[[Question], None]] = set()
        self._loop = asyncio.get_running_loop()
        self.catalog = Catalog(cluster, self._take)
        self.catalog.on_block = lambda: self._soon(self._tell, self.block_watchers)
        self.catalog.on_question = lambda question: self._soon(self._tell, self.answerers, question)

    def block_on(self, origin: str) -> str | None:
        """The blocked domain that it belongs to, if any."""
        if not (blocks := self.catalog.blocks):
            return None
        name = hostname_of(origin).rstrip(".")
        while name and name not in blocks:
            name = name.partition(".")[2]
        return name or None

    async def named(self, name: str) -> Job:
        spec = self.catalog.current.get(name) or await asyncio.to_thread(self.catalog.ensure, name)
        return self.known[spec.id]

    async def look_for(self, ids: set[bytes]) -> None:
        """After this, an id that is not in `known` was never defined."""
        if not ids <= self.known.keys():
            await asyncio.to_thread(self.catalog.sync)

    def _take(self, spec: JobSpec) -> None:
        if spec.id in self.known:
            self._soon(self._update, spec, self.catalog.state_of(spec))
        else:
            self.known[spec.id] = Job(spec, self.catalog.state_of(spec))
            if self.known[spec.id].halted or spec.options.forget_after:  # these give a partition something to do
                self._soon(self._tell, self.watchers, self.known[spec.id])

    def _update(self, spec: JobSpec, state: State) -> None:
        self.known[spec.id].update(spec, state)
        self._tell(self.watchers, self.known[spec.id])

    def _soon(self, action: Callable[..., None], *arguments: object) -> None:
        self._loop.call_soon_threadsafe(action, *arguments)

    @staticmethod
    def _tell(watchers: Iterable[Callable[..., None]], *news: object) -> None:
        for watcher in list(watchers):
            watcher(*news)
