"""Keeps an OpenSearch index of a job with --track up to date, until Ctrl-C. Only changed chunks are sent.

Run: python examples/opensearch_index.py JOB http://127.0.0.1:9200/docs
"""

import contextlib
import json
import os
import sys

import httpx
from confluent_kafka import Consumer, KafkaException

PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")


def actions(change):
    """The lines of a bulk request. Sending them again does no harm, since a chunk's id is its id in the index."""
    for chunk_id in change["chunks_removed"]:
        yield {"delete": {"_id": chunk_id}}
    for chunk in change["chunks_added"]:
        yield {"index": {"_id": chunk["id"]}}
        yield {"url": change["url"], "headings": chunk["headings"], "text": chunk["text"]}


def send(index_url, lines):
    body = "".join(json.dumps(line) + "\n" for line in lines)
    headers = {"Content-Type": "application/x-ndjson"}
    answer = httpx.post(f"{index_url}/_bulk", content=body, headers=headers, timeout=60).raise_for_status().json()
    if answer["errors"]:
        failed = [result for item in answer["items"] for result in item.values() if "error" in result]
        sys.exit(f"OpenSearch refused {failed[0]}")


job, index_url = sys.argv[1:]
settings = {
    "bootstrap.servers": os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092"),
    "group.id": f"{PREFIX}.opensearch.{job}",
    "isolation.level": "read_committed",  # or it would index the changes of transactions that were aborted
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "session.timeout.ms": 10_000,
}

with contextlib.closing(Consumer(settings)) as consumer, contextlib.suppress(KeyboardInterrupt):
    consumer.subscribe([f"{PREFIX}.changes"])
    while True:
        messages = consumer.consume(100, 0.2)
        lines = []
        for message in messages:
            if message.error():
                raise KafkaException(message.error())
            change = json.loads(message.value())
            if change["job"] == job:
                lines.extend(actions(change))
        if lines:
            send(index_url, lines)
        if messages:
            consumer.commit(asynchronous=False)  # only now that the index has them
