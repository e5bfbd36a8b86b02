"""The record stage: builds a page's records, shows them to the plugins and the change feed, and completes its task."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from crawlstream.agents.policies.carry import with_carried
from crawlstream.agents.policies.changes.deletion import speaks_for_page
from crawlstream.agents.policies.revisit import Visit, compare_visits, with_history
from crawlstream.agents.stages.changes import ChangeStage, FetchedPage
from crawlstream.agents.stages.complete import Completions
from crawlstream.agents.stages.documents import Documents
from crawlstream.agents.stages.duplicates import Duplicates
from crawlstream.agents.stages.emit import Comparison, Emitter, PageRecords
from crawlstream.agents.stages.page import AllowedUse, Followed, ReadPage
from crawlstream.agents.stages.requests import RuleRequests
from crawlstream.agents.tables.frontier import Entry
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.messages import Refusal, Task
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

if TYPE_CHECKING:
    from crawlstream.agents.plugins.plugins import Plugins

# A page's records, why it gets none, or None if it was fetched only for its links.
Outcome = PageRecords | Refusal | None


class RecordStage:
    """A page's records, its change and the end of its task are always staged together."""

    def __init__(
        self,
        partition: Partition,
        plugins: "Plugins | None",
        duplicates: Duplicates,
        requests: RuleRequests,
        documents: Documents,
        changes: ChangeStage,
        emitter: Emitter,
        completions: Completions,
        traces: Traces,
    ) -> None:
        self._partition = partition
        self._plugins = plugins
        self._duplicates = duplicates
        self._requests = requests
        self._documents = documents
        self._changes = changes
        self._emitter = emitter
        self._completions = completions
        self._traces = traces

    async def record(self, entry: Entry, page: ReadPage, followed: Followed, use: AllowedUse) -> Task:
        """Returns the task as it ended. What the caller stages before it next waits is in the same transaction."""
        job = page.job
        document = page.document
        task = followed.task
        is_watched = bool(job.options.revisit) or job.options.tracks
        # A 304 gives no fields, and neither the values to carry nor the token for a POST.
        needs_body = job.carries or task.custom_request or document.requests
        visit = compare_visits(
            task.last_visit, page.response, page.digest, keep_validators=is_watched and not needs_body
        )
        carried = self._requests.carried_to(job, task)
        if carried and page.is_success:
            task = replace(task, carried=carried)
            document.fields, document.carried = with_carried(document.fields, carried)

        outcome: Outcome = use.refusal
        if outcome is None and not task.links_only:
            outcome = self._build(task, page, visit, use)
            if self._plugins:
                outcome = await self._run_plugins(self._plugins, task, outcome)
        if self._partition.is_full():
            await self._partition.wait_for_room()
        if isinstance(outcome, PageRecords) and self._documents.tracks(job, task):
            fetched = FetchedPage(task, page.response, document, outcome, followed.links, visit, followed.is_sitemap)
            visit = await self._changes.track(job, fetched)
            outcome.page["changed"] = visit.changed
        elif is_watched:
            visit = with_history(visit.last, visit.changed, now())

        # Nothing waits from here on, so it is all in one transaction, with the change that was just staged.
        task = self._traces.stage_ended("parse", job, task)
        if use.refusal and speaks_for_page(page.response.status, document.obstacle) and not document.is_outage:
            self._documents.delete(job, task, use.refusal.reason)
        if self._complete(entry.with_task(task), page, outcome, visit) and job.carries and page.is_success:
            self._requests.fetch_again_if_outdated(job, task, carried)
        return task

    def _build(self, task: Task, page: ReadPage, visit: Visit, use: AllowedUse) -> PageRecords:
        comparison = Comparison(page.digest, visit.changed, page.original)
        fetched_at = page.slot.sent_at or now()
        records = self._emitter.build_page(page.job, task, page.response, page.document, fetched_at, comparison)
        records.page["usage"] = use.usage
        return records

    async def _run_plugins(self, plugins: "Plugins", task: Task, records: PageRecords) -> PageRecords | Refusal:
        page = await plugins.process_page(records.page)
        if not isinstance(page, dict):
            return Refusal(page.reason, page.detail)
        if not self._emitter.fits(task, page):
            return Refusal("plugin_error", "the plugins made the page larger than its topic allows")
        return records._replace(page=page)

    def _complete(self, entry: Entry, page: ReadPage, outcome: Outcome, visit: Visit) -> bool:
        """Returns whether the page was written."""
        status = page.response.status
        if page.job.options.skip_noindex and page.document.says_noindex and isinstance(outcome, PageRecords):
            outcome = Refusal("noindex", f"it gave {status}, and says noindex")
            entry = entry.with_task(replace(entry.task, last_visit=None))  # a 304 could not bring the page back
        if isinstance(outcome, Refusal):  # a page that is not written can be neither an original nor a last visit
            self._duplicates.forget(page.job, entry.task.url, entry.seen_key)
            self._completions.end_as_dropped(page.slot, entry, outcome, status)
            return False
        entry = entry.with_task(replace(entry.task, last_visit=visit.last))
        self._completions.end_with_page(page.slot, entry, outcome, page.response, visit.changed)
        return outcome is not None
