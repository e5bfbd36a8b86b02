"""Prints every job's pages with an ordinary Kafka consumer, until Ctrl-C. The next run goes on where this one stopped.

Run: python examples/plain_consumer.py
"""

import contextlib
import json
import os

from confluent_kafka import Consumer, KafkaException

PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")

settings = {
    "bootstrap.servers": os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092"),
    "group.id": f"{PREFIX}.plain-consumer",
    "isolation.level": "read_committed",  # or it would see the pages of transactions that were aborted
    "auto.offset.reset": "earliest",
    "enable.auto.offset.store": False,  # a page counts as read only once it is dealt with
}

with contextlib.closing(Consumer(settings)) as consumer, contextlib.suppress(KeyboardInterrupt):
    consumer.subscribe([f"{PREFIX}.pages"])
    while True:
        message = consumer.poll(0.5)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        page = json.loads(message.value())
        print(page["job"], page["status"], page["url"], flush=True)
        consumer.store_offsets(message)
