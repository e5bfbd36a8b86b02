"""Rendering as a step of a visit: with the partition's robots.txt, cookies and lease."""

from collections.abc import Callable
from functools import partial

from crawlstream.agents.access.passage import LeasedPassage
from crawlstream.agents.access.rendering import Surroundings
from crawlstream.agents.access.sender import Request
from crawlstream.agents.fetch.types import Fetched
from crawlstream.agents.schedule.hosts import Line
from crawlstream.agents.services import Services
from crawlstream.streams.clock import now
from crawlstream.streams.partition import Partition


class Browsing:
    def __init__(self, partition: Partition, services: Services) -> None:
        self._partition = partition
        self._services = services

    async def render(
        self, line: Line, request: Request, seed: str, fetched: Fetched, keep_cookies: Callable[[str, Fetched], None]
    ) -> None:
        """Raises PostponedError if the job or the partition stops meanwhile."""
        memo, stay = line.memo, line.stay
        rules = self._services.rules.get(memo.digest, memo.token)
        around = Surroundings(
            rules,
            lambda url: stay.jar.header(url, now()) if stay.jar else None,
            keep_cookies,
            partial(LeasedPassage, self._partition, self._services, line.job),
        )
        fetched.release()  # or pages that wait for a tab could leave no memory for the scripts of those in one
        self._services.crowd.fetched += 1
        try:
            await self._services.rendering.render(line.job, request, seed, fetched, around)
        finally:
            self._services.crowd.fetched -= 1
