"""Queues the sitemaps that an origin's robots.txt names, once for each scope that reaches the origin."""

from crawlstream.agents.policies.scope import NOWHERE
from crawlstream.agents.stages.admit import Admit
from crawlstream.agents.tables.hosts import Line
from crawlstream.schemas.messages import PAGE, SITEMAP, Task
from crawlstream.schemas.urls import canonical


def announce_sitemaps(admit: Admit, line: Line, task: Task) -> None:
    options = line.job.options
    if not (line.sitemaps and options.sitemaps) or task.kind != PAGE or task.scope in (NOWHERE, *line.anchors):
        return
    # If every site that is reached began again at depth 1, a depth limit would not bound a crawl of any site.
    depth = task.depth + 1 if options.scope == "any" and options.max_depth is not None else 1
    if options.max_depth is not None and depth > options.max_depth:
        return
    line.anchors = (*line.anchors[-8:], task.scope)  # only a short cut: `seen` has them all
    robots_url = line.origin.name + "/robots.txt"
    for written in line.sitemaps:
        if url := canonical(written, robots_url):
            sitemap = task.child(url, depth, SITEMAP)
            sitemap.parent = robots_url
            admit.offer(line.job, sitemap)
