"""The changes stage: compares a page of a job with --track with the document that is held for its URL.

A change, its document and its row are in the page's own transaction.
"""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.content.chunks import split_into_chunks
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.obstacles.phrases import is_login_url
from crawlstream.agents.policies.changes.deletion import deletion_reason, promises_return
from crawlstream.agents.policies.changes.edition import Edition, is_update, own_cause
from crawlstream.agents.policies.changes.records import CONTENT_FIELDS, ChangeRecords, for_new_edition
from crawlstream.agents.policies.revisit import Visit, with_history
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.stages.emit import Emitter, PageRecords
from crawlstream.agents.tables.documents import EDITION, LINKS, DocumentTable, PageLinks, Tracked
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import LastVisit, Task
from crawlstream.streams.clock import now

_WHOLE_PAGE_STATUSES = (200, 203)
_MOVED = 301  # what a refresh at once counts as
_TROUBLED_VISITS = 3


class FetchedPage(NamedTuple):
    """A page as the parse stage is about to write it."""

    task: Task
    response: Response
    document: Document
    records: PageRecords
    links: PageLinks  # those that were followed
    visit: Visit  # by its bytes
    is_sitemap: bool  # or a feed


@dataclass
class Review:
    """What a page means for its document, and all that is to be written for that."""

    visit: Visit  # by its document
    deletion: str | None = None  # the reason
    tracked: Tracked | None = None  # its new row
    records: ChangeRecords | None = None
    packed_edition: bytes | None = None
    packed_links: bytes | None = None


class ChangeStage:
    """The parse stage calls it for each page that `Documents.tracks`, after the plugins."""

    def __init__(self, threads: Executor, table: DocumentTable, documents: Documents, emitter: Emitter) -> None:
        self._threads = threads
        self._table = table
        self._documents = documents
        self._emitter = emitter

    async def track(self, job: Job, page: FetchedPage) -> Visit:
        """Stages the change, if there is one, as its last act. The caller must stage the page before it next waits."""
        while True:
            tracked = self._documents.find(job, page.task.url)
            review = await self._review(job, page, tracked)
            if self._documents.find(job, page.task.url) == tracked:  # otherwise the URL was also fetched meanwhile
                self._apply(job, page, review)
                return review.visit

    def _apply(self, job: Job, page: FetchedPage, review: Review) -> None:
        if review.deletion:
            self._documents.delete(job, page.task, review.deletion)
        elif review.tracked and not job.deleted:
            if review.records:
                self._emitter.change(job, review.tracked.task.url, review.records, page.records.fetched_at)
            self._table.put(job, review.tracked, review.packed_edition, review.packed_links)

    async def _review(self, job: Job, page: FetchedPage, tracked: Tracked | None) -> Review:
        response = page.response
        document = page.document
        last, changed = page.visit
        status = _MOVED if document.moved_to and response.status == 200 else response.status
        leads_away = _leads_away(job, page.task.url, response.location or document.moved_to)
        reason = deletion_reason(status, document.obstacle, document.robots, leads_away=leads_away)
        if reason and not document.is_outage:
            # Without validators, since a 304 could not bring the document back.
            last = last and replace(last, etag=None, modified=None)
            return Review(Visit(last, True if tracked else changed), reason)

        content = None if _is_newly_troubled(response, tracked) else _content_of(job, page)
        if content and last and (tracked or content["fields"] or not job.options.track_only):
            return await self._compare(job, page, replace(last, basis=job.basis), tracked, content)
        if tracked:
            return _keep(job, page, tracked)
        if document.obstacle or document.failed or document.is_outage:
            return Review(Visit(page.task.last_visit, None))
        return Review(with_history(last and replace(last, basis=job.basis), changed, now()))

    async def _compare(
        self, job: Job, page: FetchedPage, last: LastVisit, tracked: Tracked | None, content: dict[str, Any]
    ) -> Review:
        """For a page that has a document's content."""
        chunk_size = job.options.chunk_size if page.document.chunks is not None else None
        edition = Edition.of(content, page.document.context, chunk_size)
        digest = edition.digest()
        task = replace(page.task, url=tracked.task.url) if tracked else page.task
        review = Review(page.visit)
        if tracked is None or tracked.digest != digest:
            reason = None
            if tracked:
                reason = own_cause(tracked.visit.basis, job.basis, same_body=tracked.visit.digest == last.digest)
            update = _Update(
                self._documents.common_fields(job, task, page.records.fetched_at),
                content,
                edition,
                self._table.packed_edition(job, tracked) if tracked else None,
                reason,
                self._documents.room(job, task.url),
                only_fields=bool(job.options.track_only),
                has_stale_chunks=task.url != page.task.url or content["markdown"] != (page.document.markdown or None),
            )
            built = await asyncio.get_running_loop().run_in_executor(self._threads, update.build)
            review.records, review.packed_edition = built

        changed = page.visit.changed
        if tracked:
            last = replace(last, history=tracked.visit.history)
            changed = review.records is not None
        if review.records and review.records.reason:  # it says nothing of the site, but the visit has not failed
            review.visit = Visit(with_history(last, False, now()).last, None)
        else:
            review.visit = with_history(last, changed, now())

        links = page.links if last.etag or last.modified else PageLinks()
        links_digest = links.digest()
        if tracked is None or tracked.links_digest != links_digest:
            review.packed_links = LINKS.pack(links) if links.urls else b""
        row = tracked or Tracked(task, last, "", b"", dedup_key=job.dedup.key(task.url))
        row = replace(row, digest=digest, links_digest=links_digest, was_troubled=bool(page.response.note))
        if review.records:
            row = replace(row, changed_at=page.records.fetched_at)
        review.tracked = _visited(job, task, review.visit, row)
        return review


class _Update(NamedTuple):
    """The slow part of a review, for a thread."""

    common: Mapping[str, Any]
    content: dict[str, Any]
    edition: Edition
    packed_held: bytes | None
    reason: str | None
    room: int
    only_fields: bool
    has_stale_chunks: bool  # they were made for another spelling of the URL, or before a plugin changed the Markdown

    def build(self) -> tuple[ChangeRecords | None, bytes | None]:
        """The records and the packed edition, or None for both if nothing has changed."""
        edition = self.edition
        held = EDITION.unpack(self.packed_held) if self.packed_held else None
        if held and not is_update(held, edition, only_fields=self.only_fields):
            return None, None
        content = self.content
        if self.has_stale_chunks and edition.chunk_size:
            chunks = split_into_chunks(edition.markdown or "", self.common["url"], edition.chunk_size)
            content = content | {"chunks": chunks}
        records = for_new_edition(self.common, content, held, edition, self.reason, self.room)
        return records, EDITION.pack(replace(edition, chunk_ids=records.chunk_ids))


def _content_of(job: Job, page: FetchedPage) -> dict[str, Any] | None:
    """A document's fields, as the plugins left them. None if the page shows no document, or only part of one."""
    document = page.document
    response = page.response
    if response.status not in _WHOLE_PAGE_STATUSES or not response.body:
        return None
    if response.cut and len(response.body) < job.options.max_body:  # by a failure, and so not at the same place again
        return None
    if document.obstacle or document.is_outage or document.failed or document.moved_to or page.is_sitemap:
        return None
    record = page.records.page
    keeps_markdown = "markdown" in job.options.keep
    content = {name: record.get(name) for name in CONTENT_FIELDS}
    if not keeps_markdown:
        content["markdown"] = document.markdown or None
    if not job.options.track_only and not content["markdown"] and not content["fields"]:
        return None
    truncated = ["body"] if response.cut else []
    truncated += [name for name in document.truncated if name in CONTENT_FIELDS or name == "chunks"]
    return content | {"truncated": truncated or None, "chunks": document.chunks or []}


def _is_newly_troubled(response: Response, tracked: Tracked | None) -> bool:
    """A rendered page may lack its data because one of its requests failed. Trouble that lasts is the page's own."""
    if tracked is None or tracked.was_troubled or not response.note or tracked.visit.history is None:
        return False
    return tracked.visit.history.failures < _TROUBLED_VISITS


def _leads_away(job: Job, url: str, location: str | None) -> bool:
    """Whether a redirect goes to another page, and not to a login or round by a cookie."""
    if location is None or job.dedup.key(location) == job.dedup.key(url):
        return False
    return not promises_return(url, location) and (is_login_url(url) or not is_login_url(location))


def _keep(job: Job, page: FetchedPage, tracked: Tracked) -> Review:
    """For a 304, and for an answer that says nothing of the document."""
    asked_with = page.task.last_visit
    changed = False if page.response.status == 304 and asked_with else None
    last = replace(tracked.visit, interval=asked_with.interval if asked_with else 0.0)
    visit = with_history(last, changed, now())
    return Review(visit, tracked=_visited(job, page.task, visit, tracked))


def _visited(job: Job, task: Task, visit: Visit, tracked: Tracked) -> Tracked:
    """The row after a visit. It keeps what a later crawl needs to ask for the URL as this one did."""
    assert visit.last is not None
    kept = Task(
        job.id,
        tracked.task.url,
        depth=task.depth,
        parent=task.parent,
        seed=task.seed,
        meta=task.meta,
        scope=task.scope,
        priority=task.priority,
        link_context=task.link_context,
        carried=task.carried,
    )
    return replace(tracked, task=kept, visit=visit.last, scope_option=job.options.scope)
