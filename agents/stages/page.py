"""A page on its way through the parse, follow and record stages."""

from typing import NamedTuple

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.tables.documents import PageLinks
from crawlstream.agents.tables.hosts import FetchSlot
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Refusal, Task

NO_LINKS = PageLinks()


class ReadPage(NamedTuple):
    """A response, and what the parse stage has found out about it."""

    job: Job
    slot: FetchSlot
    response: Response
    cookie: str | None  # what its request sent
    document: Document
    digest: bytes  # the body's SHA-256
    actions: dict[str, str]  # by URL, why the markup makes a link look like an action
    original: str | None  # the page of its domain that it is a duplicate of
    is_repeat: bool  # a chain of POSTs has come back to a page that it gave before

    @property
    def domain(self) -> str:
        return self.slot.state.domain.name

    @property
    def is_success(self) -> bool:
        return 200 <= self.response.status < 300


class Followed(NamedTuple):
    """What the follow stage has done with a page."""

    task: Task  # with the scope that it has settled on
    links: PageLinks = NO_LINKS
    is_sitemap: bool = False  # or a feed
    refresh: Task | None = None  # the next hop of a seed that refreshes at once


class AllowedUse(NamedTuple):
    """What a site has said of the uses of a page."""

    usage: dict[str, object] | None  # for the page's record
    refusal: Refusal | None  # if the job's purpose is among those that are reserved
