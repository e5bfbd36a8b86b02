"""The `fetch` hook, around a real fetcher."""

import asyncio
import contextlib
import gzip
from dataclasses import replace

import httpx
import pytest

from crawlstream.agents.fetch.gate import PostponedError
from crawlstream.schemas.http import Request
from tests.agents.fetch.net import Gate, options, turns, until
from tests.agents.fetch.site import closing, head, response


@pytest.fixture
def use(net, plugins):
    return lambda *hooks, **more: net.configure(wrap=plugins(*({"fetch": hook} for hook in hooks), **more).wrap)


async def passing(request, send):
    return await send(request)


async def swallowing(request, send):
    with contextlib.suppress(BaseException):
        return await send(request)
    return httpx.Response(200, text="instead")


async def careless(request, send):
    with contextlib.suppress(Exception):
        return await send(request)


async def renaming(request, send):
    try:
        return await send(request)
    except Exception as error:
        raise RuntimeError("mine") from error


async def postpone():
    raise PostponedError


@pytest.mark.parametrize(
    "sent",
    [
        response(gzip.compress(b"page"), b"Content-Encoding: gzip", b"A: \xe9", b"A: 2", b"Set-Cookie: a=1"),
        response(b"", b"Location: /next", status=301),
        response(b"x" * 200),
    ],
)
async def test_hooks_that_do_nothing_change_nothing(net, use, sent):
    site = await net.serve(sent)
    plain = await net.fetch(site.url, max_body=100)
    use(passing, passing)
    assert replace(await net.fetch(site.url, max_body=100), elapsed=0) == replace(plain, elapsed=0)
    assert site.requests[0] == site.requests[1]


async def test_the_first_plugin_is_the_outermost(net, use):
    def tagging(tag):
        async def hook(request, send):
            request.headers["X"] = request.headers.get("X", "") + tag
            answer = (await send(request)).raise_for_status()
            return httpx.Response(200, headers=answer.headers, text=answer.text + tag)

        return hook

    use(tagging("a"), tagging("b"))
    site = await net.serve()
    assert (await net.fetch(site.url)).body == b"pageba"
    assert b"\r\nX: ab\r\n" in site.requests[0]


async def test_a_body_is_carried_and_its_length_is_true(net, use):
    bodies = []

    async def serve(reader, writer):
        lines = await reader.readuntil(b"\r\n\r\n")
        bodies.append((lines.split()[0], await reader.readexactly(int(lines.split(b"Content-Length: ")[1].split()[0]))))
        writer.write(response(b"page", b"Connection: close"))
        writer.close()

    async def hook(request, send):
        await send(request)
        return await send(httpx.Request("PUT", request.url, headers=request.headers, content=request.content * 2))

    use(hook)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        (await net.fetcher.fetch(Request(url, "POST", body=b"a\r\n\r\nb"), options(), Gate())).release()
    assert bodies == [(b"POST", b"a\r\n\r\nb"), (b"PUT", b"a\r\n\r\nb" * 2)]


@pytest.mark.parametrize("hook", [passing, swallowing, careless, renaming])
async def test_the_gate_has_the_last_word(net, use, hook):
    use(hook, hook)
    site = await net.serve()
    with pytest.raises(PostponedError):
        await net.fetch(site.url, Gate(postpone))
    gate = Gate(asyncio.Future)
    fetch = asyncio.create_task(net.fetch(site.url, gate))
    await until(lambda: gate.calls)
    fetch.cancel()
    with pytest.raises(asyncio.CancelledError):
        await fetch
    assert site.requests == []


@pytest.mark.parametrize("hook", [passing, careless, renaming])
async def test_a_failed_request_keeps_its_reason(net, use, hook):
    use(hook, hook)
    error = await net.failure((await net.serve(closing(head(b"Content-Length: 9") + b"page"))).url)
    assert (error.reason, error.retryable, error.partial.body) == ("bad_response", True, b"page")
    refused = await net.serve(address="127.0.0.2")
    assert ((await net.failure(refused.url)).reason, refused.connections) == ("private_address", 0)


async def test_a_hook_may_answer_in_place_of_a_failure(net, use):
    use(swallowing)
    assert (await net.fetch((await net.serve(closing(b""))).url)).body == b"instead"


async def test_time_in_send_is_not_the_hooks(net, use):
    use(passing, passing, timeout=0.2)
    assert (await net.fetch((await net.serve()).url, Gate(lambda: asyncio.sleep(0.5)))).body == b"page"


async def endless():
    yield b"start"
    await asyncio.Future()


async def for_ever(request, send):
    while True:
        with contextlib.suppress(Exception):
            await send(request)


async def hang_after(request, send):
    await send(request)
    await asyncio.Future()


async def own_client(request, send):
    raise httpx.ConnectError("my own service is down")


def answering(answer):
    async def hook(request, send):
        return answer()

    return hook


@pytest.mark.parametrize(
    ("hook", "detail"),
    [
        (answering(lambda: None), "returned None, not an httpx.Response"),
        (answering(lambda: httpx.Response("200")), "returned a response whose status is not of three digits"),
        (answering(lambda: httpx.Response(200, content=endless())), "did not end in 0.3 s"),
        (hang_after, "did not end in 0.3 s"),
        (own_client, "raised ConnectError: my own service is down"),
        (for_ever, "sent more than 10 requests"),
        (lambda request, send: send(str(request.url)), "sent str, not an httpx.Request"),
        (lambda request, send: send(httpx.Request("HEAD", request.url)), "sent a request that is not valid"),
    ],
)
async def test_a_hooks_fault_is_named_through_an_outer_one(net, use, hook, detail):
    use(swallowing, hook, timeout=0.3)
    error = await net.failure((await net.serve()).url)
    assert (error.reason, error.retryable) == ("plugin_error", False)
    assert error.detail.startswith(f"fetch of b {detail}")


async def test_another_origin_is_refused(net, use):
    site = await net.serve()
    other = await net.serve()
    use(lambda request, send: send(httpx.Request("GET", other.url, headers=request.headers)))
    assert (await net.failure(site.url)).detail == f"fetch of a sent a request to another origin, {other.url[:-1]}"
    assert other.connections == 0


async def test_requests_go_one_at_a_time_and_none_after_the_fetch(net, use):
    kept = []

    async def hook(request, send):
        first, _ = await asyncio.gather(send(request), send(request))
        kept.extend([send(request), asyncio.create_task(send(request))])
        await asyncio.sleep(0)
        return first

    use(hook)
    site = await net.serve()
    gate = Gate(turns)
    await net.fetch(site.url, gate)
    with pytest.raises(RuntimeError, match="after its fetch has ended"):
        await kept[0]
    await turns(30)
    assert (gate.calls[:4], len(site.requests), kept[1].cancelled()) == (["wait", "answered"] * 2, 2, True)


async def test_a_second_request_that_is_always_postponed_does_not_go_round_for_ever(net, use):
    def once():
        return (gate := Gate(lambda: postpone() if "answered" in gate.calls else turns()))

    use(passing, for_ever)
    site = await net.serve()
    for _ in range(2):
        with pytest.raises(PostponedError):
            await net.fetch(site.url, once())
    assert "fetch of b sends again, and the host's delay" in (await net.failure(site.url, once())).detail


async def test_the_log_holds_no_header(net, use, caplog):
    async def hook(request, send):
        raise ValueError(request.headers["cookie"])

    use(hook)
    await net.failure((await net.serve()).url, cookie="session=hush")
    assert "fetch of a raised ValueError" in caplog.text and "hush" not in caplog.text


@pytest.mark.parametrize(("hook", "is_logged"), [(passing, False), (careless, False), (renaming, True)])
async def test_a_hooks_own_error_after_a_failed_request_is_logged(net, use, caplog, hook, is_logged):
    use(hook)
    error = await net.failure((await net.serve(closing(head(b"Content-Length: 9") + b"page"))).url)
    assert error.reason == "bad_response"
    assert ("fetch of a" in caplog.text) == is_logged
    assert (", in renaming" in caplog.text) == is_logged
