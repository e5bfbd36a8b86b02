"""CPU time of one fetch over HTTP/1.1 and HTTP/2, from nginx with TLS on loopback. Run: python -m bench.http2"""

import asyncio
import statistics
import tempfile
import time
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

import uvloop

from bench.fetch import OPTIONS, page
from crawlstream.agents.fetch.fetcher import Fetcher
from crawlstream.agents.fetch.gate import OpenGate
from crawlstream.schemas.http import Request
from tests.support.nginx import Nginx

REQUESTS = {1000: 2000, 50_000: 2000, 1_000_000: 100}  # by the body's size
OPEN, RUNS = 4, 5


async def microseconds(url, http2, requests):
    fetcher, options = Fetcher([ip_network("127.0.0.0/8")]), replace(OPTIONS, http2=http2, verify_tls=False)

    async def fetch(count):
        for _ in range(count):
            response = await fetcher.fetch(Request(url), options, OpenGate())
            assert response.status == 200 and not response.cut
            response.release()

    await asyncio.gather(*(fetch(5) for _ in range(OPEN)))  # so that the handshakes are not counted
    started = time.process_time()
    await asyncio.gather(*(fetch(requests // OPEN) for _ in range(OPEN)))
    took = time.process_time() - started
    await fetcher.aclose()
    return took / requests * 1e6


if __name__ == "__main__":
    files = {f"{size}.html": page(size) for size in REQUESTS}
    with (
        tempfile.TemporaryDirectory() as folder,
        Nginx(Path(folder), files, "keepalive_requests 100000; access_log off;") as site,
    ):
        for size, requests in REQUESTS.items():
            url = site / f"{size}.html"
            runs = [[uvloop.run(microseconds(url, http2, requests)) for http2 in (False, True)] for _ in range(RUNS)]
            old, new = map(statistics.median, zip(*runs, strict=True))
            print(f"{size:>9,} bytes: HTTP/1.1 {old:,.0f} µs, HTTP/2 {new:,.0f} µs")
