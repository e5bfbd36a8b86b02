"""Turns a response into its records and the tasks that it leads to.

Links may be admitted over several commits, ahead of their page. After a crash the page is fetched again and they are
already seen. The page, its redirect and the end of its task are always staged together.
"""

import asyncio
from concurrent.futures import Executor
from hashlib import sha256
from typing import TYPE_CHECKING

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.directives import NOFOLLOW
from crawlstream.agents.parse.document import INLINE_BYTES, Document
from crawlstream.agents.parse.mime import is_xml
from crawlstream.agents.parse.sitemaps import MAX_SITEMAP_DEPTH, SitemapError, looks_like_sitemap, read_sitemap
from crawlstream.agents.policies.redirects import endless, next_hop, rescope
from crawlstream.agents.policies.revisit import GONE, compare, staleness
from crawlstream.agents.policies.scope import NOWHERE
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.stages.complete import Entry, Settle
from crawlstream.agents.stages.duplicates import Duplicates, Fingerprint, fingerprint_of
from crawlstream.agents.stages.emit import Draft, Outputs
from crawlstream.agents.stages.records import Findings, read_page
from crawlstream.agents.stages.traps import Traps
from crawlstream.agents.tables.counters import Accounts
from crawlstream.schemas.http import Response
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import SITEMAP, Task
from crawlstream.schemas.urls import MAX_URL_LENGTH
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins

_LINKS_PER_STEP = 100
_STEP_SECONDS = 0.005


def _last_moment(modified: float) -> float:
    """A date with no time of day stands for the whole day."""
    return modified if modified % 86400 else modified + 86400


def _read(job: Job, url: str, fetched: Response) -> tuple[Document, bytes, Fingerprint | None]:
    """In any thread."""
    document, digest = read_page(job, url, fetched)
    return document, digest, fingerprint_of(job, fetched, document, digest)


class Harvest:
    def __init__(
        self,
        partition: Partition,
        partitioner: Partitioner,
        parsers: Executor,
        admit: Admit,
        settle: Settle,
        accounts: Accounts,
        outputs: Outputs,
        traps: Traps,
        duplicates: Duplicates,
        plugins: "Plugins | None" = None,
        extractors: Executor | None = None,
    ) -> None:
        self._partition = partition
        self._partitioner = partitioner
        self._parsers = parsers
        self._extractors = extractors or parsers
        self._admit = admit
        self._settle = settle
        self._accounts = accounts
        self._outputs = outputs
        self._traps = traps
        self._duplicates = duplicates
        self._plugins = plugins if plugins and plugins.has_page_hooks else None

    async def page(self, entry: Entry, domain: str, fetched: Response, cookie: str | None, fetched_at: float) -> bool:
        """False if a plugin has kept it from being written."""
        job, task, status = entry.job, entry.task, fetched.status
        has_rules = job.extractor and job.extractor.wants(task.url)
        if has_rules or len(fetched.body) > INLINE_BYTES:
            threads = self._extractors if has_rules else self._parsers
            reading = asyncio.get_running_loop().run_in_executor(threads, _read, job, task.url, fetched)
            document, digest, mark = await reading
        else:
            document, digest, mark = _read(job, task.url, fetched)
        self._settle.refresh_depth(entry)
        before = task.last_visit
        task.last_visit, changed = compare(before, fetched, digest, watched=bool(job.options.revisit))
        original = self._duplicates.within(job, domain, task.url, mark) if mark else None
        if status in GONE or fetched.location:
            self._duplicates.gone(job, task.url)
        if 200 <= status < 300 and (original is None or job.options.follow_duplicates or not task.depth):
            await self._follow(job, domain, task, fetched, document, original is not None)
        if mark and original is None and self._duplicates.shared:
            original = await self._duplicates.across(job, domain, task.url, mark)
        findings, draft, loss = Findings(digest, changed, original), None, None
        if self._plugins and not task.links_only:
            draft = self._outputs.draft(job, task, fetched, document, fetched_at, findings)
            draft, loss = await self._through_plugins(self._plugins, task, draft)
        if self._partition.full():
            await self._partition.room()

        if loss:  # a page that is not written can be neither a revisit's baseline nor an original
            task.last_visit = before
            self._duplicates.gone(job, task.url)
            self._settle.unfetched(entry, *loss, status)
        else:
            if draft:
                self._outputs.stage(job, task, draft)
            elif not task.links_only:
                self._outputs.page(job, task, fetched, document, fetched_at, findings)
            self._settle.fetched(entry, status, changed)
        if fetched.location:
            self._redirect(job, task, fetched.location, cookie)
        elif not task.depth and task.scope == NOWHERE and not task.repeat:
            self._accounts.tally(job).left_scope += 1
        return loss is None

    async def sitemap(self, entry: Entry, fetched: Response, cookie: str | None) -> None:
        job, task, status, problem = entry.job, entry.task, fetched.status, None
        digest = sha256(fetched.body).digest()
        task.last_visit, changed = compare(task.last_visit, fetched, digest, watched=bool(job.options.revisit))
        if 200 <= status < 300:
            problem = await self._expand(job, task, fetched.body, task.depth)
            if fetched.cut:
                problem = problem or fetched.note or "it was cut at the size limit"
        elif not fetched.location and not (status == 304 and task.revisit):
            problem = f"it gave {status}"
        if problem:
            self._settle.unfetched(entry, "bad_sitemap", problem, status)
            return
        self._settle.fetched(entry, status, changed)
        if fetched.location:
            self._redirect(job, task, fetched.location, cookie)

    async def _through_plugins(
        self, plugins: "Plugins", task: Task, draft: Draft
    ) -> tuple[Draft, tuple[str, str | None] | None]:
        """With the reason and detail, if it is not to be written."""
        record = await plugins.process_page(draft.page)
        if not isinstance(record, dict):
            return draft, record
        if not self._outputs.fits(task, record):
            return draft, ("plugin_error", "the plugins made the page larger than its topic allows")
        return draft._replace(page=record), None

    async def _follow(
        self, job: Job, domain: str, task: Task, fetched: Response, document: Document, duplicate: bool
    ) -> None:
        source, rested = task, now()
        if job.options.traps and (trail := self._traps.learn(job, domain, task, document, duplicate)) != task.trail:
            source = replace(task, trail=trail)
        for start in range(0, len(document.follow), _LINKS_PER_STEP):
            rested = await self._rest(rested) if start else rested
            self._admit.links(job, source, document.follow[start : start + _LINKS_PER_STEP], task.depth + 1)
        if not task.depth or document.content_type != "text/html":
            await self._page_as_sitemap(job, task, fetched, document)

    def _redirect(self, job: Job, task: Task, location: str, cookie: str | None) -> None:
        hop = next_hop(job, task, location, cookie)
        if not rescope(job, hop, self._partitioner):
            return
        if cause := endless(hop):
            hop.url = hop.url[:MAX_URL_LENGTH]
            if not hop.links_only:
                self._outputs.unfetched(job, hop, "too_many_redirects", cause)
        else:
            self._admit.offer(job, hop)

    async def _page_as_sitemap(self, job: Job, task: Task, fetched: Response, document: Document) -> None:
        """A seed or a link may be a sitemap or a feed."""
        depth, kind = task.depth + 1, document.content_type
        if not NOFOLLOW.isdisjoint(document.robots) or (job.options.max_depth == task.depth):
            return
        if fetched.skipped:
            listing = not task.depth and (bool(kind and is_xml(kind)) or task.url.endswith((".xml", ".xml.gz")))
        else:
            listing = looks_like_sitemap(fetched.body, kind, allow_text=not task.depth)
        task.is_source |= listing and not (fetched.skipped or fetched.cut)
        if listing and (fetched.skipped or fetched.cut):
            # The job's limits are for pages. It is asked for again, under those for sitemaps.
            whole = task.child(task.url, depth, SITEMAP)
            whole.refetch = True
            self._admit.offer(job, whole)
        elif listing and (problem := await self._expand(job, task, fetched.body, depth)):
            document.errors.append(f"the sitemap was read only in part: {problem}")

    async def _expand(self, job: Job, task: Task, body: bytes, depth: int) -> str | None:
        """Admits a sitemap's entries, and returns what was wrong with it."""
        problem, rested = None, now()
        started, newer_than = rested, job.options.newer_than
        try:
            for listed in read_sitemap(body, task.url):
                if newer_than and listed.modified is not None and _last_moment(listed.modified) < started - newer_than:
                    pass
                elif not listed.is_sitemap:
                    self._admit.links(job, task, (listed.url,), depth, staleness(listed.modified, started))
                elif task.sitemap_depth >= MAX_SITEMAP_DEPTH:
                    problem = f"sitemap indexes are nested more than {MAX_SITEMAP_DEPTH} deep"
                elif task.scope != NOWHERE:
                    nested = task.child(listed.url, depth, SITEMAP)
                    nested.sitemap_depth, nested.staleness = task.sitemap_depth + 1, staleness(listed.modified, started)
                    self._admit.offer(job, nested)
                rested = await self._rest(rested)
        except SitemapError as error:
            return str(error)
        return problem

    async def _rest(self, rested: float) -> float:
        """Lets other hosts and the commit have their turn. Returns when it last did."""
        if now() - rested < _STEP_SECONDS:
            return rested
        await self._partition.rest()
        return now()
