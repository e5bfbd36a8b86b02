"""The request on the wire, kept connections and the gate."""

import asyncio
import select

import pytest

from crawlstream.agents.fetch import router
from crawlstream.agents.fetch.network.dialer import MAX_DIALS
from crawlstream.agents.fetch.network.pool import IDLE_SECONDS
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.urls import canonical
from tests.agents.fetch.net import Gate, options, turns, until
from tests.agents.fetch.site import chunk, closing, head, reset, response

both_loops = pytest.mark.usefixtures("each_loop")


async def resetting(writer):
    reset(writer)


@both_loops
async def test_the_request(net):
    site = await net.serve()
    net.dns.add("site.test", "127.0.0.1")
    await net.fetch(site.url_for("site.test") + "a?b", cookie="c=d; e=\xe9")
    assert site.requests == [
        b"GET /a?b HTTP/1.1\r\n"
        b"Host: site.test:%d\r\n"
        b"Connection: keep-alive\r\n"
        b"User-Agent: tester/1\r\n"
        b"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
        b"Accept-Encoding: gzip, deflate, br, zstd\r\n"
        b"Cookie: c=d; e=\xe9\r\n\r\n" % site.port
    ]


@pytest.mark.parametrize("wrap", [None, lambda transport: transport], ids=["direct", "httpx"])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("/news/page:2;a=b,c@d", "/news/page:2;a=b,c@d"),
        ("/tag/a%3Ab%2f%7e?next=%2Fa%2Fb", "/tag/a%3Ab%2f%7e?next=%2Fa%2Fb"),
        ("/100%?50%", "/100%?50%"),
        ("/a[0]?b[]={c}|d", "/a[0]?b[]={c}|d"),
        ("/a b?c d+e", "/a%20b?c%20d+e"),
        ("/crème?é#part", "/cr%C3%A8me?%C3%A9"),
        ("/a//b/?", "/a//b/?"),
        ("/?b=2&a=1&&a", "/?b=2&a=1&&a"),
    ],
)
async def test_the_target_is_sent_as_a_browser_spells_it(net, wrap, link, target):
    net.configure(wrap=wrap)
    site = await net.serve()
    await net.fetch(canonical(link, site.url))
    assert site.requests[0].startswith(f"GET {target} HTTP/1.1\r\n".encode())


async def test_no_value_can_start_a_header(net):
    site = await net.serve()
    await net.fetch(site.url, cookie="a=1\r\nX: 1", user_agent="bot\nY: é\0")
    assert b"\r\nUser-Agent: bot Y: \xc3\xa9 \r\n" in site.requests[0]
    assert site.requests[0].endswith(b"\r\nCookie: a=1  X: 1\r\n\r\n")


@pytest.mark.parametrize(
    "url",
    ["{}/a b", "{}/a\r\nX: 1", "{}/é", "{}", "{}?a", "{}99999/", "ftp://127.0.0.1/", "http://", "http:///a", ""],
)
async def test_a_url_that_is_not_canonical_sends_nothing(net, url):
    site = await net.serve()
    error = await net.failure(url.format(site.url[:-1]))
    assert (error.detail, error.retryable, site.connections) == ("not a valid http or https URL", False, 0)


@both_loops
@pytest.mark.parametrize(
    ("first", "kept"),
    [
        (response(), True),
        (response(status=500), True),
        (head(status=204), True),
        (head(b"Transfer-Encoding: chunked") + chunk(b"page") + b"0\r\nA: 1\r\n\r\n", True),
        (b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n", True),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", False),
        (response(b"page", b"Connection: Upgrade, Close"), False),
        (response() + response(b"unasked"), False),
        (head(b"Transfer-Encoding: chunked") + chunk(b"") + response(b"unasked"), False),
        (head(status=204) + b"page", False),
    ],
)
async def test_which_connections_are_kept(net, first, kept):
    site = await net.serve(first, response(b"second"))
    await net.fetch(site.url)
    assert (await net.fetch(site.url)).body == b"second"
    assert site.connections == (1 if kept else 2)


async def test_names_on_one_address_share_no_connection(net):
    site = await net.serve()
    for name in ("a.test", "b.test") * 2:
        net.dns.add(name, "127.0.0.1")
        await net.fetch(site.url_for(name))
    assert site.connections == 2


@both_loops
async def test_fetches_at_once_each_get_their_own_response(net):
    sites = [await net.serve(response(b"%d," % number * 40_000)) for number in range(5)]
    for _ in range(2):
        results = await asyncio.gather(*(net.fetch(site.url) for site in sites * 4))
        assert [result.body for result in results] == [b"%d," % number * 40_000 for number in range(5)] * 4
    assert [site.connections for site in sites] == [4] * 5


@both_loops
@pytest.mark.parametrize(
    "disturb",
    [lambda writer: writer.close(), reset, lambda writer: writer.write(response(b"unasked"))],
    ids=["closed", "reset", "spoke"],
)
async def test_a_connection_that_is_disturbed_while_idle_is_dropped(net, disturb):
    site = await net.serve()
    await net.fetch(site.url)
    disturb(site.writers[0])
    await until(lambda: not site.writers)
    assert (await net.fetch(site.url)).body == b"page"
    assert (site.connections, len(site.requests)) == (2, 2)


@both_loops
@pytest.mark.parametrize(
    "stale", [closing(b""), resetting, closing(response(b"", status=408))], ids=["closed", "reset", "408"]
)
async def test_a_request_that_meets_a_stale_connection_is_sent_again_through_the_gate(net, stale):
    site = await net.serve(response(), stale, response(b"again"))
    await net.fetch(site.url)
    gate = Gate()
    assert (await net.fetch(site.url, gate)).body == b"again"
    assert (gate.calls, site.connections) == (["wait", "wait", "answered"], 2)


async def test_408_on_a_new_connection_is_a_response(net):
    site = await net.serve(response(status=408))
    assert ((await net.fetch(site.url)).status, len(site.requests)) == (408, 1)


@both_loops
@pytest.mark.parametrize("reply", [closing(b""), resetting], ids=["closed", "reset"])
async def test_a_new_connection_that_gives_no_answer_is_not_tried_again(net, reply):
    site, gate = await net.serve(reply), Gate()
    error = await net.failure(site.url, gate)
    assert (error.reason, error.retryable, gate.calls, len(site.requests)) == ("connect_error", True, ["wait"], 1)


@pytest.mark.parametrize("overrun", [b"</body></html>", b"the end of the page before"])
async def test_the_overrun_of_one_response_is_not_taken_for_the_next(net, overrun):
    site = await net.serve(response(), closing(overrun + response()))
    await net.fetch(site.url)
    error = await net.failure(site.url)
    assert (error.reason, error.retryable) == ("bad_response", True)


@both_loops
async def test_a_reset_is_not_the_end_of_a_body(net):
    gate = Gate()

    async def reply(writer):
        writer.write(head() + b"half")
        await until(lambda: "answered" in gate.calls)
        reset(writer)

    error = await net.failure((await net.serve(reply)).url, gate)
    assert (error.reason, error.retryable, error.partial.body) == ("bad_response", True, b"half")


@both_loops
async def test_a_refused_connection(net):
    port, gate = net.reserve().getsockname()[1], Gate()
    error = await net.failure(f"http://127.0.0.1:{port}/", gate)
    assert str(error) == f"connect_error: connection refused (127.0.0.1 port {port})"
    assert (error.retryable, gate.calls) == (True, [])


async def test_idle_connections_expire(net, skip):
    site = await net.serve()
    for _ in range(3):
        await net.fetch(site.url)
        skip(IDLE_SECONDS / 2)
        await turns()
    assert site.connections == 1
    skip(IDLE_SECONDS)
    await until(lambda: not site.writers)


async def test_the_longest_idle_connection_makes_room(net, monkeypatch):
    monkeypatch.setattr(router, "MAX_IDLE", 2)
    net.configure()
    a, b, c = [await net.serve() for _ in range(3)]
    for site in (a, b, a, c, a, c, b):
        await net.fetch(site.url)
    assert (a.connections, b.connections, c.connections) == (1, 2, 1)


@both_loops
async def test_the_gate_is_asked_once_connected_and_the_write_follows_in_the_same_turn(net):
    listener = net.reserve()
    listener.listen()
    peer = received = None

    def check():
        nonlocal received
        received = peer.recv(1000)  # blocks the loop, so a write that was left for later would never come
        peer.sendall(response())

    async def waiting():
        nonlocal peer
        listener.settimeout(30)
        peer = listener.accept()[0]
        peer.settimeout(30)
        await turns()
        assert select.select([peer], [], [], 0)[0] == []
        asyncio.get_running_loop().call_soon(check)

    await net.fetch(f"http://127.0.0.1:{listener.getsockname()[1]}/", Gate(waiting))
    peer.close()
    assert received.startswith(b"GET / ")


async def test_the_gate_hears_of_the_first_byte(net):
    gate, heard = Gate(), []

    async def reply(writer):
        await turns()
        heard.extend(gate.calls)
        writer.write(response()[:1])
        await until(lambda: "answered" in gate.calls)
        writer.write(response()[1:])

    assert (await net.fetch((await net.serve(reply)).url, gate)).body == b"page"
    assert (heard, gate.calls) == (["wait"], ["wait", "answered"])


@pytest.mark.parametrize("wrap", [None, lambda transport: transport], ids=["direct", "httpx"])
@pytest.mark.parametrize("kind", [LookupError, TimeoutError, OSError])
async def test_what_the_gate_raises_comes_out_and_nothing_is_sent(net, wrap, kind):
    async def refuse():
        raise kind("the gate's own")

    net.configure(wrap=wrap)
    site = await net.serve()
    with pytest.raises(kind, match="the gate's own"):
        await net.fetch(site.url, Gate(refuse))
    await until(lambda: site.connections and not site.writers)
    assert site.requests == []


async def test_time_at_the_gate_is_not_the_servers(net, skip):
    async def waiting():
        skip(1000)
        await turns()

    result = await net.fetch((await net.serve()).url, Gate(waiting))
    assert (result.body, result.elapsed < 1000) == (b"page", True)


@both_loops
@pytest.mark.parametrize("closings", [1, MAX_DIALS])
async def test_a_connection_that_closes_at_the_gate_is_replaced(net, closings):
    site = await net.serve()

    async def waiting():
        if len(gate.calls) <= closings:
            await until(lambda: site.writers)
            site.writers[0].write_eof()
            await until(lambda: not site.writers)  # the fetcher has closed its side too

    gate = Gate(waiting)
    if closings < MAX_DIALS:
        assert (await net.fetch(site.url, gate)).body == b"page"
        assert (gate.calls, len(site.requests)) == (["wait", "wait", "answered"], 1)
    else:
        error = await net.failure(site.url, gate)
        assert (error.reason, error.retryable, site.requests) == ("connect_error", True, [])


@pytest.mark.parametrize("changes", [{"method": "GET / HTTP/1.1\r\nX:"}, {"headers": (("A\r\nB", "1"),)}])
async def test_a_method_or_header_name_that_is_no_token_is_not_sent(net, changes):
    site = await net.serve()
    with pytest.raises(FetchError, match="setup_error"):
        await net.fetcher.fetch(Request(site.url, **changes), options(), Gate())
    assert site.connections == 0
