"""Finds pages with the same content: within a domain from the `seen` table, and across domains through Redis."""

from functools import partial

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.duplicates.fingerprint import Fingerprint, fingerprint_of
from crawlstream.agents.shared import duplicates
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.tables.duplicates import DuplicateIndex
from crawlstream.streams.staged import StagedTable

__all__ = ["Duplicates", "Fingerprint", "fingerprint_of", "forget"]


class Duplicates:
    def __init__(self, seen: StagedTable, redis: RedisLink) -> None:
        self.shared = redis.configured
        self._seen, self._redis = seen, redis

    def within(self, job: Job, domain: str, url: str, mark: Fingerprint) -> str | None:
        """The earlier page of this domain that it duplicates. If there is none, it becomes an original."""
        if job.deleted:
            return None
        return DuplicateIndex(self._seen, job.id).find_or_add(domain, job.dedup.key(url), url, mark)

    async def across(self, job: Job, domain: str, url: str, mark: Fingerprint) -> str | None:
        """An earlier page of another domain that it duplicates, as far as Redis knows and answers."""
        if job.deleted:
            return None
        prefix = f"{self._redis.prefix}:duplicates:{job.id.hex()}"
        return await self._redis.call(partial(duplicates.find_and_add, prefix, domain, job.dedup.key(url), url, mark))

    def gone(self, job: Job, url: str) -> None:
        """The page no longer has a body, so nothing more can be its duplicate."""
        forget(self._seen, job, job.id + job.dedup.key(url))


def forget(seen: StagedTable, job: Job, url_key: bytes) -> None:
    """Takes the page with this `seen` key out of the index, if it is there."""
    DuplicateIndex(seen, job.id).remove(url_key.removeprefix(job.id))
