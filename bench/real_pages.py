"""Workloads on real pages, from which each crawler makes Markdown and links.

The pages link to real hosts, so every crawler is given them as seeds, and follows nothing.
"""

import gzip
import json
import lzma
import runpy
import sys
from functools import cache
from statistics import median

import msgspec

from bench import servers
from bench.against_peers import compare, print_our_costs
from bench.crawlers import OURS, RELEASE, US, crawl
from tests.support.processes import ROOT

DATA = ROOT.parent / "shared" / "real-pages"
PEERS = "trafilatura", "crawl4ai"
_HOSTS = 10
_FLAGS = {
    US: ("--max-depth", 0, "--keep", "markdown,links"),
    RELEASE: ("--max-depth", 0, "--keep", "links", "--extract", "markdown=@markdown"),
}
_SENTENCE = "A crawl of this page alone shows what it costs to start, and to load the libraries. "
_START_PAGE = f"<title>Start</title><article><h1>Start</h1><p>{_SENTENCE * 10}</p><a href=/>Home</a></article>"


def real(bench):
    """Real pages over TLS with gzip, on kept connections, to Markdown and links."""
    _run(bench, keep_alive=True)


def real_connections(bench):
    """The same, with a new connection for every page."""
    _run(bench, keep_alive=False)


def _run(bench, keep_alive):
    if not DATA.is_dir():
        print(f"  skipped: there is no {DATA}")
        return
    rows = _rows(bench.every)
    site = bench.folder / "site"
    size = _write_site(site, rows)
    print(f"  {len(rows)} pages of {size / len(rows) / 1000:.0f} KB; {US} gets each from {_HOSTS} hosts", flush=True)
    names = [name for name in bench.crawlers if name in (*OURS, *PEERS)]
    costs = {name: [] for name in names}
    quality = {}
    with servers.nginx(bench.folder, site, _HOSTS, tls=True, keep_alive=keep_alive, charset="utf-8") as origins:
        once = [f"{origins[number % _HOSTS]}/{number}.html" for number in range(len(rows))]
        everywhere = [f"{origin}/{number}.html" for number in range(len(rows)) for origin in origins]
        if US in names:  # a broker that has been running has compiled its hot code
            crawl(US, bench, everywhere[: len(everywhere) // 2], *_FLAGS[US])
        for name in names * bench.runs:
            seeds = everywhere if name == US else once
            flags = _FLAGS.get(name, ())
            start = crawl(name, bench, [origins[0] + "/start.html"], *flags)
            run = crawl(name, bench, seeds, *flags)
            if run.pages != sorted(seeds):
                sys.exit(f"{name} wrote {len(run.pages)} pages for {len(seeds)} seeds")
            costs[name].append(run.cost_per_page(start))
            quality[name] = _quality(rows, bench.folder / "pages.jsonl")
            print(f"  {name}: {run.cpu:.1f} s of CPU, of which {start.cpu:.1f} s to start is taken off", flush=True)
    print_our_costs(costs)
    compare("pages per CPU-second", {name: 1 / median(map(sum, found)) for name, found in costs.items()}, quality)


@cache
def _rows(every):
    with lzma.open(DATA / "pages.jsonl.xz") as file:
        return [json.loads(line) for number, line in enumerate(file) if number % every == 0]


def _write_site(folder, rows):
    """Returns the pages' size in bytes, before compression."""
    folder.mkdir()
    (folder / "start.html").write_text(_START_PAGE)
    size = 0
    for number, row in enumerate(rows):
        body = row["html"].encode()
        (folder / f"{number}.html.gz").write_bytes(gzip.compress(body, 6))
        size += len(body)
    return size


def _quality(rows, output):
    """Scores the Markdown by the data's own measures."""
    records = {}
    with output.open("rb") as file:
        for record in map(msgspec.json.decode, file):
            number = record["url"].rpartition("/")[2].removesuffix(".html")
            records[int(number)] = record
    scores = runpy.run_path(str(DATA / "run.py"))["score_pages"](rows, records)
    return f"F1 {scores['articles']:.3f} on articles and {scores['mixed']:.3f} on mixed pages"
