"""What the shared limits cost, and how much of the allowed rate two workers reach: python -m bench.limits"""

import contextlib
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from bench import servers
from bench.crawlers import cpu_of
from crawlstream.local.broker import LocalBroker
from tests.support.jobs import Submitter, new_name
from tests.support.names import serve_names, tenants
from tests.support.processes import Worker, until
from tests.support.redis import RedisServer
from tests.support.sites import Site, gaps, page

SECONDS = 6


@contextlib.contextmanager
def crawl(folder, broker, count, **settings):
    submitter = Submitter(broker.address, prefix := new_name("bench"))
    settings |= {"brokers": broker.address, "prefix": prefix, "state": folder / "state"}
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(folder / f"{number}.log", **settings)) for number in range(count)]
        until(lambda: all(len(worker.partitions or ()) == 4 // count for worker in workers), "the workers")
        yield submitter, workers


def cost(folder, broker, hosts, **settings):
    """Requests a second, and the worker's microseconds of CPU for each. Every host has an address of its own."""
    with (
        servers.Synthetic(folder, hosts) as web,
        crawl(folder, broker, 1, allow_networks=servers.NETWORK, **settings) as (submitter, [worker]),
    ):
        submitter.submit("job", [origin + "/plain/0" for origin in web.origins], delay=0.1, adaptive=False)
        time.sleep(2)
        web.requests()
        before = cpu_of(worker.popen.pid)
        time.sleep(SECONDS)
        used, count = cpu_of(worker.popen.pid) - before, len(web.requests())
    return count / SECONDS, used / count * 1e6


def shares(folder, broker, redis):
    dns = serve_names()
    with crawl(folder, broker, 2, redis_url=redis.url, nameservers=dns.address) as (submitter, _):
        for option, value in ("ip_delay", 0.1), ("ip_delay", 0.5), ("max_rate", 20), ("max_rate", 200):
            with Site(lambda request: page()) as web:
                origins = tenants(dns, web, submitter.partitioner, [0, 1, 2, 3] * 5)
                seeds = [f"{origin}/{number}" for origin in origins for number in range(200)]
                spec = submitter.submit(new_name("job"), seeds, delay=0, **{option: value})
                time.sleep(1)
                web.log.clear()
                time.sleep(SECONDS)
                found, allowed = gaps(web), value if option == "ip_delay" else 1 / value
                submitter.catalog.set_state(spec, "deleted")
            print(f"{option} {value}: {allowed / mean(found):.0%} of the allowed rate, least gap {min(found):.4f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, LocalBroker(Path(name)) as kafka, RedisServer(Path(name)) as shared:
        shares(Path(name), kafka, shared)
        for many in 20, 500:
            runs = [
                [cost(Path(name), kafka, many, **more) for more in ({}, {"redis_url": shared.url})] for _ in range(3)
            ]
            for label, figures in zip(("alone", "with Redis"), zip(*runs, strict=True), strict=True):
                rate, micros = map(median, zip(*figures, strict=True))
                print(f"{many} hosts, {label}: {rate:,.0f} requests a second, {micros:.0f} µs of CPU each")
