"""Renders a page. What its scripts ask for is fetched as the job's own requests are, only without the delay."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from crawlstream.agents.fetch.access.client import Request, Sender, merge_cookies
from crawlstream.agents.fetch.access.redact import scrub
from crawlstream.agents.fetch.browser.renderer import Renderer, RenderOptions
from crawlstream.agents.fetch.gate import AddressedGate, PostponedError
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.robots.rules import Rules
from crawlstream.agents.stages.subrequests import AsideRobots
from crawlstream.schemas import http
from crawlstream.schemas.access import RENDERING
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.messages import RESOURCE, ROBOTS
from crawlstream.schemas.urls import origin_of, target_of

log = logging.getLogger(__name__)

# A page cannot choose these.
_OURS = frozenset(
    ("host", "connection", "content-length", "transfer-encoding", "user-agent", "accept-encoding", "cookie")
)


class Passage(AddressedGate):
    """The gate of one request that is not delayed."""

    __slots__ = ()

    async def wait(self) -> None:
        pass

    def answered(self) -> None:
        pass

    def ended(self, fetched: Response | None, error: str | None) -> None:
        pass


@dataclass(frozen=True)
class Surroundings:
    """What the owner of the page lends to its rendering."""

    rules: Rules | None  # of the page's own origin
    cookie_for: Callable[[str], str | None]
    heard: Callable[[str, Response], None]  # is shown each response, for its cookies
    passage: Callable[[Request], Passage]  # it may refuse by FetchError


class Rendering:
    def __init__(self, renderer: Renderer, sender: Sender, robots: AsideRobots) -> None:
        self._renderer = renderer
        self._sender = sender
        self._robots = robots

    def wanted(self, job: Job, url: str) -> bool:
        style = self._sender.style(job, url)
        return style is not None and style.render in RENDERING

    async def render(self, job: Job, request: Request, seed: str, fetched: Response, around: Surroundings) -> Response:
        url, options = request.url, job.options
        if (style := self._sender.style(job, url)) is None:
            return fetched
        cookies = merge_cookies(around.cookie_for(url), request.plain_cookies)
        agent = request.options.user_agent or options.user_agent
        terms = RenderOptions(
            style.render, style.render_wait, options.render_timeout, options.max_body, agent, job.id, cookies
        )
        served, note = fetched.body, fetched.note
        fetched = await self._renderer.render(url, fetched, terms, partial(self._load_safely, job, url, seed, around))
        fetched.volatile = fetched.body is not served or fetched.note != note
        if request.secrets:  # a script may have decoded one
            scrub(fetched, tuple(request.secrets))
        return fetched

    async def _load_safely(self, job: Job, page: str, seed: str, around: Surroundings, asked: http.Request) -> Response:
        try:
            return await self._load(job, page, seed, around, asked)
        except (FetchError, PostponedError):
            raise
        except Exception as error:  # one server must not be able to stop a worker, and every one after it
            log.exception("Fetching a resource of %s failed in a way that is not foreseen", page)
            raise FetchError("bad_response", f"it could not be read: {type(error).__name__}", False) from None

    async def _load(self, job: Job, page: str, seed: str, around: Surroundings, asked: http.Request) -> Response:
        url, origin = asked.url, origin_of(asked.url)

        async def get_robots(robots_url: str) -> Response:
            return await self._send(self._sender.prepare(job, robots_url, ROBOTS, seed, page), around)

        rules = around.rules if origin == origin_of(page) else None
        found = rules or await self._robots.rules(job, origin, self._sender.robots_tokens(job, url), get_robots)
        if not isinstance(found, Rules):
            raise FetchError(
                "private_address" if found.reason == "private_address" else "refused",
                found.detail or found.reason,
                False,
            )
        if refusal := found.refusal(target_of(url)):
            raise FetchError("refused", f"robots.txt disallows it ({refusal})", False)
        fetched = await self._send(self._sender.prepare(job, url, RESOURCE, seed, page), around, asked)
        around.heard(url, fetched)
        return fetched

    async def _send(self, request: Request, around: Surroundings, asked: http.Request | None = None) -> Response:
        asked = asked or http.Request(request.url)
        own = next((text for name, text in asked.headers if name.lower() == "cookie"), None)
        headers = {name: text for name, text in asked.headers if name.lower() not in _OURS}
        if request.kind == RESOURCE:  # the job's Accept is meant for pages
            request.headers = {name: text for name, text in request.headers.items() if name.lower() != "accept"}
        cookie, gate = merge_cookies(around.cookie_for(request.url), own), around.passage(request)
        try:
            fetched = await self._sender.send(request, gate, cookie, headers, method=asked.method, body=asked.body)
        except BaseException as error:
            gate.ended(None, error.reason if isinstance(error, FetchError) else "abandoned")
            raise
        gate.ended(fetched, None)
        return fetched
