"""Whether the task at the head of a line may be fetched, must wait, or never will be. Timing aside."""

import math
from enum import Enum

from crawlstream.agents.jobs.job import Job, Jobs
from crawlstream.agents.parse.robots.rules import Rules
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.stages.robots import Refusal, Robots
from crawlstream.agents.stages.sitemaps import announce_sitemaps
from crawlstream.agents.stages.traps import Traps
from crawlstream.agents.tables.hosts import Line
from crawlstream.schemas.messages import ROBOTS, Task
from crawlstream.schemas.urls import target_of

MAX_CRAWL_DELAY = 86400.0


class Verdict(Enum):
    """Its value is what `explain` calls the wait."""

    FETCH = "crawl_delay"  # the only thing that parks a line which may fetch
    AWAIT_RESUME = "paused"
    AWAIT_ROBOTS = "robots"
    AWAIT_BREAKER = "breaker"
    AWAIT_OPEN_PAGES = "budget"


def expiry(job: Job, task: Task) -> float:
    limit = job.options.expire_after
    return (task.queued_at or task.seeded_at or job.since) + limit if limit and task.kind != ROBOTS else math.inf


class Screen:
    def __init__(self, robots: Robots, admit: Admit, jobs: Jobs, traps: Traps) -> None:
        self._robots = robots
        self._admit = admit
        self._jobs = jobs
        self._traps = traps

    def doomed(self, line: Line) -> Refusal | None:
        """Why none of its tasks will be fetched, if that is so."""
        job = line.job
        if job.ended:
            return Refusal("cancelled", None)
        if line.account.spent:
            return Refusal("over_budget", f"the job has its {job.options.max_pages:,} pages")
        if not job.halted and (domain := self._jobs.block_on(line.origin.name)):
            return Refusal("blocked", f"{domain} is blocked")
        return None

    def judge(self, line: Line, task: Task, now: float) -> Verdict | Refusal:
        job, origin, stay = line.job, line.origin, line.stay
        options = job.options
        if doom := self.doomed(line):
            return doom
        if job.halted:
            return Verdict.AWAIT_RESUME
        if line.queue.for_robots:
            return Verdict.FETCH
        if options.expire_after and now >= expiry(job, task):
            return Refusal("expired", f"it waited for more than {options.expire_after:g} s")
        most = options.max_pages_per_domain
        if most is not None and stay.pages >= most:
            return Refusal("over_budget", f"{line.domain.name} has its {most:,} pages")

        rules = self._robots.rules(job, origin.name, task, line.memo, now)
        if not isinstance(rules, Rules):
            return rules or Verdict.AWAIT_ROBOTS
        line.crawl_delay = min(rules.crawl_delay, MAX_CRAWL_DELAY) if rules.crawl_delay else 0.0
        line.sitemaps = rules.sitemaps
        refusal = rules.refusal(target_of(task.url))
        if rules.sitemaps and (task.depth or refusal):  # a seed's scope is known only once it has not redirected
            announce_sitemaps(self._admit, line, task)
        if refusal:
            return Refusal("robots_disallowed", refusal)

        if options.traps and (trap := self._traps.cause(job, line.domain.name, task)):
            return Refusal("trap", trap)

        strain = line.domain.strain
        if strain.refusals and strain.gave_up(options.patience, task.seeded_at, now):
            return Refusal("host_down", f"{line.domain.name} gave only 429 or 503 for {strain.refused_for:.0f} s")
        if origin.breaker.open:
            if origin.breaker.gave_up(options.patience, task.seeded_at):
                return Refusal("host_down", f"{origin.name} failed for {origin.breaker.down_for:.0f} s")
            return Verdict.AWAIT_BREAKER
        if most is not None and task.gives_page and stay.pages + stay.open_pages >= most:
            return Verdict.AWAIT_OPEN_PAGES
        return Verdict.FETCH
