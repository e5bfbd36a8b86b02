"""robots.txt for requests that do not come from the frontier: those of the browser, and of `try`."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from hashlib import blake2b

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.robots.cache import RulesCache
from crawlstream.agents.parse.robots.rules import Rules
from crawlstream.agents.policies import robots
from crawlstream.agents.policies.redirects import MAX_REDIRECTS
from crawlstream.agents.stages.robots import KEPT_SECONDS, Refusal
from crawlstream.schemas.http import FetchError, Response
from crawlstream.schemas.messages import ROBOTS, RobotsAnswer, Task
from crawlstream.streams.clock import now

_MOST_ORIGINS = 4096
_FAILURE_KEPT_SECONDS = 60.0

Get = Callable[[str], Awaitable[Response]]


@dataclass(slots=True)
class _Known:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    until: float = 0.0
    digest: bytes = b""
    refusal: Refusal | None = None


class AsideRobots:
    """In memory only, since these origins may belong to other partitions."""

    def __init__(self, cache: RulesCache) -> None:
        self._cache = cache
        self._known: OrderedDict[tuple[bytes, str], _Known] = OrderedDict()

    async def rules(self, job: Job, origin: str, tokens: str, get: Get) -> Rules | Refusal:
        known = self._known.setdefault((job.id, origin), _Known())
        self._known.move_to_end((job.id, origin))
        if len(self._known) > _MOST_ORIGINS:
            self._known.popitem(last=False)
        async with known.lock:
            if now() < known.until and (found := known.refusal or self._cache.get(known.digest, tokens)):
                return found
            answer = await _ask(Task(job.id, origin + "/robots.txt", ROBOTS, robots_origin=origin), get)
            known.refusal = None if answer.reason is None else Refusal(answer.reason, answer.detail)
            known.digest = blake2b(answer.body, digest_size=16).digest()
            known.until = now() + (_FAILURE_KEPT_SECONDS if answer.reason or answer.detail else KEPT_SECONDS)
            return known.refusal or self._cache.parse(known.digest, tokens, answer.body)


async def _ask(task: Task, get: Get) -> RobotsAnswer:
    while True:
        try:
            fetched = await get(task.url)
        except FetchError as error:
            return robots.from_error(task, error)
        fetched.release()
        if not fetched.location or len(task.redirects) == MAX_REDIRECTS:
            return robots.from_response(task, fetched)
        task.url, task.redirects = fetched.location, (*task.redirects, b"")
