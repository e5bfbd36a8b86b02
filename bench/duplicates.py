"""Precision, recall and CPU time of duplicate detection: python -m bench.duplicates [--redis-url URL] [FOLDER...]

Each file of a manual is read twice, under two URLs and with two random banners, in random order. A true pair is the two
readings of one file, and nothing else is.
"""

import argparse
import asyncio
import contextlib
import random
import re
import string
import tempfile
from hashlib import sha256
from pathlib import Path
from statistics import median
from time import process_time

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest
from crawlstream.agents.shared.redis import RedisLink
from crawlstream.agents.stages.duplicates import Duplicates, fingerprint_of
from crawlstream.schemas.http import Response
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options

CORPORA = ["/usr/share/doc/postgresql-doc-15/html", "/usr/share/doc/python3.11/html"]
HEADERS = {"content-type": "text/html"}
WORDS = 0, 5, 20, 50, 100
PLACES = {
    "top": re.compile(rb"<body[^>]*>"),
    "inside": re.compile(rb"</h[1-3]>|(?=</body>)"),
    "bottom": re.compile(rb"(?=</body>)"),
}
TITLES = re.compile(rb"(?s)<title>.*?</title>|</?h[12]\b[^>]*>")
PAGES_PER_COMMIT = 200


def banner(rng, words):
    """A time, and unless it has no words, made-up words and a link."""
    stamp = "2026-{:02}-{:02} {:02}:{:02}:{:02}".format(*(rng.randint(1, most) for most in (12, 28, 23, 59, 59)))
    text = " ".join("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(words))
    offer = f'<p><a href="/offer/{rng.getrandbits(24)}">{text}</a></p>' if words else ""
    return f"<div>{offer}<p>Served {stamp}</p></div>".encode()


def readings(files, words, place, untitled=False):
    """Each file twice, shuffled, each time with its own banner of so many words at that place."""
    rng = random.Random(f"{words} {place}")
    pages = []
    for path, body in files:
        at = PLACES[place].search(body).end()
        for folder in "ab":
            changed = body[:at] + banner(rng, words) + body[at:]
            pages.append((f"{folder}/{path}", TITLES.sub(b"", changed) if untitled else changed))
    rng.shuffle(pages)
    return pages


def read(job, url, body):
    text = "text" in job.options.keep
    document = read_request(ReadRequest(url, 200, HEADERS, body, ReadOptions(job.robots_token, text=text)))
    return Response(200, HEADERS, body=body), document, sha256(body).digest()


@contextlib.contextmanager
def new_table():
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "seen"), store_options(1), "bench", 2**60, 2**60)
        with contextlib.closing(store):
            yield StagedTable(store, lambda: None)


def find_in_domain(pages, **options):
    """Runs the pages through one domain's index. Returns their labels, their CPU seconds, and the rows written."""
    job = Job(JobSpec("bench", JobOptions(**options)))
    labels = {}
    seconds = []
    rows = {}
    with new_table() as table:
        duplicates = Duplicates(table, RedisLink(None, "bench"))
        for number, (path, body) in enumerate(pages, 1):
            url = f"http://manual.test/{path}"
            found = read(job, url, body)
            start = process_time()
            labels[url] = duplicates.find_in_domain(job, "manual.test", url, fingerprint_of(job, *found))
            seconds.append(process_time() - start)
            if number % PAGES_PER_COMMIT == 0 or number == len(pages):
                rows |= table.freeze()
                table.apply(number)
    return labels, seconds, rows


async def find_across_domains(pages, redis_url):
    """Runs the pages through Redis, with the two readings of a file on two domains. Returns their labels."""
    job = Job(JobSpec(f"bench {random.random()}", JobOptions()))
    labels = {}
    redis = RedisLink(redis_url, "bench")
    with new_table() as table:
        duplicates = Duplicates(table, redis)
        for path, body in pages:
            domain = f"{path[0]}.test"
            url = f"http://{domain}/{path}"
            labels[url] = await duplicates.find_across_domains(
                job, domain, url, fingerprint_of(job, *read(job, url, body))
            )
    if not redis.up:
        raise SystemExit("Redis does not answer")
    await redis.call(lambda client: client.aclose(close_connection_pool=True))
    return labels


def score(labels):
    pairs = [(url.split("/", 4)[4], original.split("/", 4)[4]) for url, original in labels.items() if original]
    right = sum(one == other for one, other in pairs)
    return (
        f"precision {right / max(1, len(pairs)):.4f} ({len(pairs) - right} wrong), recall {2 * right / len(labels):.3f}"
    )


def cost(name, pages, **options):
    _, seconds, rows = min((find_in_domain(pages, **options) for _ in range(3)), key=lambda run: sum(run[1]))
    size = sum(len(key) + len(row) for key, row in rows.items())
    print(
        f"  {name:34}mean {sum(seconds) / len(pages) * 1e6:5.0f} µs, median {median(seconds) * 1e6:4.0f} µs,"
        f" {len(rows) / len(pages):.1f} rows and {size / len(pages):.0f} bytes a page"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", default=CORPORA, metavar="FOLDER")
    parser.add_argument("--redis-url", help="also measure across two domains; its keys expire after a day")
    arguments = parser.parse_args()
    for folder in map(Path, arguments.folders):
        files = [(file.relative_to(folder).as_posix(), file.read_bytes()) for file in sorted(folder.rglob("*.html"))]
        files = [(path, body) for path, body in files if all(place.search(body) for place in PLACES.values())]
        if not files:
            raise SystemExit(f"no HTML files with a body in {folder}")
        print(f"{folder}: {len(files)} pages, {sum(len(body) for _, body in files) / len(files) / 1000:.0f} KB each")
        for place in PLACES:
            for words in WORDS:
                print(
                    f"  {words:3} words, {place:23}{score(find_in_domain(readings(files, words, place))[0])}",
                    flush=True,
                )
        for place in "top", "inside":
            labels = find_in_domain(readings(files, 20, place, untitled=True))[0]
            print(f"   20 words, {place + ', no names':23}{score(labels)}")
        if arguments.redis_url:
            labels = asyncio.run(find_across_domains(readings(files, 20, "top"), arguments.redis_url))
            print(f"   20 words, {'top, find_across_domains domains':23}{score(labels)}")
        job = Job(JobSpec("bench", JobOptions()))
        start = process_time()
        for path, body in files:
            read(job, f"http://manual.test/{path}", body)
        print(f"  {'for scale: reading with text':34}mean {(process_time() - start) / len(files) * 1e6:5.0f} µs")
        cost("exact", files, duplicates="exact", keep=("body",))
        cost("near", files)
        cost("near, half of them duplicates", readings(files, 20, "top"))
        cost("near, no text kept", files, duplicates="near", keep=("body",))


if __name__ == "__main__":
    main()
