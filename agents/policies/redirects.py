"""A redirect is a new task that carries its chain, so that each hop obeys robots.txt and the rate limits."""

from hashlib import blake2b

from msgspec.structs import replace

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.policies.scope import NOWHERE, anchor_of, in_scope
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.messages import PAGE, Task
from crawlstream.schemas.urls import origin_of, seed_url

MAX_REDIRECTS = 20


def next_hop(job: Job, task: Task, location: str, cookie: str | None) -> Task:
    """`cookie` is what the request sent. A link of the chain is the URL's dedup key, then a mark of the exchange."""
    exchange = blake2b(f"{task.url}\n{cookie}\n{location}".encode(), digest_size=8).digest()
    chain = *task.redirects, job.dedup.key(task.url) + exchange
    return replace(task, url=location, parent=task.url, attempts=0, redirects=chain, last_visit=None, revisit=False)


def endless(hop: Task) -> str | None:
    """Why it is not followed, if it is not."""
    if hop.redirects[-1] in hop.redirects[:-1]:
        return "the redirects go round in a loop"
    return f"more than {MAX_REDIRECTS} redirects" if len(hop.redirects) > MAX_REDIRECTS else None


def returns(job: Job, hop: Task) -> bool:
    """Whether it leads back to a URL of its own chain, which has then been seen but has not given its page."""
    key = job.dedup.key(hop.url)
    return any(link.startswith(key) for link in hop.redirects)


def rescope(job: Job, hop: Task, partitioner: Partitioner) -> bool:
    """Whether the hop is in scope. That of a seed always is, and moves the anchor."""
    if hop.kind != PAGE:
        return True
    if hop.depth:
        return returns(job, hop) or in_scope(job, hop.scope, hop.url, partitioner)
    home, reached = (partitioner.of(origin_of(url))[0] for url in (seed_url(hop.seed), hop.url))
    hop.scope = anchor_of(job, hop.url, partitioner) if home == reached or job.options.scope == "any" else NOWHERE
    return True
