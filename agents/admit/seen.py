"""The `seen` table: what became of each URL that a job has met."""

from hashlib import blake2b
from typing import Final

import msgspec

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.codec import Codec
from crawlstream.schemas.messages import SITEMAP, Task

QUEUED: Final = 0
FETCHED: Final = 1
UNFETCHED: Final = 2


class Seen(msgspec.Struct, array_like=True, gc=False):
    state: int
    depth: int
    parent: str | None
    slot: bytes = b""  # where it was queued
    reason: str | None = None
    barren: bool = False  # a seed redirected to it from another domain, so its links are not followed


SEEN_ROW: Codec[Seen] = Codec(Seen)


def seen_key(job: Job, task: Task) -> bytes:
    key = job.dedup.key(task.url)
    if task.kind == SITEMAP:
        # Another scope takes other URLs from the same sitemap.
        key = blake2b(key + task.anchor.encode(), digest_size=16).digest()
    return job.id + key
