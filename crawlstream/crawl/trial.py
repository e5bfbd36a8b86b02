"""`try`: one URL through the steps of a crawl, with no broker and nothing stored."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any, NamedTuple

import orjson

from crawlstream.agents.fetch.access.client import Request, Sender
from crawlstream.agents.fetch.browser.renderer import Renderer
from crawlstream.agents.fetch.fetcher import CookieJar
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.robots.cache import RulesCache
from crawlstream.agents.parse.robots.rules import Rules
from crawlstream.agents.policies.redirects import endless, next_hop, rescope
from crawlstream.agents.policies.scope import anchor_of, in_scope
from crawlstream.agents.stages.records import Findings, common_fields, page_fields, read_page, unfetched_fields
from crawlstream.agents.stages.render import Passage, Rendering, Surroundings
from crawlstream.agents.stages.subrequests import AsideRobots
from crawlstream.crawl.hints import hints
from crawlstream.schemas.domains import bundled_suffix_list
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.manifest import Manifest, Partitioner
from crawlstream.schemas.messages import PAGE, ROBOTS, Task
from crawlstream.schemas.record_size import dumps
from crawlstream.schemas.settings import Settings
from crawlstream.schemas.units import rfc3339
from crawlstream.schemas.urls import origin_of, seed_url, target_of
from crawlstream.schemas.version import FORMAT
from crawlstream.streams.clock import now
from crawlstream.worker.equipment import fetcher_for, plugins_for, vault_for

_LONG_WAIT = 1.5


class Outcome(NamedTuple):
    record: dict[str, Any]  # of a page, or with a `reason` of an unfetched URL
    follow: list[str]
    hints: tuple[str, ...] = ()


class _NoPageError(Exception):
    """Its arguments are the reason and the detail."""


class _Spacing(Passage):
    """One domain's delay."""

    def __init__(self, delay: float, say: Callable[[str], None]) -> None:
        self.delay, self.written = delay, 0.0
        self._say = say

    async def wait(self) -> None:
        if (left := self.written + self.delay - now()) > _LONG_WAIT:
            self._say(f"Waiting {left:.0f} s, by the site's delay.")
        await asyncio.sleep(max(0.0, left))
        self.written = now()


class Trial:
    def __init__(self, settings: Settings, spec: JobSpec, say: Callable[[str], None]) -> None:
        self._job = Job(spec)
        self._say = say
        self._partitioner = Partitioner(Manifest(FORMAT, 1, "", "", "", bundled_suffix_list()))
        self._plugins = plugins_for(settings)
        self._fetcher = fetcher_for(settings, self._plugins)
        self._sender = Sender(self._fetcher, vault_for(settings), self._partitioner)
        self._robots = AsideRobots(RulesCache())
        self._renderer = Renderer(1)
        self._rendering = Rendering(self._renderer, self._sender, self._robots)
        self._jars: dict[str, CookieJar] = {}
        self._spacings: dict[str, _Spacing] = {}

    async def outcomes(self, seed: str) -> AsyncGenerator[Outcome, None]:
        """One for each hop of its redirects. No request is tried again."""
        job, url = self._job, seed_url(seed)
        task = Task(job.id, url, seed=seed, scope=anchor_of(job, url, self._partitioner))
        if job.extractor:  # while robots.txt and the delay take their time
            job.extractor.warm()
        try:
            while True:
                common, hop = common_fields(f"{job.id.hex()}-0-{len(task.redirects) + 1}", job, task), None
                try:
                    fetched, cookie = await self._fetch(task)
                    if fetched.location:
                        hop = next_hop(job, task, fetched.location, cookie)
                    yield await self._read(task, fetched, common)
                except _NoPageError as loss:
                    yield Outcome(common | unfetched_fields(task, *loss.args), [])
                if hop is None:
                    return
                rescope(job, task := hop, self._partitioner)
        finally:
            await self._renderer.aclose()
            await self._fetcher.aclose()

    async def _fetch(self, task: Task) -> tuple[Response, str | None]:
        """With the cookie that was sent."""
        job, url = self._job, task.url
        if task.redirects and (cause := endless(task)):
            raise _NoPageError("too_many_redirects", cause)
        if self._plugins and (judgement := await self._plugins.check_url(job.name, task)).reason:
            raise _NoPageError(judgement.reason, judgement.detail)
        rules = await self._rules(task)
        task.attempts, cookie = 1, self._cookie_for(url)
        try:
            request = self._sender.prepare(job, url, PAGE, task.seed)
            fetched = await self._send(request)
        except FetchError as error:
            if (partial := error.partial) is None:
                raise _NoPageError(error.reason, error.detail) from None
            fetched = partial
        if self._rendering.wanted(job, url):
            around = Surroundings(rules, self._cookie_for, self._keep_cookies, lambda request: Passage())
            fetched = await self._rendering.render(job, request, task.seed, fetched, around)
        return fetched, cookie

    async def _rules(self, task: Task) -> Rules:
        job = self._job

        async def get(url: str) -> Response:
            return await self._send(self._sender.prepare(job, url, ROBOTS, task.seed))

        rules = await self._robots.rules(job, origin_of(task.url), self._sender.robots_tokens(job, task.url), get)
        if not isinstance(rules, Rules):
            raise _NoPageError(*rules)
        if refusal := rules.refusal(target_of(task.url)):
            raise _NoPageError("robots_disallowed", refusal)
        spacing = self._spacing(task.url)
        spacing.delay = max(spacing.delay, rules.crawl_delay or 0.0)
        return rules

    async def _send(self, request: Request) -> Response:
        fetched = await self._sender.send(request, self._spacing(request.url), self._cookie_for(request.url))
        fetched.release()
        self._keep_cookies(request.url, fetched)
        return fetched

    async def _read(self, task: Task, fetched: Response, common: dict[str, Any]) -> Outcome:
        job = self._job
        document, digest = await asyncio.to_thread(read_page, job, task.url, fetched)
        record = common | {"fetched_at": rfc3339(self._spacing(task.url).written or now())}
        record |= page_fields(job, fetched, document, Findings(digest))
        if self._plugins and self._plugins.has_page_hooks:
            if not isinstance(changed := await self._plugins.process_page(record), dict):
                raise _NoPageError(*changed)
            record = changed
        follow = await self._followed(task, fetched, document)
        return Outcome(orjson.loads(dumps(record)), follow, tuple(hints(job.options, task.url, fetched, document)))

    async def _followed(self, task: Task, fetched: Response, document: Document) -> list[str]:
        job, plugins = self._job, self._plugins
        if not 200 <= fetched.status < 300 or job.options.max_depth == 0:
            return []
        seen = {job.dedup.key(task.url): task.url}
        for url in document.follow:
            if in_scope(job, task.scope, url, self._partitioner):
                seen.setdefault(job.dedup.key(url), url)
        urls = list(seen.values())[1:]
        return [url for url in urls if not (plugins and (await plugins.check_url(job.name, task.child(url, 1))).reason)]

    def _spacing(self, url: str) -> _Spacing:
        domain = self._sender.domain_of(url)
        return self._spacings.setdefault(domain, _Spacing(self._job.terms(domain).delay, self._say))

    def _jar(self, url: str) -> CookieJar:
        domain = self._sender.domain_of(url)
        return self._jars.setdefault(domain, CookieJar(domain))

    def _cookie_for(self, url: str) -> str | None:
        return self._jar(url).header(url, now())

    def _keep_cookies(self, url: str, fetched: Response) -> None:
        self._jar(url).update(url, fetched.set_cookies, now())
