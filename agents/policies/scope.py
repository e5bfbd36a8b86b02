"""Which URLs a seed may lead to. A task's anchor is the host, domain or prefix that its seed set."""

from crawlstream.agents.jobs.job import Job
from crawlstream.schemas.manifest import Partitioner
from crawlstream.schemas.urls import host_of, origin_of

NOWHERE = ""
_ANYWHERE = "*"


def anchor_of(job: Job, url: str, partitioner: Partitioner) -> str:
    match job.options.scope:
        case "host":
            return host_of(url)
        case "domain":
            return partitioner.of(origin_of(url))[0]
        case "prefix":
            path = url.partition("://")[2].partition("?")[0]
            return path[: path.rindex("/") + 1]
    return _ANYWHERE


def in_scope(job: Job, anchor: str, url: str, partitioner: Partitioner) -> bool:
    """The scheme never matters."""
    if job.options.scope == "prefix":
        inside = anchor != NOWHERE and url.startswith(anchor, url.index("/") + 2)
    else:
        inside = anchor == anchor_of(job, url, partitioner)
    if not inside or (job.include and not any(pattern.search(url) for pattern in job.include)):
        return False
    return not (job.exclude and any(pattern.search(url) for pattern in job.exclude))
