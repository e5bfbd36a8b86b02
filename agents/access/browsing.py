"""Rendering as a step of a visit: with the partition's robots.txt, cookies and lease."""

import asyncio
from collections.abc import Callable
from functools import partial

from crawlstream.agents.access.passage import LeasedPassage
from crawlstream.agents.fetch.access.client import Request
from crawlstream.agents.fetch.gate import PostponedError
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.retry import back_off, retry_after
from crawlstream.agents.services import Services
from crawlstream.agents.stages.render import Surroundings
from crawlstream.agents.tables.hosts import Line
from crawlstream.schemas.http import Response
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition

_LOOK_SECONDS = 0.25


class Browsing:
    def __init__(self, partition: Partition, services: Services) -> None:
        self._partition = partition
        self._services = services

    def always(self, job: Job, url: str) -> bool:
        style = self._services.sender.style(job, url)
        return style is not None and style.render == "always"

    async def render(
        self, line: Line, request: Request, seed: str, fetched: Response, keep_cookies: Callable[[str, Response], None]
    ) -> Response:
        """Raises PostponedError if the job or the partition stops meanwhile."""
        services, memo, stay = self._services, line.memo, line.stay

        def heard(url: str, answer: Response) -> None:
            keep_cookies(url, answer)
            self._heed(line, url, answer)

        around = Surroundings(
            services.rules.get(memo.digest, memo.token),
            lambda url: stay.jar.header(url, now()) if stay.jar else None,
            heard,
            partial(LeasedPassage, self._partition, services, line.job),
        )
        fetched.release()  # or pages that wait for a tab could leave no memory for the scripts of those in one
        services.crowd.fetched += 1
        rendering = asyncio.create_task(services.rendering.render(line.job, request, seed, fetched, around))
        try:
            while not (await asyncio.wait((rendering,), timeout=_LOOK_SECONDS))[0]:
                if line.job.halted:  # the tabs are those of every job
                    raise PostponedError
            return rendering.result()
        finally:
            services.crowd.fetched -= 1
            rendering.cancel()

    def _heed(self, line: Line, url: str, answer: Response) -> None:
        """A site that turns away its own page's requests gets no further page for as long as it asks."""
        if answer.status in (429, 503) and self._services.sender.domain_of(url) == line.domain.name:
            pause = retry_after(answer.headers, now()) or (back_off(1) if answer.status == 429 else 0.0)
            line.domain.held_until = max(line.domain.held_until, now() + pause)
