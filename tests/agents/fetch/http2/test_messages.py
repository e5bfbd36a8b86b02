"""What one request over HTTP/2 sends, and what it makes of the answer."""

import asyncio
import gzip
import logging
import random
from dataclasses import replace

import pytest
from h2.errors import ErrorCodes
from hyperframe import frame as f

from crawlstream.agents.fetch.http2.h2_state import STREAM_WINDOW
from crawlstream.agents.fetch.http2.session import LARGE_WINDOW
from crawlstream.schemas.http import FetchError, Request
from tests.agents.fetch import site as plain
from tests.agents.fetch.http2.h2site import WINDOW, failure, fetch, hold, page, serve
from tests.agents.fetch.net import Gate, options, until
from tests.agents.fetch.packing import markup

TEXT = markup(300_000)
PACKED = gzip.compress(TEXT)
GZIP = (b"content-encoding", b"gzip")
H2 = options(http2=True, verify_tls=False)


def length(value):
    return b"content-length", str(value).encode()


def send(net, site, method, target="/", headers=(("Host", "a"),), body=b""):
    """Sends exactly these headers, as the httpx transport may."""
    request = Request(site.url[:-1] + target, method, headers, body)
    return asyncio.create_task(net.fetcher._router.send(request, H2, Gate()))


async def outcome(task):
    try:
        return replace(await task, elapsed=0)
    except FetchError as error:
        return error.reason, error.detail, error.retryable, error.partial and replace(error.partial, elapsed=0)


SAME = {
    "plain": (200, [length(4)], b"page", {}),
    "no length": (200, [], TEXT, {}),
    "empty": (200, [], b"", {}),
    "repeated": (200, [(b"a", b"1"), (b"set-cookie", b"x=1"), (b"a", b"2"), (b"set-cookie", b"y=2")], b"page", {}),
    "sloppy": (200, [(b"X-Big", b"  caf\xe9 "), (b"a b", b"1"), (b"connection", b"close"), (b"e", b"")], b"page", {}),
    "redirect": (302, [(b"location", b"https://next.test/caf\xc3\xa9#x")], b"", {}),
    "two locations": (301, [(b"location", b"/a"), (b"location", b"/b")], b"", {}),
    "not modified": (304, [length(500)], b"", {}),
    "invalid length": (200, [length("many")], b"page", {}),
    "lengths disagree": (200, [length(4), length(5)], b"page", {}),
    "longer than declared": (200, [length(2)], b"page", {}),
    "shorter than declared": (200, [length(9)], b"page", {}),
    "gzip": (200, [GZIP, length(len(PACKED))], PACKED, {}),
    "length before gzip": (200, [GZIP, length(len(TEXT))], PACKED, {}),
    "gzip ends early": (200, [GZIP], PACKED[:-200], {}),
    "not gzip": (200, [GZIP], b"<p>page", {}),
    "bomb": (200, [GZIP], gzip.compress(bytes(20 << 20), 1), {"max_body": 100_000}),
    "too long": (200, [], TEXT, {"max_body": 1000}),
    "just fits": (200, [], TEXT, {"max_body": len(TEXT)}),
    "unwanted": (200, [(b"content-type", b"image/png")], TEXT, {"content_types": ("text/html",)}),
    "many fields": (200, [(b"a", b"1")] * 2001, b"", {}),
}


@pytest.mark.parametrize("case", SAME)
async def test_the_outcome_is_that_of_http1_and_the_connection_lives_on(net, case):
    status, fields, body, changes = SAME[case]
    old = await net.serve(plain.closing(plain.head(*map(b": ".join, fields), status=status) + body))
    site = await serve(net, page(body, *fields, status=status), page(b"next"))
    assert await outcome(fetch(net, site.url, **changes)) == await outcome(fetch(net, old.url, **changes))
    assert (await fetch(net, site.url)).body == b"next"
    assert site.connections == 1


async def test_the_request_is_translated_and_no_credential_is_indexed_or_logged(net, caplog):
    caplog.set_level(logging.DEBUG)
    site = await serve(net)
    headers = (
        ("Host", "shop.test:8"),
        ("Connection", "keep-alive"),
        ("User-Agent", "me"),
        ("TE", "gzip"),
        ("Keep-Alive", "5"),
        ("Upgrade", "x"),
        ("Cookie", "s=hush"),
        ("Authorization", "Bearer hush"),
        ("X-Key", " hush "),
    )
    (await send(net, site, "GET", "/a?b=%20", headers)).release()
    [call] = site.calls
    assert [(*field, field.indexable) for field in call.fields] == [
        (b":method", b"GET", True),
        (b":authority", b"shop.test:8", True),
        (b":scheme", b"https", True),
        (b":path", b"/a?b=%20", False),
        (b"user-agent", b"me", True),
        (b"cookie", b"s=hush", False),
        (b"authorization", b"Bearer hush", False),
        (b"x-key", b"hush", False),
    ]
    assert call.ended
    assert call.peer.settings[f.SettingsFrame.ENABLE_PUSH] == 0
    assert "hush" not in caplog.text


async def test_a_posted_body_keeps_to_the_servers_windows(net):
    site = await serve(net, page(), hold, settings={WINDOW: 1000})
    await fetch(net, site.url)
    task = send(net, site, "POST", body=TEXT)
    _, call = await site.called(2)
    for stream_id, received in ((call.id, 1000), (0, 65535)):
        await call.peer.sync()
        assert len(call.body) == received
        call.peer.send(f.WindowUpdateFrame(stream_id, 1 << 20))
    await until(lambda: call.ended)
    assert call.body == TEXT
    call.head(status=204, end=True)
    assert (await task).status == 204


async def test_an_early_answer_ends_the_upload(net):
    site = await serve(net, page(b"", status=413))
    assert (await send(net, site, "POST", body=TEXT)).status == 413
    await until(lambda: site.calls[0].reset == ErrorCodes.CANCEL)


async def test_a_post_that_may_have_been_acted_on_is_not_repeated(net):
    site = await serve(net, page(), hold, page())
    await fetch(net, site.url)
    task = send(net, site, "POST", body=b"x")
    (await site.called(2))[1].peer.writer.close()
    assert (await outcome(task))[0] == "connect_error"
    assert len(site.calls) == 2


async def test_the_answer_to_head_has_no_body(net):
    site = await serve(net, page(b"", length(500)))
    response = await send(net, site, "HEAD")
    assert (response.body, response.cut, response.headers) == (b"", False, {"content-length": "500"})


async def test_hints_trailers_padding_and_strange_frames_are_passed_over(net):
    async def reply(call):
        call.head(("link", "</a>"), status=103)
        call.peer.send(b"\0\0\1\xee\0\0\0\0\0x", f.PriorityFrame(call.id, depends_on=call.id))
        call.block([("a", "1\r\nb: 2"), (":status", "200 OK"), (":odd", "1"), ("transfer-encoding", "chunked")])
        for _ in range(600):  # more than a window of nothing but padding
            await call.data(b"", padding=255)
            if call.sent > STREAM_WINDOW - 256:
                await until(lambda: call.peer.granted[call.id])
        await call.data(b"page", padding=9)
        call.block([("checksum", "1")], end=True)

    sloppy = {f.SettingsFrame.ENABLE_PUSH: 1, f.SettingsFrame.HEADER_TABLE_SIZE: 1 << 30, 0x99: 1}
    site, gate = await serve(net, reply, settings=sloppy), Gate()
    for _ in range(2):
        response = await fetch(net, site.url, gate)
        assert (response.status, response.body, response.note) == (200, b"page", None)
        assert response.headers == {"a": "1  b: 2", "transfer-encoding": "chunked"}
    assert (gate.calls, site.connections) == (["wait", "answered"] * 2, 1)


async def test_a_server_with_no_header_table(net):
    site = await serve(net, settings={f.SettingsFrame.HEADER_TABLE_SIZE: 0})
    await fetch(net, site.url)
    site.peers[0].send(f.SettingsFrame(0, {f.SettingsFrame.HEADER_TABLE_SIZE: 0}))
    await site.peers[0].sync()
    await fetch(net, site.url)
    assert site.peers[0].decoder.header_table_size == 0
    assert site.calls[1].fields == site.calls[0].fields


@pytest.mark.parametrize("changes", [{"max_body": 200_000}, {"content_types": ("text/html",)}])
async def test_a_body_that_is_not_wanted_is_reset_once(net, changes):
    site = await serve(net, page(bytes(8 << 20), ("content-type", "image/png")), page(b"next"))
    await fetch(net, site.url, **changes)
    assert (await fetch(net, site.url)).body == b"next"
    [peer], call = site.peers, site.calls[0]
    await peer.sync()
    assert [(frame.stream_id, frame.error_code) for frame in peer.received(f.RstStreamFrame)] == [
        (1, ErrorCodes.CANCEL)
    ]
    assert call.sent <= 200_000 + LARGE_WINDOW + STREAM_WINDOW


async def test_data_after_a_reset_is_given_back_to_the_connections_window(net):
    site = await serve(net, page(bytes(2000)))
    await fetch(net, site.url, max_body=1)
    [peer] = site.peers
    before = peer.granted[0]
    peer.send(*[f.DataFrame(1, bytes(16384))] * 100)
    await peer.sync()
    assert LARGE_WINDOW < peer.granted[0] - before <= 100 * 16384


async def no_status(call):
    call.block([("a", "1")], end=True)


async def body_first(call):
    await call.data(b"page")


async def endless_hints(call):
    for _ in range(100):
        call.head(("link", "x" * 3000), status=103)


async def broken_off(call):
    call.refuse(ErrorCodes.INTERNAL_ERROR)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (no_status, ("bad_response", "the response has no status", False)),
        (page(status="abc"), ("bad_response", "'abc' is not a final HTTP status", False)),
        (body_first, ("bad_response", "the body comes before the headers", False)),
        (endless_hints, ("bad_response", "the headers are over 256 KiB", False)),
        (broken_off, ("connect_error", "the server reset the request (INTERNAL_ERROR)", True)),
    ],
)
async def test_a_bad_answer_costs_only_its_own_request(net, reply, expected):
    site = await serve(net, hold, reply)
    other = fetch(net, site.url)
    [call] = await site.called(1)
    assert (await outcome(fetch(net, site.url)))[:3] == expected
    await page()(call)
    assert ((await other).body, site.connections) == (b"page", 1)


@pytest.mark.parametrize("fields", [[("a", "x" * 300_000)], [("a", "x" * 3000)] * 100], ids=["long", "bomb"])
async def test_headers_that_are_too_long_end_the_connection_and_other_requests_go_again(net, fields):
    site = await serve(net, page(b"", ("a", "x" * 200_000)), hold, page(b"", *fields), page(b"again"))
    assert len((await fetch(net, site.url)).headers["a"]) == 200_000
    other = fetch(net, site.url)
    await site.called(2)
    assert (await outcome(fetch(net, site.url)))[:3] == ("bad_response", "the headers are over 256 KiB", False)
    assert (await other).body == b"again"


@pytest.mark.parametrize("how", ["reset", "close"])
async def test_a_body_that_breaks_off_is_an_error_with_what_came(net, how):
    async def reply(call):
        call.head()
        await call.data(b"part")
        call.refuse(ErrorCodes.INTERNAL_ERROR) if how == "reset" else call.peer.writer.close()

    error = await failure(net, (await serve(net, reply)).url)
    assert (error.reason, error.retryable, error.partial.body, error.partial.cut) == (
        "bad_response",
        True,
        b"part",
        True,
    )


async def test_a_reset_with_no_error_ends_a_body(net):
    async def reply(call):
        call.head()
        await call.data(b"page")
        call.refuse(ErrorCodes.NO_ERROR)

    response = await fetch(net, (await serve(net, reply)).url)
    assert (response.body, response.cut) == (b"page", False)


async def test_random_frames_end_in_a_page_or_a_reason(net):
    rng = random.Random(9)

    async def reply(call):
        if rng.random() < 0.5:
            call.head()
        for _ in range(rng.randrange(4)):
            payload = bytes(rng.choice([0, 0, 1, 0x88, rng.randrange(256)]) for _ in range(rng.choice([0, 1, 4, 6, 8])))
            kind, flags = rng.randrange(11), rng.choice([0, 1, 4, 5, 8, rng.randrange(256)])
            stream_id = rng.choice([0, call.id, call.id, 2, 99])
            call.peer.send(len(payload).to_bytes(3) + bytes([kind, flags]) + stream_id.to_bytes(4) + payload)
        call.peer.writer.close()

    site, seen = await serve(net, reply), set()
    for _ in range(80):
        net.configure()
        result = await outcome(fetch(net, site.url))
        seen.add(result[0] if isinstance(result, tuple) else result.status)
    assert seen == {200, "bad_response", "connect_error"}
