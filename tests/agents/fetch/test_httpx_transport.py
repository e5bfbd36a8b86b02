"""The fetcher's httpx transport, under a client and under `wrap`."""

import asyncio
import itertools
from dataclasses import replace

import httpx
import pytest

from crawlstream.schemas.http import Request
from tests.agents.fetch.net import Gate, options, until
from tests.agents.fetch.packing import markup, pack
from tests.agents.fetch.site import closing, head, response


def wrapping(handle):
    """A `wrap` that answers with `handle(request, send)`."""
    return lambda inner: httpx.MockTransport(lambda request: handle(request, inner.handle_async_request))


class Stream(httpx.AsyncByteStream):
    closed = False

    def __init__(self, pieces, hang=False):
        self.pieces, self.hang, self.hanging = pieces, hang, False

    async def __aiter__(self):
        for piece in self.pieces:
            yield piece
        if self.hang:
            self.hanging = True
            await asyncio.Future()

    async def aclose(self):
        self.closed = True


def answering(make):
    """A `wrap` that leaves the fetcher's transport out."""

    class Replacement(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            return make(request)

    return lambda _: Replacement()


async def test_a_client_on_the_transport(net):
    site = await net.serve(
        response(b"", b"Location: /next", b"Set-Cookie: a=1", status=302),
        response(pack(b"page", "br"), b"Content-Encoding: br", b"X: 1", b"X: 2"),
    )
    async with httpx.AsyncClient(transport=net.fetcher.transport, follow_redirects=True) as client:
        result = await client.get(site.url, headers={"X-Mine": "yes"})
    assert (result.text, result.headers.get_list("x"), result.url.path) == ("page", ["1", "2"], "/next")
    assert result.extensions["fetched"].address == "127.0.0.1"
    assert b"\r\nX-Mine: yes\r\n" in site.requests[0]
    assert b"\r\nCookie: a=1\r\n" in site.requests[1]
    await net.fetch(site.url)
    assert site.connections == 1  # closing the client closed nothing


@pytest.mark.parametrize(
    ("reply", "kind", "reason"),
    [
        (closing(b""), httpx.ConnectError, "connect_error"),
        (closing(b"nonsense"), httpx.RemoteProtocolError, "bad_response"),
    ],
)
async def test_a_client_gets_the_errors_of_httpx(net, reply, kind, reason):
    site = await net.serve(reply)
    with pytest.raises(kind) as caught:
        await httpx.AsyncClient(transport=net.fetcher.transport, timeout=60).get(site.url)
    assert caught.value.__cause__.reason == reason


async def test_a_client_sets_the_timeout(net, skip):
    async def silence(_):
        skip(101)

    with pytest.raises(httpx.ReadTimeout, match="no response in 100 s"):
        await httpx.AsyncClient(transport=net.fetcher.transport, timeout=100).get((await net.serve(silence)).url)


@pytest.mark.parametrize(
    "keywords", [{"method": "POST"}, {"method": "GET", "content": b"x"}, {"method": "GET", "headers": {"A\r\nB": "1"}}]
)
async def test_what_the_transport_does_not_send(net, keywords):
    site = await net.serve()
    with pytest.raises(httpx.LocalProtocolError):
        await httpx.AsyncClient(transport=net.fetcher.transport).request(url=site.url, **keywords)
    assert site.connections == 0


@pytest.mark.parametrize(
    "sent",
    [
        response(b"page", b"A: 1", b"A: \xe9", b"B:", b"Set-Cookie: a=\xe9", b"Set-Cookie: b=2"),
        response(pack(b"page", "gzip"), b"Content-Encoding: gzip"),
        response(b"", b"Location: /cr\xc3\xa8me", status=301),
        response(b"", b"Location: /a", b"Location: /b", status=301),
        response(b"x" * 200),
        response(b"page", b"Content-Type: video/mp4"),
        b"<p>No head",
    ],
)
async def test_a_wrapper_that_does_nothing_changes_nothing(net, sent):
    site, results = await net.serve(closing(sent)), []
    for wrap in (None, lambda transport: transport):
        net.configure(wrap=wrap)
        gate = Gate()
        result = await net.fetch(site.url, gate, "a=\xe9", max_body=100, content_types=("text/*",))
        results.append((replace(result, elapsed=0), gate.calls))
    assert results[0] == results[1]
    assert site.requests[0] == site.requests[1]


async def test_a_failure_passes_through_a_wrapper_whole(net):
    net.configure(wrap=lambda transport: transport)
    error = await net.failure((await net.serve(closing(head(b"Content-Length: 9") + b"page"))).url)
    assert (error.reason, error.retryable, error.partial.body) == ("bad_response", True, b"page")


async def test_a_wrapper_changes_the_request_and_the_response(net):
    async def handle(request, send):
        request.headers["Authorization"] = "Bearer x"
        body = await (await send(request)).aread()
        return httpx.Response(302, headers={"Location": "/x", "Set-Cookie": "a=1"}, content=body.upper())

    net.configure(wrap=wrapping(handle))
    site = await net.serve()
    result = await net.fetcher.fetch(Request(site.url), options(), Gate())
    assert b"\r\nAuthorization: Bearer x\r\n" in site.requests[0]
    assert (result.status, result.location, result.body) == (302, site.url + "x", b"PAGE")
    assert (result.set_cookies, net.fetcher.bytes_in_flight) == (["a=1"], 4)
    result.release()


async def test_a_request_that_a_wrapper_builds_anew_keeps_the_gate_and_the_limits(net):
    site, gate = await net.serve(), Gate()
    net.configure(wrap=wrapping(lambda _, send: send(httpx.Request("GET", site.url + "other"))))
    result = await net.fetch(site.url, gate, max_body=2)
    assert site.requests[0].startswith(b"GET /other ")
    assert (gate.calls, result.body, result.cut) == (["wait", "answered"], b"pa", True)


async def test_a_wrapper_that_asks_twice_does_not_wait_for_its_own_bytes(net):
    async def handle(request, send):
        first = await send(request)
        await send(request)
        return first

    net.configure(wrap=wrapping(handle), budget=1000)
    site, gate = await net.serve(response(markup(600_000)), response(markup(900_000), status=500)), Gate()
    result = await net.fetch(site.url, gate, max_body=800_000)
    assert (result.status, result.body, result.cut) == (200, markup(600_000), False)
    assert gate.calls == ["wait", "answered"] * 2


async def test_a_task_that_outlives_the_fetch_is_on_its_own(net):
    site, gate, later, go = await net.serve(), Gate(), [], asyncio.Event()

    async def refresh(request, send):
        await go.wait()
        return await send(request)

    async def handle(request, send):
        later.append(asyncio.create_task(refresh(request, send)))
        return httpx.Response(200, content=b"cached")

    net.configure(wrap=wrapping(handle))
    assert (await net.fetch(site.url, gate)).body == b"cached"
    go.set()
    assert ((await later[0]).status_code, gate.calls, net.fetcher.bytes_in_flight) == (200, [], 0)


@pytest.mark.parametrize(
    ("raised", "reason", "retryable"),
    [
        (httpx.ConnectTimeout("slow"), "timeout", True),
        (httpx.ProxyError("down"), "connect_error", True),
        (httpx.RemoteProtocolError("odd"), "bad_response", True),
        (httpx.DecodingError("odd"), "bad_response", False),
        (httpx.LocalProtocolError("wrong"), "connect_error", False),
    ],
)
async def test_a_wrappers_httpx_errors_get_a_reason(net, raised, reason, retryable):
    async def handle(request, send):
        await send(request)
        raise raised

    net.configure(wrap=wrapping(handle))
    error = await net.failure((await net.serve()).url)
    assert (error.reason, error.detail, error.retryable) == (reason, str(raised), retryable)


async def test_a_wrappers_bug_comes_out_as_it_is(net):
    async def handle(request, send):
        await send(request)
        raise KeyError("bug")

    net.configure(wrap=wrapping(handle))
    with pytest.raises(KeyError):
        await net.fetch((await net.serve()).url)


async def test_another_transport_is_told_the_timeout(net):
    net.configure(wrap=answering(lambda request: httpx.Response(200, json=request.extensions["timeout"]["read"])))
    assert (await net.fetch("http://site.test/", timeout=77)).body == b"77"


async def test_a_long_body_from_another_transport_is_cut_and_not_read_on(net):
    stream = Stream(itertools.repeat(b"x" * 100, 1000))
    net.configure(wrap=answering(lambda _: httpx.Response(200, stream=stream)))
    result = await net.fetch("http://site.test/", max_body=250)
    assert (result.body, result.cut, result.note) == (b"x" * 250, True, "the body is over 250 bytes")
    assert (stream.closed, len(list(stream.pieces))) == (True, 997)


async def test_a_body_from_another_transport_times_out(net, skip):
    stream = Stream([b"half"], hang=True)
    net.configure(wrap=answering(lambda _: httpx.Response(200, stream=stream)))
    failure = asyncio.create_task(net.failure("http://site.test/"))
    await until(lambda: stream.hanging)
    skip(61)
    assert (str(await failure), stream.closed) == ("timeout: the body did not end in 60 s", True)
