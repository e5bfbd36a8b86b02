"""Traps and real sites at full size, through `crawlstream crawl --delay 0`: python -m bench.traps [JOB OPTION...]

With --cost, it times the rules on ordinary pages instead.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path
from urllib.parse import unquote

from bench.servers import POSTGRESQL, PYTHON
from crawlstream.agents.stages.traps import Traps
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import Task
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options
from tests.agents.policies.traps import simulator
from tests.agents.policies.traps.cases import TRAPS, numbered
from tests.agents.policies.traps.sites import Web, archive, paginated, query_filters, random_ids, shop, value_filters
from tests.support.processes import CRAWLSTREAM, environment, run
from tests.support.sites import Reply, Site

CHOSEN = (
    *("months and days", "timestamps", "day offsets", "one relative link", "eight relative links", "a growing query"),
    *("session in the query", "session in the path", "facets that products carry"),
    *("pages that say they are empty", "silent empty pages"),
)


def manual(folder):
    """A folder of HTML as a site, and the parent and document of each file that its links lead to."""

    def answer(target):
        path = folder / unquote(target.partition("?")[0]).lstrip("/")
        return path.read_text() if path.suffix == ".html" and path.is_file() else None

    real = {}
    rest = deque([("/index.html", "/")])
    while rest:
        target, parent = rest.popleft()
        if target not in real and (html := answer(target)):
            document = simulator.read(simulator.ORIGIN + target, html)
            real[target] = parent, document
            own = (link for link in document.follow if link.startswith(simulator.ORIGIN))
            rest += ((link.removeprefix(simulator.ORIGIN), target) for link in own)
    return Web(answer, set(real), "/index.html"), real


def sites():
    ids = numbered("/product?id={}", 20_000)
    return {name: TRAPS[name][2]() for name in CHOSEN} | {
        "18 facets in any order": query_filters(),
        "18 facets in the path": value_filters("/shop/", "/"),
        "20,000 ids from one index": shop(ids, index=True),
        "20,000 ids, each linking to the next two": shop(ids, (1, 2), title="Product {}"),
        "20,000 ids on 500 list pages": paginated("/list?page={}", 500, items=40),
        "500 bare list pages": paginated("/list?page={}", 500, title="List"),
        "5,000 related UUIDs": shop(random_ids(5000), (1, 2, 30)),
        "a news archive of five years": archive(1826, "/news/%Y/%m/%d/story-{1}"),
        "the PostgreSQL manual": manual(POSTGRESQL)[0],
        "the Python manual": manual(PYTHON)[0],
    }


def serve(web):
    return Site(lambda request: (html := web.answer(request.target)) and Reply(html))


def crawl(folder, options):
    """Serves all the sites, crawls them in one job, and prints the table in docs/traps.md."""
    with contextlib.ExitStack() as stack:
        served = {name: (web, stack.enter_context(serve(web))) for name, web in sites().items()}
        seeds = [site.origin + web.start for web, site in served.values()]
        command = [*CRAWLSTREAM, "crawl", *seeds, "--job", "traps", "--delay", "0", "-o", "pages.jsonl", *options]
        ran = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=900)
        if ran.returncode:
            sys.exit(ran.stderr)
    unfetched = run("export", "--job", "traps", "--topic", "unfetched", "-o", "-", cwd=folder)
    unfetched.check_returncode()
    records = map(json.loads, unfetched.stdout.splitlines())
    cut = Counter(record["seed"] for record in records if record["reason"] == "trap")
    with (folder / "pages.jsonl").open() as lines:
        urls = [json.loads(line)["url"] for line in lines]
    print("| Site | Pages fetched | Real pages | Lost | URLs cut |\n| --- | ---: | ---: | ---: | ---: |")
    for name, (web, site) in served.items():
        got = [url.removeprefix(site.origin) for url in urls if url.startswith(site / "")]
        lost = web.real - set(map(web.plain, got))
        print(f"| {name} | {len(got):,} | {len(web.real):,} | {len(lost):,} | {cut[site.origin + web.start]:,} |")


def cost(folder):
    """Prints the median CPU time that the rules take for a page of each manual."""
    store = Store(folder / "seen", store_options(1), "topic", 1, 3600)
    job = simulator.new_job()
    traps = Traps(StagedTable(store, lambda: None))
    response = Response(200, {}, [], None, b"")
    for name, path in ("PostgreSQL", POSTGRESQL), ("Python", PYTHON):
        times = []
        pages = [
            (Task(job.id, simulator.ORIGIN + target, depth=1, parent=simulator.ORIGIN + parent), document)
            for target, (parent, document) in manual(path)[1].items()
        ]
        for _ in range(9):
            started = time.process_time()
            for task, document in pages:
                traps.cause(job, simulator.DOMAIN, task)
                traps.learn_shape(job, simulator.DOMAIN, task, response, document, None)
                traps.learn(job, simulator.DOMAIN, task, document, False)
            times.append((time.process_time() - started) / len(pages))
        print(f"the {name} manual: {sorted(times)[4] * 1e6:.1f} µs a page")
    store.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:] == ["--cost"]:
            cost(Path(temporary))
        else:
            crawl(Path(temporary), sys.argv[1:])
