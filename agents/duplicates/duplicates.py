from crawlstream.agents.fetch.types import Fetched
from crawlstream.agents.jobs.job import Job
from crawlstream.agents.limits.redis import SharedRedis
from crawlstream.agents.parse.document import Document
from crawlstream.streams.staged import StagedTable


class Mark:
    pass


def mark_of(job: Job, fetched: Fetched, document: Document, digest: bytes) -> Mark | None:
    return None


class Duplicates:
    def __init__(self, seen: StagedTable, redis: SharedRedis) -> None:
        self.shared = redis.configured

    def within(self, job: Job, domain: str, url: str, mark: Mark) -> str | None:
        return None

    async def across(self, job: Job, domain: str, url: str, mark: Mark) -> str | None:
        return None
