"""Workloads on which crawlstream and its peers take turns."""

import sys
import time
from statistics import median

from bench import servers
from bench.crawlers import OURS, US, crawl, peer_command, running
from bench.synthetic import CHAIN

_WARM_UP, _WINDOW = 20, 30
_BODY_PEERS = "scrapy", "crawlee", "colly", "bare"


def postgresql(bench):
    """The PostgreSQL manual on 40 addresses."""
    with servers.manual(bench.folder, servers.POSTGRESQL, 40) as origins:
        _per_cpu_second(bench, origins, _BODY_PEERS, "--keep", "body")


def postgresql_text(bench):
    """The PostgreSQL manual on 10 addresses with the default outputs, beside the latest release."""
    with servers.manual(bench.folder, servers.POSTGRESQL, 10) as origins:
        _per_cpu_second(bench, origins, ())


def python(bench):
    """The Python manual on 8 addresses, over TLS with gzip."""
    with servers.manual(bench.folder, servers.PYTHON, 8, tls=True) as origins:
        _per_cpu_second(bench, origins, _BODY_PEERS, "--keep", "body")


def broad(bench):
    """5,000 hosts, 50 links a page, replies after 100 ms, a delay of 1 s."""
    rates = {name: [] for name in bench.crawlers if name in (*OURS, "scrapy")}
    if "scrapy" in rates:
        rates["scrapy-fifo"] = []
    with servers.Synthetic(bench.folder, 5000) as web:
        seeds = [origin + "/broad/0" for origin in web.origins]
        if any(name in OURS for name in rates):  # a broker that has been running has compiled its hot code
            with running(US, bench, seeds, "--keep", "body", delay=1, scope="any"):
                time.sleep(_WARM_UP)
        for name in list(rates) * bench.runs:
            with running(name, bench, seeds, "--keep", "body", delay=1, scope="any"):
                time.sleep(_WARM_UP)
                web.requests()
                time.sleep(_WINDOW)
                rates[name].append(len(web.requests()) / _WINDOW)
    compare("pages a second", {name: median(found) for name, found in rates.items()})


def chain(bench):
    """500 pages, each linking only to the next."""
    rates = {name: [] for name in bench.crawlers if name in (*OURS, "scrapy")}
    with servers.Synthetic(bench.folder, 1) as web:
        for name in list(rates) * bench.runs:
            crawl(name, bench, [web.origins[0] + "/chain/0"], "--keep", "body")
            times = [request[0] for request in web.requests()]
            if len(times) != CHAIN:
                sys.exit(f"{name} made {len(times)} requests, not {CHAIN}")
            rates[name].append((CHAIN - 1) / (times[-1] - times[0]))
    compare("pages a second, first request to last", {name: median(found) for name, found in rates.items()})


def _per_cpu_second(bench, origins, peers, *flags):
    """The cost of starting is that of a crawl of one missing page, and is taken off."""
    names = [name for name in bench.crawlers if name in OURS or (name in peers and peer_command(name))]
    seeds, costs, expected = [origin + "/index.html" for origin in origins], {name: [] for name in names}, None
    if US in names:
        crawl(US, bench, seeds[:4], *flags)  # a broker that has been running has compiled its hot code
    for name in names * bench.runs:
        start = crawl(name, bench, [origins[0] + "/absent"], *flags)
        run = crawl(name, bench, seeds, *flags)
        pages = set(run.pages)
        expected = expected or pages
        if pages != expected:
            odd = sorted(pages ^ expected)[:5]
            sys.exit(f"{name} got {len(pages)} pages and {names[0]} {len(expected)}; for example {odd}")
        if doubled := len(run.pages) - len(pages):  # Colly does it now and then
            (sys.exit if name == US else print)(f"  {name} wrote {doubled} pages twice")
        costs[name].append(run.cost_per_page(start))
    print(f"  each got the same {len(expected):,} pages")
    print_our_costs(costs)
    compare("pages per CPU-second", {name: 1 / median(map(sum, found)) for name, found in costs.items()})


def print_our_costs(costs):
    """`costs` has, for each crawler, the `cost_per_page` of each run."""
    for name in OURS:
        if name in costs:
            own, broker = (median(part) * 1e6 for part in zip(*costs[name], strict=True))
            print(f"  {name}: {own:.0f} µs a page in its own processes, {broker:.0f} µs in the broker")


def compare(unit, rates, notes=None):
    for name, rate in rates.items():
        ratio = f"; {US} does {rates[US] / rate:.2f} times that" if name != US and US in rates else ""
        note = f"; {notes[name]}" if notes else ""
        print(f"  {name}: {rate:,.1f} {unit}{ratio}{note}")
