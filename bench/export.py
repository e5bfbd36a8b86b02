"""Peak memory and CPU time of `crawlstream export` for each format, at several sizes of topic.

Usage: python -m bench.export [--pages N,N]
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson

from crawlstream.local.broker import LocalBroker
from crawlstream.schemas.settings import Settings
from crawlstream.streams.cluster import Cluster
from crawlstream.streams.setup import open_crawl

ENDINGS = ".jsonl", ".jsonl.gz", ".csv", ".parquet", ".warc.gz"
# A child's peak starts at its parent's size, so the parent must be small.
LAUNCHER = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2]
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""


def fill(cluster, numbers):
    """Pages of about 25 KB, cut from a long text of random words. Returns their bytes."""
    chance, producer, size = random.Random(1), cluster.producer({"queue.buffering.max.kbytes": 2**16}), 0
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(5000)]
    prose = " ".join(chance.choices(words, k=1_000_000))
    for number in numbers:
        start, url = chance.randrange(len(prose) - 25_000), f"https://site-{number % 500}.example/{number}"
        page = {"schema": 1, "id": f"0123456789abcdef-0-{number}", "job": "j", "url": url, "seed": url, "depth": 0}
        page |= {"status": 200, "fetched_at": "2026-03-01T12:00:00.000Z", "elapsed_ms": 1, "body_bytes": 20_000}
        page |= {"body": prose[start : start + 20_000], "text": prose[start + 20_000 : start + 25_000]}
        producer.produce(cluster.names.pages, value := orjson.dumps(page | {"headers": {"server": "bench"}}), url)
        size += len(value)
        if number % 1000 == 0:
            producer.flush()
    producer.flush()
    return size


def measure(address, target, pages):
    command = [sys.executable, "-m", "crawlstream", "export", "--brokers", address, "-o", target]
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *command], capture_output=True, text=True)
    if f"Wrote {pages:,} records" not in done.stderr:
        raise SystemExit(done.stderr)
    target.unlink()
    peak, seconds = map(float, done.stdout.split())
    return peak * (1 if sys.platform == "darwin" else 1024), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=lambda text: sorted(map(int, text.split(","))), default=[8_000, 40_000])
    sizes, filled, size = parser.parse_args().pages, 0, 0
    with tempfile.TemporaryDirectory() as folder, LocalBroker(Path(folder, "broker")) as broker:
        cluster = Cluster(broker.address, "crawl")
        cluster.connect(60)
        open_crawl(cluster, Settings(partitions=4))
        for pages in sizes:
            size, filled = size + fill(cluster, range(filled, pages)), pages
            for ending in ENDINGS:
                peak, seconds = measure(broker.address, Path(folder, "pages" + ending), pages)
                print(
                    f"{ending:10}{pages:9,} pages{size / 1e6:7,.0f} MB{peak / 1e6:6.0f} MB at most{seconds:7.1f} CPU-s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
