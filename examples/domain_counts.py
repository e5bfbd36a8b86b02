"""Counts each domain's pages and errors for each minute. The last record with a key has that window's totals.

Run: crawlstream process examples/domain_counts.py:domain_counts
"""

from crawlstream.processors import Context, Page, processor


# A page is written when its response has been read, so it can come after pages that were asked for later.
# A window is kept for an hour after its last page, to count those too.
@processor("domain-counts", reads="pages", writes=["domain-counts"], ttl="1h")
def domain_counts(page: Page, context: Context) -> None:
    # All pages of a domain are in one partition, so there is no need to repartition.
    domain = context.domain_of(page.url)
    minute = context.time.strftime("%Y-%m-%dT%H:%M:00Z")
    key = f"{domain} {minute}"
    counts = context.state.setdefault(key, {"domain": domain, "minute": minute, "pages": 0, "errors": 0})
    counts["pages"] += 1
    if page.status >= 400:
        counts["errors"] += 1
    context.emit("domain-counts", key=key, value=counts)
