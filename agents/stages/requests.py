"""Makes tasks of the requests that a page's rules ask for beyond plain links: POSTs, and links that carry values."""

from collections.abc import Mapping
from typing import Any

import orjson
from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document, RuleRequest
from crawlstream.agents.policies.carry import MAX_CARRIED_BYTES, with_carried
from crawlstream.agents.policies.scope import in_scope
from crawlstream.agents.policies.traps import posts
from crawlstream.agents.stages.links import LinkSink
from crawlstream.agents.tables.seen import SeenTable, seen_key
from crawlstream.agents.tables.traps import TrapTable
from crawlstream.agents.telemetry.traces import Traces
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import Carried, Refusal, Task
from crawlstream.schemas.patterns import PatternTimeoutError
from crawlstream.schemas.posts import post_request
from crawlstream.schemas.urls import MAX_URL_LENGTH, origin_of
from crawlstream.streams.names import SEEN
from crawlstream.streams.partition import Partition, TimeSlice

_QUOTED_CHARS = 200


class RuleRequests:
    """The parse stage calls it for each page. It does nothing for a job whose rules neither post nor carry."""

    def __init__(
        self, partition: Partition, partitioner: Partitioner, seen: SeenTable, links: LinkSink, traces: Traces
    ) -> None:
        self._partition = partition
        self._partitioner = partitioner
        self._seen = seen
        self._links = links
        self._traces = traces

    def carried_to(self, job: Job, task: Task) -> Carried | None:
        """What links have carried to the task's page so far, also since it was queued."""
        if not job.carries:
            return None
        key = seen_key(job, task)
        carried = self._seen.carried(key)
        if carried is None and task.carried:  # it is from an earlier crawl's document
            carried = task.carried
            self._seen.put_carried(key, carried)
        return carried

    def fetch_again_if_outdated(self, job: Job, task: Task, used: Carried | None) -> None:
        """For a page that has just been written. A link may have brought it values while its record was built."""
        carried = self.carried_to(job, task)
        if carried and (used is None or carried.values != used.values):
            self._links.offer(job, replace(task, refetch=True, repeat=True, attempts=0, redirects=()))

    def is_repeat(self, job: Job, domain: str, task: Task, document: Document) -> bool:
        """Whether the page of a POST shows what that of another POST to its URL did. It may be behind a redirect."""
        is_result = task.custom_request or (task.last_checksum and task.redirects)
        if not (is_result and document.content_digest) or job.deleted:
            return False
        key = task.redirects[0] if task.redirects else seen_key(job, task)
        stats = TrapTable(self._partition.tables[SEEN], job.id, job.dedup, domain)
        visit = int(task.seeded_at * 1000) if job.options.revisit else 0
        return posts.was_shown_before(stats, task.url, document.content_digest, key, visit)

    async def offer(
        self, job: Job, source: Task, document: Document, actions: Mapping[str, str], *, is_repeat: bool
    ) -> None:
        """Call it before the page's plain links are offered. What is left out is noted in the document's `errors`."""
        max_depth = job.options.max_depth
        if not document.requests or job.deleted or (max_depth is not None and source.depth >= max_depth):
            return
        carried = self.carried_to(job, source)
        fields = with_carried(document.fields, carried)[0] if carried else document.fields or {}
        repeats, checksum = _count_repeats(source, document, is_repeat=is_repeat)
        notes: dict[str, str] = {}  # the first of each kind
        time_slice = TimeSlice(self._partition)
        for request in document.requests:
            await time_slice.yield_if_over()
            obstacle = self._obstacle(job, source, request)
            if obstacle:
                if request.body is not None:  # a GET is among the page's links, and is treated as they are
                    notes.setdefault(obstacle, f"the POST to {request.url[:_QUOTED_CHARS]} was left out: {obstacle}")
                continue
            task = source.child(request.url, source.depth + 1)
            if request.body is not None and len(request.url) <= MAX_URL_LENGTH:
                post = post_request(request.url, request.body, source.url)
                task = replace(task, custom_request=post, identity=request.identity)
                task = replace(task, repeats=repeats, last_checksum=checksum)
            elif request.url in actions:
                task = replace(task, refusal=Refusal("action_link", actions[request.url]))
            task = replace(task, carried=_carried_by(request, source, fields, notes))
            [task] = self._traces.links(job, [task], source)
            self._links.offer(job, task)
        document.errors += notes.values()

    def _obstacle(self, job: Job, source: Task, request: RuleRequest) -> str | None:
        url = request.url
        if not in_scope(job.options, source.scope, url, self._partitioner, any_www=job.infers_scope):
            return "it is out of scope"
        try:
            if rule := job.url_filter.rule_against(url):
                return rule[1]
        except PatternTimeoutError as error:
            return str(error)
        if request.body is None or request.is_own_url:
            return None
        # Even in a wide scope, a page does not get to choose who else receives what the rule fills in.
        domain_of = self._partitioner.domain_of
        if domain_of(origin_of(url)) != domain_of(origin_of(source.url)):
            return "it is on another site, and the rule's url does not name it"
        if url.startswith("http:") and source.url.startswith("https:"):
            return "it is not https as the page is, and the rule's url does not name it"
        return None


def _count_repeats(source: Task, document: Document, *, is_repeat: bool) -> tuple[int, int]:
    if is_repeat:
        return posts.MAX_REPEATS, 0
    if all(request.body is None for request in document.requests):
        return 0, 0
    is_html = bool(document.content_digest)
    return posts.count_repeats(source, document.body, document.items_digest, document.follow, is_html=is_html)


def _carried_by(request: RuleRequest, source: Task, fields: dict[str, Any], notes: dict[str, str]) -> Carried | None:
    values = {name: fields.get(name) for name in request.carry_names} | request.carry
    if not values:
        return None
    while len(orjson.dumps(values)) > MAX_CARRIED_BYTES:  # the largest goes, since half a value would be a wrong one
        name = max(values, key=lambda each: len(orjson.dumps(values[each])))
        del values[name]
        notes.setdefault("carry", f"{name} was not carried: a link can carry {MAX_CARRIED_BYTES // 1024} KiB")
    return Carried(orjson.dumps(values), source.url, source.seeded_at)
