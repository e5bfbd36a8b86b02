"""Finds pages with the same content: within a domain from the `seen` table, and across domains through Redis."""

from functools import partial

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.policies.duplicates import fingerprint
from crawlstream.agents.policies.duplicates.fingerprint import Fingerprint
from crawlstream.agents.shared import duplicates
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.tables.duplicates import DuplicateIndex
from crawlstream.schemas.http import Response
from crawlstream.streams.staged import StagedTable

__all__ = ["Duplicates", "Fingerprint", "fingerprint_of"]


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
        DuplicateIndex(self._seen, job.id).remove(job.dedup.key(url))


def fingerprint_of(job: Job, response: Response, document: Document, digest: bytes) -> Fingerprint | None:
    """What the page is compared by under the job's options, or None if it takes no part. Any thread may call it."""
    return fingerprint.fingerprint_of(job.options, response, document, digest)
