"""Keeps a SQLite full-text index of a job with --track up to date, until Ctrl-C. Only changed chunks are written.

Run:    python examples/search_index.py JOB index.db
Search: sqlite3 index.db "SELECT url, snippet(search, 2, '[', ']', '...', 12) FROM search('tides') ORDER BY rank"
"""

import contextlib
import json
import os
import sqlite3
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

PREFIX = os.environ.get("CRAWLSTREAM_PREFIX", "crawl")
TOPIC = f"{PREFIX}.changes"
TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(url UNINDEXED, headings, text);
    CREATE TABLE IF NOT EXISTS chunks (id TEXT PRIMARY KEY, search_row INTEGER);
    CREATE TABLE IF NOT EXISTS offsets (partition INTEGER PRIMARY KEY, next INTEGER);
"""


def apply(index, change):
    """Created, updated and deleted documents are all handled alike."""
    for chunk_id in change["chunks_removed"]:
        index.execute("DELETE FROM search WHERE rowid = (SELECT search_row FROM chunks WHERE id = ?)", [chunk_id])
        index.execute("DELETE FROM chunks WHERE id = ?", [chunk_id])
    for chunk in change["chunks_added"]:
        values = change["url"], " / ".join(chunk["headings"]), chunk["text"]
        row = index.execute("INSERT INTO search VALUES (?, ?, ?)", values).lastrowid
        index.execute("INSERT INTO chunks VALUES (?, ?)", [chunk["id"], row])


job, path = sys.argv[1:]
index = sqlite3.connect(path)
index.executescript(TABLES)
settings = {
    "bootstrap.servers": os.environ.get("CRAWLSTREAM_BROKERS", "127.0.0.1:9092"),
    "group.id": f"{PREFIX}.search-index",
    "isolation.level": "read_committed",  # or it would index the changes of transactions that were aborted
    "enable.auto.commit": False,
    "auto.offset.reset": "error",  # if retention has removed changes, the index can no longer be right
}

with contextlib.closing(Consumer(settings)) as consumer, contextlib.suppress(KeyboardInterrupt):
    offsets = dict(index.execute("SELECT * FROM offsets"))
    partitions = consumer.list_topics(TOPIC, 30).topics[TOPIC].partitions
    if not partitions:
        sys.exit(f"There is no topic {TOPIC}. Start a job with --track first.")
    consumer.assign([TopicPartition(TOPIC, number, offsets.get(number, OFFSET_BEGINNING)) for number in partitions])
    while True:
        messages = consumer.consume(500, 0.2)
        # The offsets are in the same transaction as the chunks, so each change is applied once, even after a kill.
        with index:
            for message in messages:
                if message.error():
                    raise KafkaException(message.error())
                change = json.loads(message.value())
                if change["job"] == job:
                    apply(index, change)
                index.execute("REPLACE INTO offsets VALUES (?, ?)", [message.partition(), message.offset() + 1])
