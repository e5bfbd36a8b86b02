"""The way back to the admit stage. This is the crawl's one loop, and pipeline.py closes it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.messages import UNDATED, Task


class LinkSink(Protocol):
    """Takes the URLs that later stages find: links, redirect targets, sitemaps and their entries."""

    def offer_links(
        self,
        job: Job,
        source: Task,
        urls: Sequence[str],
        depth: int,
        staleness: int = UNDATED,
        actions: Mapping[str, str] | None = None,
    ) -> None:
        """Admits those that are in scope. `actions` says, by URL, why the page's markup makes one an action link."""

    def offer_redirect(self, job: Job, hop: Task, *, permanent: bool = False) -> None:
        """Admits a redirect's target, if it is in scope."""

    def offer_entry(self, job: Job, source: Task, url: str, depth: int, staleness: int) -> None:
        """Admits an entry of a feed or sitemap that is a seed, wherever it lies."""

    def offer(self, job: Job, task: Task) -> None:
        """Admits a task that is known to be in scope."""
