"""Responses that are too large, too slow or without end."""

import asyncio

import pytest

from crawlstream.agents.fetch.response.decompressors import MAX_MEMBERS
from crawlstream.agents.fetch.response.head import MAX_FIELDS, MAX_HEAD
from crawlstream.schemas.http import FetchError, Request
from tests.agents.fetch.net import Gate, options, turns, until
from tests.agents.fetch.packing import PACKERS, markup, pack
from tests.agents.fetch.site import chunk, closing, endless, head, response

MIB = 1 << 20
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = head(b"Transfer-Encoding: chunked")
GZIPPED = head(b"Content-Encoding: gzip")
GZIP_HEADER = pack(b"", "gzip")[:10]
EMPTY_BLOCK = b"\0\0\0\xff\xff"

FRAMINGS = {
    "length": response,
    "chunked": lambda page: CHUNKED + chunk(page) + chunk(b""),
    "close": lambda page: head() + page,
} | {
    label: lambda page, label=label: response(pack(page, label), b"Content-Encoding: " + label.encode())
    for label in PACKERS
}


@pytest.mark.parametrize("limit", [10, 1 << 17, 300_000])
@pytest.mark.parametrize("framing", FRAMINGS)
async def test_a_body_is_cut_only_past_the_limit(net, framing, limit):
    page = markup(limit * 2)
    site = await net.serve(*(closing(FRAMINGS[framing](page[:size])) for size in (limit, limit + 1)))
    whole, cut = [await net.fetch(site.url, max_body=limit) for _ in range(2)]
    assert (whole.body, whole.cut, whole.note) == (page[:limit], False, None)
    assert (cut.body, cut.cut, cut.note) == (page[:limit], True, f"the body is over {limit} bytes")


ENDLESS_BODIES = {
    "plain": (head(), b"x", "over 1000 bytes"),
    "declared": (head(b"Content-Length: 1000000000000000"), b"x", "over 1000 bytes"),
    "chunks": (CHUNKED, chunk(b"x"), "over 1000 bytes"),
    "one chunk": (CHUNKED + b"f" * 30 + b"\r\n", b"x", "over 1000 bytes"),
    "gzip members": (GZIPPED, pack(b"x" * 100, "gzip"), "over 1000 bytes"),
    "chunk extensions": (CHUNKED, b"1;" + b"e" * 9000 + b"\r\nx\r\n", "bytes as sent"),
    "empty blocks": (GZIPPED + GZIP_HEADER, EMPTY_BLOCK, "bytes as sent"),
    "junk after gzip": (GZIPPED + pack(b"x", "gzip"), b"junk", "bytes as sent"),
    "empty members": (GZIPPED + pack(b"x", "gzip"), pack(b"", "gzip"), "coding is corrupt"),
}


@pytest.mark.parametrize("case", ENDLESS_BODIES)
async def test_a_body_that_never_ends_is_cut_and_hung_up_on(net, case):
    start, filler, note = ENDLESS_BODIES[case]
    site = await net.serve(endless(start, filler * (1 + 30_000 // len(filler))))
    result = await net.fetch(site.url, max_body=1000)
    assert result.cut
    assert result.note.endswith(note)
    assert set(result.body) <= set(b"x")
    await until(lambda: not site.writers)


@pytest.mark.parametrize(
    ("start", "filler", "detail"),
    [
        (b"HTTP/1.1 200 ", b"x", "the headers are over 256 KiB"),
        (OK + b"A: ", b"x", "the headers are over 256 KiB"),
        (OK, b"A: 1\r\n", "the headers are over 256 KiB"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n", "the headers are over 256 KiB"),
        (b"", b"\r\n", "the answer is not HTTP"),
        (CHUNKED, b"1", "a line between chunks is over 16 KiB"),
    ],
)
async def test_framing_that_never_ends_is_a_failure(net, start, filler, detail):
    error = await net.failure((await net.serve(endless(start, filler * 10_000))).url)
    assert error.reason == "bad_response"
    assert error.detail.startswith(detail)


async def test_trailers_that_never_end_cost_only_the_connection(net):
    site = await net.serve(endless(CHUNKED + chunk(b"page") + b"0\r\n", b"A: 1234567890\r\n" * 1000))
    result = await net.fetch(site.url)
    assert (result.body, result.cut) == (b"page", False)


@pytest.mark.parametrize(
    ("build", "most"),
    [
        (lambda size: OK + b"A: ".ljust(size - len(OK) - 4, b"x") + b"\r\n\r\n", MAX_HEAD),
        (lambda count: head(*[b"A: 1"] * count), MAX_FIELDS),
    ],
    ids=["bytes", "lines"],
)
async def test_the_largest_head(net, build, most):
    site = await net.serve(closing(build(most) + b"page"), closing(build(most + 1) + b"page"))
    assert (await net.fetch(site.url)).body == b"page"
    error = await net.failure(site.url)
    assert (error.reason, error.retryable) == ("bad_response", False)


async def test_an_outer_coding_is_limited_even_if_the_inner_gives_nothing(net):
    sent = pack(GZIP_HEADER + EMPTY_BLOCK * MIB, "zstd")
    error = await net.failure((await net.serve(response(sent, b"Content-Encoding: gzip, zstd"))).url, max_body=1000)
    assert error.detail.startswith("the body's zstd coding holds over")


async def test_the_most_members(net):
    site = await net.serve(response(pack(b"x", "zstd") * (MAX_MEMBERS + 1), b"Content-Encoding: zstd"))
    result = await net.fetch(site.url)
    assert (result.body, result.cut) == (b"x" * MAX_MEMBERS, True)


async def time_out(net, skip, sent, drip=b""):
    """Fetch from a server that sends `sent`, and then `drip` every 7 seconds."""
    gate = Gate()

    async def reply(writer):
        writer.write(sent)
        await until(lambda: not sent or "answered" in gate.calls)
        for _ in range(9):
            skip(7)
            writer.write(drip)
            await turns()

    return await net.fetch((await net.serve(reply)).url, gate)


@pytest.mark.parametrize(
    ("sent", "drip", "detail"),
    [
        (b"", b"", "no response in 60 s"),
        (OK, b"", "the headers did not end in 60 s"),
        (OK, b"A: 1\r\n", "the headers did not end in 60 s"),
        (head(status=102), head(status=102), "the headers did not end in 60 s"),
        (head(b"Content-Length: 9"), b"", "the body did not end in 60 s"),
        (GZIPPED + GZIP_HEADER, EMPTY_BLOCK, "the body did not end in 60 s"),
    ],
)
async def test_a_timeout_with_no_body_is_a_failure(net, skip, sent, drip, detail):
    with pytest.raises(FetchError, match=f"^timeout: {detail}$") as caught:
        await time_out(net, skip, sent, drip)
    assert caught.value.retryable


@pytest.mark.parametrize(
    ("sent", "drip"),
    [
        (head(b"Content-Length: 99") + b"half", b""),
        (head() + b"half", b"."),
        (CHUNKED + chunk(b"half"), chunk(b".")),
        (GZIPPED + GZIP_HEADER + b"\0\4\0\xfb\xffhalf", EMPTY_BLOCK),
    ],
)
async def test_a_timeout_in_the_body_cuts_it(net, skip, sent, drip):
    result = await time_out(net, skip, sent, drip)
    assert (result.body.rstrip(b"."), result.cut, result.note) == (b"half", True, "the body did not end in 60 s")
    assert result.elapsed >= 60


@pytest.mark.parametrize("sent", [CHUNKED + chunk(b"page") + b"0\r\n", GZIPPED + pack(b"page", "gzip")])
async def test_a_whole_body_is_not_cut_for_a_connection_that_lingers(net, skip, sent):
    result = await time_out(net, skip, sent)
    assert (result.body, result.cut) == (b"page", False)


async def test_a_connection_that_is_never_made(net, skip):
    failure = asyncio.create_task(net.failure(f"http://127.0.0.1:{net.black_hole().getsockname()[1]}/"))
    await turns()
    skip(61)
    assert str(await failure) == "timeout: no connection in 60 s"


async def test_each_request_on_a_kept_connection_has_its_own_timeout(net, skip):
    def after(seconds, sent):
        async def reply(writer):
            skip(seconds)
            await turns()
            writer.write(sent)

        return reply

    site = await net.serve(after(50, response()), after(500, response()), after(61, b""))
    assert [(await net.fetch(site.url, timeout=timeout)).body for timeout in (100, 1000)] == [b"page"] * 2
    assert ((await net.failure(site.url)).detail, site.connections) == ("no response in 60 s", 1)


@pytest.mark.usefixtures("each_loop")
async def test_a_timeout_on_the_real_clock(net):
    assert (await net.failure((await net.serve(b"")).url, timeout=0.05)).reason == "timeout"


@pytest.mark.parametrize("labels", [*([label] for label in PACKERS), ["gzip", "br"]], ids=",".join)
async def test_the_loop_keeps_turning_while_a_bomb_is_unpacked(net, labels):
    field = b"Content-Encoding: " + ",".join(labels).encode()
    site = await net.serve(response(pack(bytes(17 * MIB), *labels), field))
    task, ticks = asyncio.create_task(net.fetch(site.url, max_body=16 * MIB)), 0
    await until(lambda: site.requests)
    while not task.done():
        ticks += 1
        await asyncio.sleep(0)
    assert (task.result().body, task.result().cut) == (bytes(16 * MIB), True)
    assert ticks >= 32


async def test_a_full_budget_makes_a_body_wait_and_stops_its_clock(net, skip):
    net.configure(budget=MIB)
    site, gate = await net.serve(response(bytes(MIB))), Gate()
    held = await net.fetcher.fetch(Request(site.url), options(), Gate())
    waiting = asyncio.create_task(net.fetch(site.url, gate))
    await until(lambda: net.fetcher._budget._waiting)
    skip(1000)
    assert (await net.fetch((await net.serve()).url)).body == b"page"
    assert not waiting.done()
    held.release()
    assert ((await waiting).body, (await waiting).cut) == (bytes(MIB), False)


async def test_large_bodies_that_stall_hold_up_no_small_one(net):
    net.configure(budget=4 * MIB)
    stalling = await net.serve(head(b"Content-Length: %d" % (2 * MIB)) + bytes(MIB))
    stalled = [asyncio.create_task(net.fetch(stalling.url)) for _ in range(8)]
    await until(lambda: net.fetcher._budget._waiting >= 6)
    page = markup(300_000)
    site = await net.serve(*(closing(frame(page)) for frame in FRAMINGS.values()))
    assert [(await net.fetch(site.url)).body for _ in FRAMINGS] == [page] * len(FRAMINGS)
    for task in stalled:
        task.cancel()
    await asyncio.wait(stalled)
