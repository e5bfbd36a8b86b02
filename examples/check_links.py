"""Feeds seeds back: each link that leaves a crawled site goes to the job `outbound`, which finds the broken ones.

Run: crawlstream submit --job outbound --max-depth 0
     crawlstream process examples/check_links.py:check_links
"""

from crawlstream.processors import Context, Links, processor

JOB = "outbound"


@processor("check-links", reads="links", ttl="7d")
def check_links(links: Links, context: Context) -> None:
    if links.job == JOB:  # or its own seeds' links would come back, and it would crawl the web
        return
    domain = context.domain_of(links.url)
    for link in links.links:
        # The job fetches a URL once anyway. The state spares it a `duplicate` for each page with the same footer.
        if context.domain_of(link.url) != domain and link.url not in context.state:
            context.state[link.url] = True
            context.submit(link.url, job=JOB, meta={"found_on": links.url})
