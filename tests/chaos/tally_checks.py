"""What tally.py must have written, worked out from the `pages` topic with none of the processors' code."""

import json
import zlib
from collections import Counter
from pathlib import Path

from aiokafka.partitioner import DefaultPartitioner

from crawlstream.jobs.records import read_between
from crawlstream.processors.table import StateRow
from crawlstream.schemas.codec import Codec

TALLY = ("process", f"{Path(__file__).with_name('tally.py')}:tally")
_TTL_MS = 2000


def committed(cluster, name, partitions):
    """A topic's records that can be read now, in order within each partition."""
    tps = [(f"{cluster.names.prefix}.{name}", number) for number in range(partitions)]
    return list(read_between(cluster, cluster.first_offsets(tps), cluster.end_offsets(tps, stable=True)))


def expected(pages, partitions, fed_site):
    facts = Counter()
    for number in range(partitions):
        count = chain = clock = 0
        expiries = {}
        for record in (each for each in pages if each.partition() == number):
            page = json.loads(record.value())
            timestamp = record.timestamp()[1]
            clock = max(clock, timestamp)
            checksum = zlib.crc32(page["url"].encode())
            if checksum % 7 == 0:
                facts["failed", number, record.offset(), f"RuntimeError: {page['id']}"] += 1
                continue
            count += 1
            chain = zlib.crc32(page["id"].encode(), chain)
            expiries[f"recent/{page['id']}"] = clock + _TTL_MS
            place = DefaultPartitioner()(record.key(), list(range(partitions)), [])
            facts["output", place, page["url"], timestamp, page["id"], count, chain] += 1
            if page["job"] != "fed" and checksum % 5 == 0:
                facts["seed", f"{fed_site}/{page['id']}", "fed"] += 1
        state = {key: True for key, expiry in expiries.items() if expiry > clock}
        if count:
            state |= {"count": count, "chain": chain}
        facts.update(("state", number, key, value) for key, value in state.items())
    return facts


def actual(cluster, partitions):
    facts = Counter()
    for record in committed(cluster, "tally", partitions):
        value = json.loads(record.value())
        facts["output", record.partition(), record.key().decode(), record.timestamp()[1], *value] += 1
    for record in committed(cluster, "tally.failed", partitions):
        value = json.loads(record.value())
        facts["failed", value["partition"], value["offset"], value["error"]] += 1
    for record in committed(cluster, "seeds", partitions):
        facts["seed", *json.loads(record.value()).values()] += 1
    changelog = committed(cluster, "tally.state-changelog", partitions)
    for (number, key), row in {(each.partition(), each.key()): each.value() for each in changelog}.items():
        if row and key.startswith(b"s"):
            facts["state", number, key[1:].decode(), json.loads(Codec(StateRow).from_row(row).value)] += 1
    return facts


def differences(cluster, partitions, fed_site):
    """Empty once the processor has caught up, if its outputs, failures, seeds and state are exactly right."""
    wanted = expected(committed(cluster, "pages", partitions), partitions, fed_site)
    found = actual(cluster, partitions)
    assert {fact[0] for fact in wanted} == {"output", "failed", "seed", "state"}
    return [f"lost: {fact}" for fact in wanted - found] + [f"doubled or wrong: {fact}" for fact in found - wanted]
