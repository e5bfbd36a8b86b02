"""Workloads for the `crawl` command alone."""

import shutil
import sys
import time
from collections import Counter
from statistics import median

import psutil

from bench import servers
from bench.crawlers import US, bytes_in, crawl, running
from tests.support.processes import run, until


def demo(bench):
    """`crawlstream demo` in an empty folder, with Kafka already downloaded."""
    times = []
    for _ in range(bench.runs):
        (folder := bench.folder / "demo").mkdir()
        started = time.monotonic()
        run("demo", cwd=folder).check_returncode()
        times.append(time.monotonic() - started)
        shutil.rmtree(folder)
    print(f"  {median(times):.1f} s from nothing to finished")


def defaults(bench):
    """The PostgreSQL manual on 20 addresses with --delay 0 and every output, start-up included."""
    with servers.manual(bench.folder, servers.POSTGRESQL, 20) as origins:
        for workers in 1, 2:
            seeds = [origin + "/index.html" for origin in origins]
            runs = [crawl(US, bench, seeds, "--workers", workers) for _ in range(bench.runs)]
            if {len(set(each.pages)) for each in runs} | {len(each.pages) for each in runs} != {20 * 1169}:
                sys.exit("pages were lost or doubled")
            rate, peak = 20 * 1169 / median(each.seconds for each in runs), max(each.peak_bytes for each in runs)
            print(f"  --workers {workers}: {rate:,.0f} pages a second; the largest process had {peak / 1e6:.0f} MB")
            own, broker = (
                median(getattr(each, part) for each in runs) / (20 * 1169) * 1e6 for part in ("cpu", "broker_cpu")
            )
            print(f"    a page took {own:.0f} µs in its own processes and {broker:.0f} µs in the broker")
    print(f"  a page took {bytes_in(bench.folder / 'broker') / (2 * bench.runs * 20 * 1169):,.0f} bytes in Kafka")


def polite(bench):
    """300 hosts at --delay 1, beside 30 that hang and one with 500,000 URLs queued."""
    with servers.Synthetic(bench.folder, 331) as web:
        crowded, hanging, steady = web.origins[0], web.origins[1:31], web.origins[31:]
        seeds = [f"{crowded}/plain/{n}" for n in range(500_000)]
        seeds += [f"{origin}/hang/{n}" for origin in hanging for n in range(100)]
        with running(US, bench, seeds + [origin + "/plain/0" for origin in steady], delay=1):
            hosts = {origin[7:].partition(":")[0] for origin in steady}
            until(lambda: time.sleep(1) or hosts & {host for _, host, _ in web.requests()}, "the crawl", 300)
            time.sleep(40)
            times = {host: [] for host in hosts}
            for moment, host, _ in web.requests():
                times.get(host, []).append(moment)
    rate = sum((len(each) - 1) / (each[-1] - each[0]) for each in times.values()) / len(times)
    print(f"  the 300 ran at {rate:.1%} of the rate that the delay allows")


def soak(bench):
    """20 minutes of the broad workload on 500 hosts. It runs only when named."""
    with servers.Synthetic(bench.folder, 500) as web:
        seeds, pages = [origin + "/broad/0" for origin in web.origins], Counter()
        with running(US, bench, seeds, "--keep", "none", delay=1, scope="any") as command:
            [worker] = until(psutil.Process(command.pid).children, "the worker")
            for minute in range(2, 21, 2):
                time.sleep(120)
                pages.update(kind for _, _, kind in web.requests())
                memory, files = worker.memory_info().rss / 1e6, worker.num_fds()
                print(f"  minute {minute}: {pages.total():,} pages, {memory:.0f} MB, {files} open files", flush=True)
