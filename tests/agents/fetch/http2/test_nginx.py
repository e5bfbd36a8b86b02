"""HTTP/2 against a real nginx."""

import asyncio
from collections import Counter

import pytest

from tests.agents.fetch.packing import markup
from tests.support.nginx import Nginx

PAGES = {f"{size}.html": markup(size) for size in (10, 16_384, 70_000, 400_000, 3_000_000)}


@pytest.fixture
def nginx(tmp_path, monkeypatch):
    def make(directives="", **keywords):
        server = Nginx(tmp_path, PAGES, directives, **keywords)
        monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
        return server

    return make


async def fetch_all(net, server, names):
    response = await asyncio.gather(*(net.fetch(server / name, http2=True) for name in names))
    assert [(each.status, each.body) for each in response] == [(200, PAGES[name]) for name in names]
    return response


@pytest.mark.usefixtures("each_loop")
@pytest.mark.parametrize("coding", [None, "gzip"])
async def test_pages_of_every_size_share_one_connection(net, nginx, coding):
    net.configure(budget=4 << 20)
    with nginx("http2_max_concurrent_streams 6;" + "gzip on; gzip_min_length 0;" * bool(coding)) as server:
        response = await fetch_all(net, server, [*PAGES] * 3)
        log = server.log(15)
    assert {each.headers.get("content-encoding") for each in response} == {coding}
    assert [(entry.protocol, entry.connection) for entry in log] == [("HTTP/2.0", log[0].connection)] * 15


@pytest.mark.parametrize("each", [1, 7])
async def test_nothing_is_lost_or_served_twice_when_nginx_ends_connections(net, nginx, each):
    with nginx(f"keepalive_requests {each};") as server:
        await fetch_all(net, server, ["10.html", "400000.html"] * 14)
        log = server.log(28)
    assert list(Counter(entry.connection for entry in log).values()) == [each] * (28 // each)


async def test_cut_and_skipped_bodies_keep_the_connection(net, nginx):
    with nginx() as server:
        cut = await net.fetch(server / "3000000.html", http2=True, max_body=200_000)
        skipped = await net.fetch(server / "3000000.html", http2=True, content_types=("image/*",))
        await fetch_all(net, server, ["70000.html"])
        assert len({entry.connection for entry in server.log(3)}) == 1
    assert (cut.body, cut.cut, skipped.skipped) == (PAGES["3000000.html"][:200_000], True, True)


@pytest.mark.parametrize(("offered", "wanted"), [(True, False), (False, True)])
async def test_it_takes_both_sides(net, nginx, offered, wanted):
    with nginx(http2=offered) as server:
        for _ in range(2):
            await net.fetch(server / "10.html", http2=wanted)
        log = server.log(2)
    assert [(entry.protocol, entry.connection) for entry in log] == [("HTTP/1.1", log[0].connection)] * 2
