"""A Faust app of your own, which counts the pages of each domain in a table.

Run: python examples/pages_per_domain.py worker --without-web
"""

import os
from urllib.parse import urlsplit

import faust

BROKERS = os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092")
PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")
PARTITIONS = int(os.environ.get("CRAWLSTREAM_PARTITIONS", "16"))  # the table needs as many as the topic has

app = faust.App(
    f"{PREFIX}.pages-per-domain",
    broker=[f"kafka://{address}" for address in BROKERS.split(",")],
    processing_guarantee="exactly_once",  # only then does Faust skip the pages of transactions that were aborted
    topic_disable_leader=True,
    web_bind="127.0.0.1",  # its web server, if you leave it on, shows the table to anyone who can reach it
)


class Page(faust.Record):
    """Name the fields that you need. The others are ignored."""

    url: str


pages = app.topic(f"{PREFIX}.pages", value_type=Page)
counts = app.Table("counts", default=int, partitions=PARTITIONS)


@app.agent(pages)
async def count(stream):
    # All pages of a domain lie in one partition, so there is no need for group_by.
    async for page in stream:
        domain = urlsplit(page.url).hostname
        counts[domain] += 1
        print(f"{domain}: {counts[domain]}")  # a Faust worker turns this into a line of its log


if __name__ == "__main__":
    app.main()
