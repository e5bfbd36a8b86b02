"""The parse stage: turns a page's response into its records and the tasks that it leads to.

A page's links may be admitted over several commits, ahead of the page. After a crash the page is fetched again, and
they are already seen. The page's records, its redirect and the end of its task are always staged together.
"""

import asyncio
from concurrent.futures import Executor
from dataclasses import replace as replace_fields
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.mime import is_xml
from crawlstream.agents.parse.request import ReadRequest
from crawlstream.agents.parse.source import INLINE_BYTES
from crawlstream.agents.parse.usage.statements import usage_field
from crawlstream.agents.policies.actions import marked_actions
from crawlstream.agents.policies.bounces import with_cookies_of_redirect
from crawlstream.agents.policies.carry import with_carried
from crawlstream.agents.policies.changes.deletion import speaks_for_page
from crawlstream.agents.policies.redirects import PERMANENT_REDIRECTS, next_hop
from crawlstream.agents.policies.revisit import GONE_STATUSES, compare_visits, with_history
from crawlstream.agents.stages.changes import ChangeStage, FetchedPage
from crawlstream.agents.stages.complete import Completions
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.stages.duplicates import Duplicates, Fingerprint, fingerprint_of
from crawlstream.agents.stages.emit import Comparison, Emitter, PageRecords
from crawlstream.agents.stages.link_counts import LinkCounter
from crawlstream.agents.stages.links import LinkSink
from crawlstream.agents.stages.requests import RuleRequests
from crawlstream.agents.stages.scopes import Scopes
from crawlstream.agents.stages.sitemaps import SitemapStage
from crawlstream.agents.stages.traps import Traps
from crawlstream.agents.stages.usage import UsageStage, reservation
from crawlstream.agents.tables.documents import PageLinks
from crawlstream.agents.tables.frontier import Entry
from crawlstream.agents.tables.hosts import FetchSlot
from crawlstream.agents.tables.seen import QUEUED, SeenTable
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Refusal, Task
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition, TimeSlice

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins

_LINKS_PER_STEP = 100
_NO_LINKS = PageLinks()


class ParsedPage(NamedTuple):
    """All that is read from a response by itself."""

    document: Document
    digest: bytes  # the body's SHA-256
    fingerprint: Fingerprint | None  # None if it takes no part in the search for duplicates
    actions: dict[str, str]  # by URL, why the markup makes a link look like an action


class ParserThreads(NamedTuple):
    """A worker's threads for pages that are too slow for the event loop."""

    large_pages: Executor
    slow_work: Executor  # for rules and Markdown, so that one job's slow rule holds up no job without any


def parse_page(job: Job, request: ReadRequest, response: Response) -> ParsedPage:
    """For any thread. `ParseStage._parse` decides whether the event loop may be that thread."""
    document = job.reader.read(request)
    digest = sha256(response.body).digest()
    actions = marked_actions(document.anchors) if document.anchors else {}
    fingerprint = fingerprint_of(job, response, document, digest)
    if document.text is not None and "text" not in job.options.keep:  # it was read only to find near duplicates
        document.text = None
        document.truncated = [name for name in document.truncated if name != "text"]
    return ParsedPage(document, digest, fingerprint, actions)


class ParseStage:
    """Parses a page, compares it with others and with its last visit, offers its links, and completes its task."""

    def __init__(
        self,
        partition: Partition,
        threads: ParserThreads,
        plugins: "Plugins | None",
        seen: SeenTable,
        usage: UsageStage,
        traps: Traps,
        duplicates: Duplicates,
        requests: RuleRequests,
        sitemaps: SitemapStage,
        scopes: Scopes,
        link_counter: LinkCounter,
        documents: Documents,
        changes: ChangeStage,
        links: LinkSink,
        emitter: Emitter,
        completions: Completions,
        traces: Traces,
    ) -> None:
        self._partition = partition
        self._threads = threads
        self._plugins = plugins
        self._seen = seen
        self._usage = usage
        self._traps = traps
        self._duplicates = duplicates
        self._requests = requests
        self._sitemaps = sitemaps
        self._scopes = scopes
        self._link_counter = link_counter
        self._documents = documents
        self._changes = changes
        self._links = links
        self._emitter = emitter
        self._completions = completions
        self._traces = traces

    async def handle_page(self, slot: FetchSlot, entry: Entry, response: Response, cookie: str | None) -> None:
        try:
            await self._handle_page(slot, entry, response, cookie)
        except Exception:
            self._duplicates.forget(entry.job, entry.task.url, entry.seen_key)  # with no page, it is no original
            raise

    async def _handle_page(self, slot: FetchSlot, entry: Entry, response: Response, cookie: str | None) -> None:
        job = entry.job
        domain = slot.state.domain.name
        status = response.status
        document, digest, fingerprint, actions = await self._parse(job, entry.task, response)
        task = self._with_nearest_depth(entry)
        is_watched = bool(job.options.revisit) or job.options.tracks
        # A 304 gives no fields, and neither the values to carry nor the token for a POST.
        needs_body = job.carries or task.custom_request or document.requests
        visit = compare_visits(task.last_visit, response, digest, keep_validators=is_watched and not needs_body)
        statements = self._usage.after_response(slot.state, task.url, response, document)
        reserved = reservation(job, statements) if statements and not task.links_only else None
        if reserved:  # or its values would be written with the pages that it links to
            document.requests = [replace_fields(each, carry={}, carry_names=()) for each in document.requests]

        key = entry.seen_key
        is_repeat = self._requests.is_repeat(job, domain, task, document)
        original = task.url if is_repeat and fingerprint else None
        if fingerprint and not is_repeat:
            original = self._duplicates.find_in_domain(job, domain, task.url, fingerprint, key)
        if status in GONE_STATUSES or response.location:
            self._duplicates.forget(job, task.url, key)
        refresh = self._scopes.refresh_of_seed(job, task, response, document, cookie)
        is_final_seed = not task.depth and not response.location and not refresh
        if is_final_seed:
            links = self._documents.links_behind(job, task).urls if status == 304 else document.follow
            task = self._scopes.settle(job, task, [*links, *document.nofollow])
            self._sitemaps.queue_sitemaps_from_robots(slot.state, task)
        for wrongly_cut in self._traps.learn_shape(job, domain, task, response, document, original):
            self._links.offer(job, wrongly_cut)
        followed = _NO_LINKS
        is_sitemap = False
        follows_duplicate = job.options.follow_duplicates or not task.depth or task.custom_request
        if 200 <= status < 300 and (original is None or follows_duplicate):
            followed = PageLinks(self._scopes.links_beside(job, task, document, refresh), actions)
            if not refresh:
                self._link_counter.count(job, task, document)
            source = self._with_trap_context(job, domain, task, document, original)
            await self._requests.offer(job, source, document, actions, is_repeat=is_repeat)
            await self._follow_links(job, source, followed)
            is_sitemap, document = await self._read_as_sitemap(job, task, response, document)
            if is_sitemap:
                task = replace(task, is_feed_or_sitemap=True)
        elif status == 304:  # an earlier crawl may have been the last to see its links
            await self._follow_links(job, task, self._documents.links_behind(job, task))
        if is_final_seed and not task.is_feed_or_sitemap and not is_xml(document.content_type or ""):
            self._sitemaps.guess_sitemap(slot.state, task)
        if fingerprint and original is None and self._duplicates.shared:
            original = await self._duplicates.find_across_domains(job, domain, task.url, fingerprint, key)

        carried = self._requests.carried_to(job, task)
        if carried and 200 <= status < 300:
            task = replace(task, carried=carried)
            document.fields, document.carried = with_carried(document.fields, carried)
        records: PageRecords | Refusal | None = None
        if reserved:
            records = reserved
        elif not task.links_only:
            comparison = Comparison(digest, visit.changed, original)
            records = self._emitter.build_page(job, task, response, document, slot.sent_at or now(), comparison)
            records.page["usage"] = usage_field(statements)
            if self._plugins:
                records = await self._run_plugins(self._plugins, task, records)
        if self._partition.is_full():
            await self._partition.wait_for_room()
        if isinstance(records, PageRecords) and self._documents.tracks(job, task):
            page = FetchedPage(task, response, document, records, followed, visit, is_sitemap)
            visit = await self._changes.track(job, page)
            records.page["changed"] = visit.changed
        elif is_watched:
            visit = with_history(visit.last, visit.changed, now())

        # Nothing waits from here on, so it is all in one transaction, with the change that was just staged.
        task = self._traces.stage_ended("parse", job, task)
        if job.options.skip_noindex and document.says_noindex and isinstance(records, PageRecords):
            records = Refusal("noindex", f"it gave {status}, and says noindex")
            task = replace(task, last_visit=None)  # a 304 could not bring the page back
        hop = next_hop(task, status, response.location, cookie, job.dedup) if response.location else None
        if reserved and speaks_for_page(status, document.obstacle) and not document.is_outage:
            self._documents.delete(job, task, reserved.reason)
        if isinstance(records, Refusal):  # a page that is not written can be neither an original nor a last visit
            self._duplicates.forget(job, task.url, key)
            self._completions.end_as_dropped(slot, entry.with_task(task), records, status)
        else:
            entry = entry.with_task(replace(task, last_visit=visit.last))
            self._completions.end_with_page(slot, entry, records, response, visit.changed)
            if job.carries and records and 200 <= status < 300:
                self._requests.fetch_again_if_outdated(job, task, carried)
        if hop:
            hop = replace(hop, carried=self._requests.carried_to(job, task))
            hop = with_cookies_of_redirect(hop, response, cookie)
            self._links.offer_redirect(job, hop, permanent=status in PERMANENT_REDIRECTS)
        elif refresh:
            self._links.offer_redirect(job, refresh, permanent=True)

    async def _parse(self, job: Job, task: Task, response: Response) -> ParsedPage:
        url = task.url
        request = job.reader.request(url, response.status, response.headers, response.body, cut=response.cut)
        request.identity = task.identity
        if task.custom_request:
            request.request_body = task.custom_request.body
        if job.reader.has_slow_work(url):
            threads = self._threads.slow_work
        elif len(response.body) > INLINE_BYTES or request.is_costly:
            threads = self._threads.large_pages
        else:
            return parse_page(job, request, response)
        return await asyncio.get_running_loop().run_in_executor(threads, parse_page, job, request, response)

    def _with_nearest_depth(self, entry: Entry) -> Task:
        """The URL may have been found nearer a seed since it left its queue. Depth 0 stays with the seed itself."""
        task = entry.task
        seen = self._seen.get(entry.seen_key) if task.depth > 1 else None
        if seen and seen.state == QUEUED and seen.depth < task.depth:
            return replace(task, depth=max(1, seen.depth), parent=seen.parent or task.parent)
        return task

    def _with_trap_context(self, job: Job, domain: str, task: Task, document: Document, original: str | None) -> Task:
        """Shows the page to the trap rules. The task that it returns has what its links are to carry."""
        if not job.options.traps:
            return task
        context = self._traps.learn(job, domain, task, document, original is not None)
        return task if context == task.link_context else replace(task, link_context=context)

    async def _follow_links(self, job: Job, task: Task, links: PageLinks) -> None:
        time_slice = TimeSlice(self._partition)
        for start in range(0, len(links.urls), _LINKS_PER_STEP):
            if start:
                await time_slice.yield_if_over()
            urls = links.urls[start : start + _LINKS_PER_STEP]
            self._links.offer_links(job, task, urls, task.depth + 1, actions=links.actions)

    async def _read_as_sitemap(
        self, job: Job, task: Task, response: Response, document: Document
    ) -> tuple[bool, Document]:
        is_sitemap, problem = await self._sitemaps.read_page_as_sitemap(job, task, response, document)
        if problem:
            errors = [*document.errors, f"the sitemap was read only in part: {problem}"]
            document = replace_fields(document, errors=errors)
        return is_sitemap, document

    async def _run_plugins(self, plugins: "Plugins", task: Task, records: PageRecords) -> PageRecords | Refusal:
        page = await plugins.process_page(records.page)
        if not isinstance(page, dict):
            return Refusal(page.reason, page.detail)
        if not self._emitter.fits(task, page):
            return Refusal("plugin_error", "the plugins made the page larger than its topic allows")
        return records._replace(page=page)
