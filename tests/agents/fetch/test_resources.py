"""Memory, file descriptors and cancellation."""

import asyncio
import gc
import itertools
import json
import ssl
import subprocess
import sys
import zlib
from pathlib import Path

import brotli
import psutil
import pytest
import trustme

from tests.agents.fetch.net import Gate, turns, until
from tests.agents.fetch.packing import markup, pack
from tests.agents.fetch.site import chunk, closing, endless, head, response

MIB = 1 << 20
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


async def capped(net, urls, **settings):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    command = [sys.executable, "-m", "tests.agents.fetch.capped", f"--nameserver={net.dns.address}", *flags, *urls]
    child = await asyncio.to_thread(
        subprocess.run, command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=200
    )
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout), child.stderr


def bombs():
    """Each holds 128 MiB or more."""
    block, deflater, packer = bytes(MIB), zlib.compressobj(wbits=31), brotli.Compressor(quality=2, lgwin=24)
    start, more = (deflater.compress(block) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return {
        b"gzip": start + more * 1024,
        b"gzip, gzip": pack(start + more * 4096, "gzip"),
        b"zstd": pack(bytes(16 * MIB), "zstd") * 64,
        b"br": b"".join(packer.process(block) for _ in range(128)) + packer.finish(),
    }


@linux_only
async def test_bombs_under_a_memory_cap(net):
    sites = [await net.serve(response(sent, b"Content-Encoding: " + label)) for label, sent in bombs().items()]
    urls = [site.url for site in sites] * 12
    results, _ = await capped(net, urls, budget=16 * MIB, max_body=4 * MIB, spare_memory=96 * MIB)
    assert results == [f"{4 * MIB} cut"] * len(urls)


@linux_only
async def test_many_hosts_send_far_more_than_memory_holds(net):
    block = markup(1 << 16)
    replies = [
        endless(head(), block),
        endless(head(b"Content-Length: %d" % (9 * MIB)), block),
        endless(head(b"Transfer-Encoding: chunked"), chunk(block)),
        endless(head(b"Content-Encoding: gzip"), pack(block, "gzip")),
    ]
    sites = [await net.serve(replies[number % 4], address=f"127.0.9.{number + 1}") for number in range(120)]
    results, _ = await capped(
        net, [site.url for site in sites], budget=16 * MIB, max_body=2 * MIB, spare_memory=64 * MIB
    )
    assert results == [f"{2 * MIB} cut"] * len(sites)


async def test_fetches_wait_for_file_descriptors_and_blame_no_host(net):
    sites = [await net.serve() for _ in range(60)]
    urls = [site.url_for(f"site{site.port}.test") for site in sites]
    for site in sites:
        net.dns.add(f"site{site.port}.test", "127.0.0.1")
    results, log = await capped(net, urls, budget=MIB, max_body=MIB, spare_files=20)
    assert results == ["4 whole"] * len(sites)
    assert log.count("Out of file descriptors") == 1


def open_to(port):
    return [each for each in psutil.Process().net_connections("tcp") if each.raddr and each.raddr.port == port]


@pytest.mark.usefixtures("each_loop")
@pytest.mark.parametrize("way", ["plain", "tls", "httpx"])
async def test_a_fetch_that_is_cancelled_at_any_turn_leaves_nothing(net, way):
    server = None
    if way == "tls":
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trustme.CA().issue_cert("127.0.0.1").configure_cert(server)
    net.configure(wrap=(lambda transport: transport) if way == "httpx" else None)
    sent = response(pack(markup(1_200_000), "zstd"), b"Content-Encoding: zstd", b"Connection: close")
    site, held = await net.serve(closing(sent), tls=server), False
    gc.disable()  # a socket that only the collector would close counts as left behind
    try:
        for count in itertools.count():
            task = asyncio.create_task(net.fetch(site.url, Gate(lambda: turns(1)), verify_tls=False))
            await turns(count)
            held = held or net.fetcher.bytes_in_flight > 0
            if not task.cancel():
                break
            await asyncio.wait([task])
            assert (task.cancelled(), net.fetcher.bytes_in_flight) == (True, 0)
        await until(lambda: not open_to(site.port))
    finally:
        gc.enable()
    assert (task.result().body, held) == (markup(1_200_000), True)


@pytest.mark.usefixtures("each_loop")
async def test_cancelling_closes_every_connection_being_tried(net):
    net.configure(allow=["127.0.0.0/30"])
    port = net.black_hole().getsockname()[1]
    net.black_hole("127.0.0.2", port)
    net.dns.add("site.test", "127.0.0.1", "127.0.0.2")
    task = asyncio.create_task(net.fetch(f"http://site.test:{port}/"))
    await until(lambda: len(open_to(port)) == 4)  # two of them fill the backlogs
    task.cancel()
    await asyncio.wait([task])
    assert len(open_to(port)) == 2


async def test_a_cancelled_request_leaves_its_response_to_no_other(net):
    site = await net.serve(response(), b"", response(b"third"))
    await net.fetch(site.url)
    task = asyncio.create_task(net.fetch(site.url))
    await until(lambda: len(site.requests) == 2)
    task.cancel()
    await asyncio.wait([task])
    assert ((await net.fetch(site.url)).body, site.connections) == (b"third", 2)


@pytest.mark.usefixtures("each_loop")
async def test_closing_the_fetcher_closes_idle_connections_and_lookups(net):
    site = await net.serve()
    await net.fetch(site.url)
    net.dns.fail("slow.test", None)
    task = asyncio.create_task(net.fetch("http://slow.test/"))
    await until(lambda: net.dns.asked)
    task.cancel()
    await net.fetcher.aclose()
    assert (open_to(site.port), asyncio.all_tasks() - site.tasks) == ([], {asyncio.current_task()})
