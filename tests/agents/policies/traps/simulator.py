"""One queue of the frontier, breadth first, with the real parser, rules and table but no network."""

from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.stages.traps import Traps
from crawlstream.schemas.http import Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.messages import Task
from crawlstream.schemas.options import JobOptions
from tests.support.documents import read_document

DOMAIN = "site.test"
ORIGIN = f"http://{DOMAIN}"


def new_job(name="job"):
    return Job(JobSpec(name, JobOptions()))


def read(url, html):
    headers = {"content-type": "text/html; charset=utf-8"}
    return read_document(url, headers, html.encode(), token="crawlstream", want_text=False, want_link_text=False)


@dataclass
class Outcome:
    """What a simulated crawl fetched, and what the rules cut."""

    fetched: list = field(default_factory=list)
    cut: list = field(default_factory=list)  # each task with its detail

    def lost(self, web):
        return web.real - {web.plain(target) for target in self.fetched}


def crawl(web, table, job, max_requests=30_000):
    """Crawls until the queue is empty or the limit is passed. Targets on other hosts of the domain are whole URLs."""
    outcome = Outcome()
    traps = Traps(table)
    queue = deque([Task(job.id, ORIGIN + web.start)])
    bodies = {}  # the first URL that gave each
    seen = {ORIGIN + web.start}
    table.put(job.id + job.dedup.key(ORIGIN + web.start), b"seen")
    while queue and len(outcome.fetched) <= max_requests:
        task = queue.popleft()
        if detail := traps.cause(job, DOMAIN, task):
            traps.note_cut(job, DOMAIN, task, detail)
            outcome.cut.append((task, detail))
            continue
        target = task.url.removeprefix(ORIGIN)
        outcome.fetched.append(target)
        html = web.answer(target)
        if html is None:
            continue
        document = read(task.url, html)
        response = Response(200, {}, [], None, document.body)
        queue += traps.learn_shape(job, DOMAIN, task, response, document, bodies.get(html))
        task = replace(task, link_context=traps.learn(job, DOMAIN, task, document, html in bodies))
        bodies.setdefault(html, task.url)
        for link in document.follow:
            if link not in seen and DOMAIN in link:
                seen.add(link)
                table.put(job.id + job.dedup.key(link), b"seen")
                queue.append(task.child(link, task.depth + 1))
    return outcome
