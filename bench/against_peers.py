"""Workloads on which crawlstream and its peers take turns."""

import sys
import time
from statistics import median

from bench import servers
from bench.crawlers import OURS, US, crawl, peer_command, running
from bench.synthetic import CHAIN

_WARM_UP, _WINDOW = 20, 30


def postgresql(bench):
    """The PostgreSQL manual on 40 addresses."""
    with servers.manual(bench.folder, servers.POSTGRESQL, 40) as origins:
        _per_cpu_second(bench, origins)


def python(bench):
    """The Python manual on 8 addresses, over TLS with gzip."""
    with servers.manual(bench.folder, servers.PYTHON, 8, tls=True) as origins:
        _per_cpu_second(bench, origins)


def broad(bench):
    """5,000 hosts, 50 links a page, replies after 100 ms, a delay of 1 s."""
    rates = {name: [] for name in bench.crawlers if name in (*OURS, "scrapy")}
    if "scrapy" in rates:
        rates["scrapy-fifo"] = []
    with servers.Synthetic(bench.folder, 5000) as web:
        seeds = [origin + "/broad/0" for origin in web.origins]
        for name in list(rates) * bench.runs:
            with running(name, bench, seeds, "--keep", "body", delay=1, scope="any"):
                time.sleep(_WARM_UP)
                web.requests()
                time.sleep(_WINDOW)
                rates[name].append(len(web.requests()) / _WINDOW)
    _compare("pages a second", {name: median(found) for name, found in rates.items()})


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
    _compare("pages a second, first request to last", {name: median(found) for name, found in rates.items()})


def _per_cpu_second(bench, origins):
    """The cost of starting is that of a crawl of one missing page, and is taken off."""
    names = [name for name in bench.crawlers if name in OURS or peer_command(name)]
    seeds, costs, expected = [origin + "/index.html" for origin in origins], {name: [] for name in names}, None
    if US in names:
        crawl(US, bench, seeds[:4], "--keep", "body")  # a broker that has been running has compiled its hot code
    for name in names * bench.runs:
        start = crawl(name, bench, [origins[0] + "/absent"], "--keep", "body")
        run = crawl(name, bench, seeds, "--keep", "body")
        pages = set(run.pages)
        expected = expected or pages
        if pages != expected:
            odd = sorted(pages ^ expected)[:5]
            sys.exit(f"{name} got {len(pages)} pages and {names[0]} {len(expected)}; for example {odd}")
        if doubled := len(run.pages) - len(pages):  # Colly does it now and then
            (sys.exit if name == US else print)(f"  {name} wrote {doubled} pages twice")
        costs[name].append([cpu / len(expected) for cpu in (run.cpu - start.cpu, run.broker_cpu - start.broker_cpu)])
    print(f"  each got the same {len(expected):,} pages")
    for name in OURS:
        if name in costs:
            own, broker = (median(part) * 1e6 for part in zip(*costs[name], strict=True))
            print(f"  {name}: {own:.0f} µs a page in its own processes, {broker:.0f} µs in the broker")
    _compare("pages per CPU-second", {name: 1 / median(map(sum, found)) for name, found in costs.items()})


def _compare(unit, rates):
    for name, rate in rates.items():
        ratio = f"; {US} does {rates[US] / rate:.2f} times that" if name != US and US in rates else ""
        print(f"  {name}: {rate:,.0f} {unit}{ratio}")
