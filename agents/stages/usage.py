"""Gathers what a site says of a page's uses, and refuses a page that it reserves against the job's --purpose."""

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.document import Document
from crawlstream.agents.parse.robots.tdmrep import tdmrep_statement
from crawlstream.agents.parse.usage.response import response_statements
from crawlstream.agents.parse.usage.statements import Statement, sources_against
from crawlstream.agents.tables.hosts import QueueState
from crawlstream.agents.tables.robots import RobotsTable
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Refusal
from crawlstream.schemas.reasons import USE_RESERVED
from crawlstream.schemas.urls import target_of


class UsageStage:
    """FetchPolicy asks it before a request, and the parse stage after. The robots stage fetches the site's files."""

    def __init__(self, table: RobotsTable) -> None:
        self._table = table

    def before_request(self, state: QueueState, url: str) -> list[Statement]:
        """What robots.txt and tdmrep.json say."""
        tdmrep = self._from_tdmrep(state, url)
        return from_robots(state, url) + ([tdmrep] if tdmrep else [])

    def after_response(self, state: QueueState, url: str, response: Response, document: Document) -> list[Statement]:
        return from_robots(state, url) + response_statements(response.headers, document, self._from_tdmrep(state, url))

    def _from_tdmrep(self, state: QueueState, url: str) -> Statement | None:
        if not state.job.options.purpose:
            return None
        return tdmrep_statement(self._table.tdmrep(state.job, state.origin.name).body, target_of(url))


def reservation(job: Job, statements: list[Statement]) -> Refusal | None:
    """The refusal of a page, if any of the statements reserves it against the job's purpose."""
    purpose = job.options.purpose
    sources = sources_against(purpose, statements) if purpose else None
    return Refusal(USE_RESERVED, f"{purpose} is reserved by {', '.join(sources)}") if sources else None


def from_robots(state: QueueState, url: str) -> list[Statement]:
    if not state.robots.usage:
        return []
    target = target_of(url)
    return list(filter(None, (lines.statement_for(target) for lines in state.robots.usage)))
