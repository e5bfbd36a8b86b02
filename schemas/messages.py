"""What travels on the `urls` topic, in batches. New fields go last, with a default."""

from typing import Final

import msgspec

from crawlstream.schemas.codec import Codec, encode

PAGE: Final = 0
SITEMAP: Final = 1
ROBOTS: Final = 2
PROBE: Final = 3  # asks whether a host whose breaker is open is back
RESOURCE: Final = 4  # what the browser asks for; never a task
KIND_NAMES: Final = {PAGE: "page", SITEMAP: "sitemap", ROBOTS: "robots", PROBE: "probe", RESOURCE: "resource"}
UNDATED: Final = 128

# One record is admitted without a pause, and must fit a cluster that takes 1 MB.
_BATCH_MESSAGES = 1000
_BATCH_BYTES = 800_000


class LastVisit(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a URL gave the last time that it gave a real answer."""

    digest: bytes
    interval: float = 0.0  # until its next revisit
    etag: str | None = None
    modified: str | None = None


class Task(msgspec.Struct, array_like=True, tag=1, omit_defaults=True, gc=False):
    """A URL to fetch and where it came from. It is also the frontier's row."""

    job: bytes
    url: str
    kind: int = PAGE
    depth: int = 0
    parent: str | None = None
    seed: str = ""
    meta: bytes | None = None  # JSON
    scope: str = ""  # the host, domain or prefix that is in scope; empty when nothing is
    priority: int = 0
    seeded_at: float = 0.0  # when the seed arrived
    attempts: int = 0
    refetch: bool = False
    redirects: tuple[bytes, ...] = ()  # the redirects that led here
    sitemap_depth: int = 0  # the sitemap indexes that led here
    robots_origin: str = ""  # the origin whose robots.txt this is
    links_only: bool = False  # its page is already written, under a scope that followed nothing
    trail: bytes = b""  # what the trap detector noted of the way here
    weight: int = 0  # by the job's URL patterns
    staleness: int = UNDATED  # by its sitemap's date: the least goes first
    queued_at: float = 0.0  # when it was queued, if its job lets URLs expire; of a revisit, when it is due
    last_visit: LastVisit | None = None
    repeat: bool = False  # a revisit or `retry` led here
    revisit: bool = False
    is_source: bool = False  # it turned out to be a feed or a sitemap
    traced_at: float | None = None  # when its last span ended
    traceparent: str | None = None  # W3C trace context, if it is sampled; a redirect keeps it, and a link does not

    @property
    def gives_page(self) -> bool:
        return self.kind == PAGE and not self.links_only

    def child(self, url: str, depth: int, kind: int = PAGE) -> "Task":
        task = Task(
            self.job, url, kind, depth, self.url, self.seed, self.meta, self.scope, self.priority, self.seeded_at
        )
        task.trail = self.trail
        return task


class RawSeed(msgspec.Struct, array_like=True, tag=2, gc=False):
    """A seed that is not yet routed."""

    job: bytes
    url: str
    priority: int = 0
    meta: bytes | None = None
    refetch: bool = False
    problem: str | None = None  # why it is already known to be invalid


class RobotsAnswer(msgspec.Struct, array_like=True, tag=3):
    """The end of a robots.txt lookup, for the owner of its origin."""

    job: bytes
    origin: str
    body: bytes = b""
    reason: str | None = None  # set when it failed
    detail: str | None = None


class Permits(msgspec.Struct, array_like=True, tag=4):
    """Leave to write so many pages of a job with --max-pages. None at all means that the budget is spent."""

    job: bytes
    count: int


class Retry(msgspec.Struct, array_like=True, tag=5, gc=False):
    """Queues a URL again, if this failure is still its last outcome. The fields are those of the failure's record."""

    job: bytes
    url: str
    seed: str
    meta: bytes | None
    depth: int
    parent: str | None
    reason: str | None = None
    status: int = 0


Message = Task | RawSeed | RobotsAnswer | Permits | Retry

BATCH: Codec[list[Message]] = Codec(list[Message])
_ENCODED_BATCH: Codec[list[msgspec.Raw]] = Codec(list[msgspec.Raw])


class Batcher:
    """Packs messages into records."""

    def __init__(self) -> None:
        self._messages: list[msgspec.Raw] = []
        self._size = 0

    def add(self, message: Message) -> bytes | None:
        """Returns a full record when the message had to start the next one."""
        encoded = encode(message)
        full = len(self._messages) >= _BATCH_MESSAGES or self._size + len(encoded) > _BATCH_BYTES
        record = self.finish() if full else None
        self._messages.append(msgspec.Raw(encoded))
        self._size += len(encoded)
        return record

    def finish(self) -> bytes | None:
        record = _ENCODED_BATCH.to_record(self._messages) if self._messages else None
        self._messages, self._size = [], 0
        return record
