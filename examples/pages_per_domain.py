"""A Faust app of your own, which counts the pages of each domain in a table.

Run: python examples/pages_per_domain.py worker --without-web
"""

import os
from urllib.parse import urlsplit

import aiokafka
import faust

BROKERS = os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092")
PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")
PARTITIONS = int(os.environ.get("CRAWLSTREAM_PARTITIONS", "16"))  # the table needs as many as the topic has


class CommittedConsumer(aiokafka.AIOKafkaConsumer):
    """Skips the pages of transactions that were aborted. Faust has no setting for just that."""

    def __init__(self, *topics, **settings):
        super().__init__(*topics, **settings | {"isolation_level": "read_committed"})


aiokafka.AIOKafkaConsumer = CommittedConsumer

app = faust.App(
    f"{PREFIX}.pages-per-domain",
    broker=[f"kafka://{address}" for address in BROKERS.split(",")],
    topic_disable_leader=True,
    web_bind="127.0.0.1",  # its web server, if you leave it on, shows the table to anyone who can reach it
)


class Page(faust.Record):
    """Name the fields that you need. The others are ignored."""

    url: str


pages = app.topic(f"{PREFIX}.pages", value_type=Page)
counts = app.Table("counts", default=lambda: (0, -1), partitions=PARTITIONS)  # pages, and the offset of the last


@app.agent(pages)
async def count(stream):
    # All pages of a domain lie in one partition, so there is no need for group_by.
    async for event in stream.events():
        domain, offset = urlsplit(event.value.url).hostname, event.message.offset
        total, last = counts[domain]
        if offset > last:  # after a restart Faust reads some pages again
            counts[domain] = total + 1, offset
            print(f"{domain}: {total + 1}")  # a Faust worker turns this into a line of its log


if __name__ == "__main__":
    app.main()
