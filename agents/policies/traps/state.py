"""What the trap rules remember: statistics for each job and domain, and the context that travels with a link."""

from collections.abc import Iterable
from typing import Protocol

import msgspec

from crawlstream.schemas.codec import Codec


class LinkContext(msgspec.Struct, array_like=True, omit_defaults=True, gc=False, frozen=True):
    """What the rules found on a page. Each of the page's links carries it, encoded, in `Task.link_context`."""

    rule: int = 0  # the id of the rule that found the page suspect, or 0
    streak: int = 0  # suspect pages in a row, counted from the last one that had new content
    session_token: str = ""  # a token in the page's links that may be a session id
    filter_hashes: tuple[int, ...] = ()  # of a few of the segments that the page's links add to its path


LINK_CONTEXT: Codec[LinkContext] = Codec(LinkContext)


class PageDigest(msgspec.Struct, array_like=True, gc=False):
    """A checksum of the page that a URL last gave, under any session id."""

    checksum: int
    stable: bool  # whether the page is expected to be the same under the next session id


class ShapeRecord(msgspec.Struct, array_like=True):
    """What the pages of one URL shape have given."""

    pages: int = 0  # those without content
    evidence: int = 0
    kinds: list[str] = []  # in which ways they had none
    is_cleared: bool = False  # one was real, or led to a new page
    is_held: bool = False  # a revisit may have been real: nothing more is cut, but what was stays so


class TrapStats(Protocol):
    """What the rules have learnt about one domain in one job. `TrapTable`, in tables/traps.py, stores it."""

    def count(self, name: str) -> int:
        """The value of a counter. Each starts at 0."""

    def add(self, name: str, amount: int) -> None:
        """Adds to a counter. The amount may be negative, but the counter stops at 0."""

    def reset(self, name: str) -> None:
        """Sets a counter back to 0."""

    def record_new(self, page_id: int, group: str, items: Iterable[bytes]) -> int:
        """Records a page's items, such as links or words, and counts those that no other page had in this group.

        An item stays new for the page that had it first, so a page that is fetched again gets the same answer.
        """

    def is_seen(self, url: str) -> bool:
        """Whether the job has already come across this URL."""

    def is_in_domain(self, url: str) -> bool:
        """Whether the URL's host belongs to the domain."""

    def shape(self, name: str) -> ShapeRecord | None:
        """The record last stored for this shape."""

    def put_shape(self, name: str, record: ShapeRecord) -> None:
        """Replaces the record for this shape."""

    def digest(self, url: str) -> PageDigest | None:
        """The digest last stored for this URL, which is given without its session id."""

    def put_digest(self, url: str, digest: PageDigest) -> None:
        """Replaces the digest for this URL."""
