"""Whether the task at the head of a line may be fetched, must wait, or never will be. Timing aside."""

from enum import Enum, auto

from crawlstream.agents.admit.admit import Admit
from crawlstream.agents.robots.announce import announce_sitemaps
from crawlstream.agents.robots.lookup import Refusal, Robots
from crawlstream.agents.robots.rules import Rules
from crawlstream.agents.schedule.hosts import Line
from crawlstream.schemas.messages import Task
from crawlstream.schemas.urls import target_of

MAX_CRAWL_DELAY = 86400.0


class Verdict(Enum):
    FETCH = auto()
    AWAIT_ROBOTS = auto()
    AWAIT_BREAKER = auto()
    AWAIT_OPEN_PAGES = auto()


class Screen:
    def __init__(self, robots: Robots, admit: Admit) -> None:
        self._robots = robots
        self._admit = admit

    def judge(self, line: Line, task: Task, now: float) -> Verdict | Refusal:
        job, origin, stay = line.job, line.origin, line.stay
        options = job.options
        if line.account.spent:
            return Refusal("over_budget", f"the job has its {options.max_pages:,} pages")
        if line.queue.for_robots:
            return Verdict.FETCH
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

        if origin.breaker.open:
            if origin.breaker.gave_up(options.patience, task.born):
                return Refusal("host_down", f"{origin.name} failed for {origin.breaker.down_for:.0f} s")
            return Verdict.AWAIT_BREAKER
        if most is not None and task.gives_page and stay.pages + stay.open_pages >= most:
            return Verdict.AWAIT_OPEN_PAGES
        return Verdict.FETCH
