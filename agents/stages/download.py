"""One request for one task, and what follows from its outcome."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from crawlstream.agents.access.browsing import Browsing
from crawlstream.agents.fetch.access.client import Sender, with_cookie
from crawlstream.agents.fetch.fetcher import CookieJar, Fetcher, Request
from crawlstream.agents.policies import robots
from crawlstream.agents.policies.redirects import endless, next_hop
from crawlstream.agents.policies.revisit import conditions
from crawlstream.agents.stages.complete import Entry, Settle
from crawlstream.agents.stages.gate import PostponedError, Turn
from crawlstream.agents.stages.parse import Harvest
from crawlstream.agents.stages.retry import Observer
from crawlstream.agents.stages.robots import Refusal, Robots
from crawlstream.agents.tables.frontier import Frontier
from crawlstream.agents.tables.hosts import Hosts, Line
from crawlstream.agents.telemetry.fetches import FetchNotes, about
from crawlstream.schemas.http import LOCAL_REASONS, FetchError, Response
from crawlstream.schemas.messages import PAGE, PROBE, ROBOTS, RobotsAnswer, Task
from crawlstream.schemas.urls import MAX_URL_LENGTH
from crawlstream.streams.clock import now

log = logging.getLogger(__name__)


class Visits:
    def __init__(
        self,
        fetcher: Fetcher,
        hosts: Hosts,
        frontier: Frontier,
        observer: Observer,
        robots: Robots,
        harvest: Harvest,
        settle: Settle,
        announce: Callable[[Line, Task], None],
        notes: FetchNotes,
        sender: Sender | None = None,
        browsing: Browsing | None = None,
    ) -> None:
        self._fetcher = fetcher
        self._changed = hosts.changed
        self._frontier = frontier
        self._observer = observer
        self._robots = robots
        self._harvest = harvest
        self._settle = settle
        self._announce = announce
        self._notes = notes
        self._sender = sender
        self._browsing = browsing

    def refuse(self, entry: Entry, refusal: Refusal) -> None:
        task = entry.task
        if task.kind == ROBOTS:
            self._frontier.remove(entry.queue, entry.key)
            reason = robots.UNREACHABLE if task.redirects and refusal.reason == "blocked" else refusal.reason
            self._robots.answer(RobotsAnswer(task.job, task.robots_origin, reason=reason, detail=refusal.detail))
        else:
            self._notes.stage_ended("wait", entry.job, task)
            self._settle.unfetched(entry, *refusal)

    async def visit(self, turn: Turn, entry: Entry) -> None:
        line, task = turn.line, entry.task
        url, kind = (line.origin.name + "/robots.txt", PROBE) if turn.probe else (task.url, task.kind)
        cookie = line.stay.jar.header(url, now()) if line.stay.jar else None
        fetched = error = request = None
        sender = self._sender if line.job.styles else None
        browsing = self._browsing if turn.renders else None
        conditional = task.revisit and not (turn.probe or (browsing and browsing.always(line.job, url)))
        headers = conditions(task.last_visit) if conditional else None
        if requests := self._notes.requests:
            turn.logged = requests.request(line.job, task, url, kind)
        try:
            if line.origin.address is None:
                await turn.find_address()
            if sender is None:
                plain = Request(url, headers=with_cookie(cookie, headers))
                fetched = await self._fetcher.fetch(plain, line.job.fetch_options[kind], turn)
            else:
                request = sender.prepare(line.job, url, kind, task.seed)
                if turn.logged:
                    turn.logged.sent_as(request.options)
                fetched = await sender.send(request, turn, cookie, headers)
        except PostponedError:
            line.domain.pace.plan(0.0)
            line.origin.pace.plan(0.0)
            self._frontier.put_back(entry.queue, entry.key, task)
            return
        except asyncio.CancelledError:
            if turn.logged:
                turn.logged.ended(None, "abandoned")
            raise
        except FetchError as failure:
            fetched, error = failure.partial, failure
        except Exception as failure:  # one server must not be able to stop a worker, and every one after it
            fields = about(line.job, url, task.traceparent)
            log.exception("Fetching %s failed in a way that is not foreseen", url, extra=fields)
            error = FetchError("bad_response", f"the response could not be read: {type(failure).__name__}", False)
        try:
            self._notes.ended(turn, task, fetched, error)
            again = self._observer.note(turn, task, fetched, error)
            if fetched and fetched.set_cookies:
                self._keep_cookies(line, url, fetched)
            # A failure on our side is the task's own, or the probe would be repeated without end.
            if turn.probe and not (error and error.reason in LOCAL_REASONS and fetched is None):
                self._frontier.put_back(entry.queue, entry.key, task)
                return
            task.attempts += not (again and again.free)
            if not task.depth and not (fetched and fetched.location):
                self._announce(line, task)
            if again and (again.free or task.attempts <= line.job.options.retries):
                self._frontier.remove(entry.queue, entry.key)
                self._frontier.push_later(task, now() + (0.0 if line.job.ended else again.pause))
            elif kind == ROBOTS:
                self._robots_outcome(entry, error or fetched, cookie)
            elif fetched is None:
                assert error is not None
                self._settle.unfetched(entry, error.reason, error.detail)
            elif kind == PAGE:
                if browsing and request:
                    keep_cookies = partial(self._keep_cookies, line)
                    fetched = await browsing.render(line, request, task.seed, fetched, keep_cookies)
                written = await self._harvest.page(entry, line.domain.name, fetched, cookie, turn.written or now())
                self._notes.stage_ended("parse", line.job, task)
                if turn.counted and written:
                    self._count_page(line)
            else:
                await self._harvest.sitemap(entry, fetched, cookie)
                self._notes.stage_ended("parse", line.job, task)
        except PostponedError:  # while it was rendered
            task.attempts -= 1
            self._frontier.put_back(entry.queue, entry.key, task)
        finally:
            if fetched is not None:
                fetched.release()

    def _keep_cookies(self, line: Line, url: str, fetched: Response) -> None:
        stay = line.stay
        stay.jar = stay.jar or CookieJar(line.domain.name)
        if stay.jar.update(url, fetched.set_cookies, now()):
            self._changed.add(stay)

    def _count_page(self, line: Line) -> None:
        line.stay.pages += 1
        self._changed.add(line.stay)
        if line.account.share:
            line.account.share.spend()

    def _robots_outcome(self, entry: Entry, outcome: Response | FetchError | None, cookie: str | None) -> None:
        task, origin = entry.task, entry.queue.origin
        self._frontier.remove(entry.queue, entry.key)
        if not isinstance(outcome, Response):
            assert outcome is not None
            self._robots.answer(robots.from_error(task, outcome))
            return
        if outcome.location and len(outcome.location) <= MAX_URL_LENGTH:
            hop = next_hop(entry.job, task, outcome.location, cookie)
            if not endless(hop):
                self._robots.request(replace(hop, parent=None))
                return
        answer = robots.from_response(task, outcome)
        self._robots.answer(answer)
        # The pages of a site that redirects its robots.txt mostly lead to the same place.
        # But that place may show other rules to a job's credentials, which this request need not have had.
        elsewhere = origin != task.robots_origin and task.url == origin + "/robots.txt"
        if answer.reason is None and elsewhere and not entry.job.styles:
            self._robots.keep(origin, answer.body)
