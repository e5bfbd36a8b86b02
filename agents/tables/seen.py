"""The `seen` table: what became of each URL that a job has met."""

from hashlib import blake2b
from typing import Final

import msgspec

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.messages import SITEMAP, LastVisit, Task

QUEUED: Final = 0
FETCHED: Final = 1
UNFETCHED: Final = 2
# All of a job's rows start with its id. Those that are not about a URL have keys of another length.
URL_KEY_BYTES: Final = 24


class Seen(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    state: int
    depth: int
    parent: str | None
    slot: bytes = b""  # where it was queued
    reason: str | None = None
    barren: bool = False  # a seed redirected to it from another domain, so its links are not followed
    at: float = 0.0  # when it was settled
    status: int = 0
    last_visit: LastVisit | None = None
    due: float = 0.0  # its revisit; an entry of the index with another time is void
    detail: str | None = None
    scope: str | None = None  # these two are kept of a failure, for `retry`
    priority: int = 0


SEEN_ROW: Codec[Seen] = Codec(Seen)


def scope_key(job: Job, anchor: str) -> bytes:
    """Of the row which says that a seed has set this scope."""
    return job.id + b"a" + blake2b(anchor.encode(), digest_size=16).digest()


def forgotten(job: Job, seen: Seen, now: float) -> bool:
    limit = job.options.forget_after
    if limit is None or seen.state == QUEUED or (seen.due and job.options.revisit):
        return False
    return now - (seen.at or job.since) >= limit


def seen_key(job: Job, task: Task) -> bytes:
    key = job.dedup.key(task.url)
    if task.kind == SITEMAP:
        # Another scope takes other URLs from the same sitemap.
        key = blake2b(key + task.scope.encode(), digest_size=16).digest()
    return job.id + key
