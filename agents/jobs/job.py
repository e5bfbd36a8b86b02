"""Jobs as a worker uses them: options made ready for work, and kept up to date."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from crawlstream.agents.fetch.types import FetchOptions
from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.agents.parse.sitemaps import MAX_SITEMAP_BYTES
from crawlstream.agents.robots.rules import MAX_ROBOTS_BYTES, product_token
from crawlstream.schemas.dedup import DedupRules
from crawlstream.schemas.jobs import JOB_HEADER, JobSpec
from crawlstream.schemas.messages import PAGE, PROBE, ROBOTS, SITEMAP
from crawlstream.streams.clock import now
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.writer import Headers


class Job:
    def __init__(self, spec: JobSpec) -> None:
        self.id = spec.id
        self.name = spec.name
        self.headers: Headers = [(JOB_HEADER, spec.id.hex().encode())]
        self.since = min(spec.created, now())  # the clock that stamped it may be ahead of ours
        self.update(spec)

    def update(self, spec: JobSpec) -> None:
        options = self.options = spec.options
        self.dedup = DedupRules(options.ignore_params)
        self.include = [re.compile(pattern) for pattern in options.include]
        self.exclude = [re.compile(pattern) for pattern in options.exclude]
        self.token = product_token(options.user_agent)
        page = FetchOptions(
            options.user_agent, options.timeout, options.max_body, options.content_types, options.verify_tls
        )
        robots = replace(page, max_body=MAX_ROBOTS_BYTES, content_types=())
        sitemap = replace(page, max_body=MAX_SITEMAP_BYTES, content_types=())
        self.fetch_options = {PAGE: page, SITEMAP: sitemap, ROBOTS: robots, PROBE: robots}


class Jobs:
    def __init__(self, cluster: Cluster) -> None:
        self.known: dict[bytes, Job] = {}
        self.watchers: set[Callable[[Job], None]] = set()  # told on the event loop when options change
        self._loop = asyncio.get_running_loop()
        self.catalog = Catalog(cluster, self._take)

    async def named(self, name: str) -> Job:
        spec = self.catalog.current.get(name) or await asyncio.to_thread(self.catalog.ensure, name)
        return self.known[spec.id]

    async def look_for(self, ids: set[bytes]) -> None:
        """After this, an id that is not in `known` was never defined."""
        if not ids <= self.known.keys():
            await asyncio.to_thread(self.catalog.sync)

    def _take(self, spec: JobSpec) -> None:
        if spec.id in self.known:
            self.known[spec.id].update(spec)
            self._loop.call_soon_threadsafe(self._tell, self.known[spec.id])
        else:
            self.known[spec.id] = Job(spec)

    def _tell(self, job: Job) -> None:
        for watcher in list(self.watchers):
            watcher(job)
