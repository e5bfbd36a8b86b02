"""CPU time of one fetch, against nginx on loopback. Run: python bench/fetch.py [--requests N] [--hosts N]"""

import argparse
import asyncio
import gzip
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from ipaddress import ip_network
from pathlib import Path

import trustme
import uvloop

from crawlstream.agents.fetch.fetcher import Fetcher, FetchOptions
from crawlstream.agents.fetch.gate import OpenGate
from crawlstream.schemas.http import Request

OPTIONS = FetchOptions("crawlstream/bench", timeout=60, max_body=10 << 20)
CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off; default_type text/html; keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.3;
    server {{ {plain} root .; location /close/ {{ alias ./; keepalive_timeout 0; }} }}
    server {{ {secure} root .; gzip_static on; location /close/ {{ alias ./; keepalive_timeout 0; }} }}
}}
"""


def page(size):
    """Markup that compresses about as well as a manual's."""
    chance = random.Random(size)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(300)]
    lines = (f'<p class="text">{" ".join(chance.choices(words, k=10))}</p>\n' for _ in range(size // 50))
    return "".join(lines).encode()[:size]


def free_ports(host):
    with socket.create_server((host, 0)) as one, socket.create_server((host, 0)) as two:
        return one.getsockname()[1], two.getsockname()[1]


@contextmanager
def nginx(folder, hosts, certificate=None):
    """Yields the plain port and the secure one. With no `certificate`, it makes one and has this process trust it."""
    plain, secure = free_ports(hosts[0])
    if certificate is None:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        os.environ["SSL_CERT_FILE"] = str(folder / "ca.pem")
        certificate = authority.issue_cert(*hosts)
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    for kilobytes in (14, 96):
        (folder / f"{kilobytes}.html").write_bytes(page(kilobytes * 1000))
        (folder / f"{kilobytes}.html.gz").write_bytes(gzip.compress(page(kilobytes * 1000)))
    (folder / "nginx.conf").write_text(
        CONFIG.format(
            plain="".join(f"listen {host}:{plain};" for host in hosts),
            secure="".join(f"listen {host}:{secure} ssl;" for host in hosts),
        )
    )
    server = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    try:
        while not (folder / "nginx.pid").exists():
            if server.poll() is not None:
                raise SystemExit("nginx did not start")
            time.sleep(0.05)
        yield plain, secure
    finally:
        server.terminate()
        server.wait()


async def measure(urls, size, requests, wrap=None):
    """The median, over five rounds, of CPU microseconds a request."""
    fetcher = Fetcher([ip_network("127.0.0.0/8")], wrap=wrap)

    async def repeat(url, times):
        for _ in range(times):
            response = await fetcher.fetch(Request(url), OPTIONS, OpenGate())
            if (response.status, len(response.body)) != (200, size):
                raise SystemExit(f"{url} gave status {response.status} and {len(response.body)} bytes")
            response.release()

    await asyncio.gather(*(repeat(url, 1) for url in urls))
    times, rounds = max(1, requests // 5 // len(urls)), []
    for _ in range(5):
        start = time.process_time()
        await asyncio.gather(*(repeat(url, times) for url in urls))
        rounds.append((time.process_time() - start) * 1e6 / (times * len(urls)))
    await fetcher.aclose()
    return statistics.median(rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--hosts", type=int, default=40, choices=range(1, 251), metavar="1..250")
    args = parser.parse_args()
    hosts = [f"127.0.77.{number + 1}" for number in range(args.hosts)]
    with tempfile.TemporaryDirectory() as folder, nginx(Path(folder), hosts) as (plain, secure):
        for title, url, kilobytes, share, wrap in (
            ("plain", f"http://HOST:{plain}", 14, 1, None),
            ("plain", f"http://HOST:{plain}", 96, 2, None),
            ("TLS and gzip", f"https://HOST:{secure}", 14, 2, None),
            ("TLS and gzip", f"https://HOST:{secure}", 96, 4, None),
            ("plain, as httpx request and response", f"http://HOST:{plain}", 14, 4, lambda transport: transport),
            ("plain, a new connection each", f"http://HOST:{plain}/close", 14, 10, None),
            ("TLS and gzip, a new connection each", f"https://HOST:{secure}/close", 14, 40, None),
        ):
            urls = [f"{url.replace('HOST', host)}/{kilobytes}.html" for host in hosts]
            cost = uvloop.run(measure(urls, kilobytes * 1000, args.requests // share, wrap))
            print(f"{cost:7.0f} CPU µs a request  {kilobytes} KB, {title}")


if __name__ == "__main__":
    main()
