"""How requests share HTTP/2 connections, and what becomes of them when a connection goes wrong."""

import asyncio
import random
import ssl

import pytest
from h2.errors import ErrorCodes
from hyperframe import frame as f

from crawlstream.agents.fetch.deadline import Deadline
from crawlstream.agents.fetch.gate import AddressedGate
from crawlstream.agents.fetch.http2 import client
from crawlstream.agents.fetch.http2.h2_state import STREAM_WINDOW
from crawlstream.agents.fetch.http2.session import LARGE_WINDOW
from crawlstream.agents.fetch.response.budget import MemoryBudget
from crawlstream.schemas.http import FetchError, Request
from tests.agents.fetch.http2.h2site import MAX_STREAMS, failure, fetch, hold, page, serve
from tests.agents.fetch.net import Gate, options, turns, until


class Addressed(Gate, AddressedGate):
    def sending(self):
        self.calls.append(f"sending to {self.address}")

    def stale(self):
        self.calls.append("stale")


ASKED = ["wait", "sending to 127.0.0.1"]


async def echo(call):
    await page(call.path.encode())(call)


def refusing(code):
    async def reply(call):
        call.refuse(code)

    return reply


def going_away(code):
    async def reply(call):
        call.peer.goaway(0, code)

    return reply


async def hang_up(call):
    call.peer.writer.close()


async def bodies(tasks):
    return [response.body for response in await asyncio.gather(*tasks)]


@pytest.mark.usefixtures("each_loop")
async def test_first_requests_share_one_dial_and_are_answered_in_any_order(net):
    site = await serve(net, hold)
    tasks = [fetch(net, f"{site.url}{n}") for n in range(20)]
    for call in reversed(await site.called(20)):
        await echo(call)
    assert await bodies(tasks) == [b"/%d" % n for n in range(20)]
    assert site.connections == 1


async def test_a_job_that_verifies_never_uses_the_connection_of_one_that_does_not(net):
    site = await serve(net)
    await fetch(net, site.url)
    errors = await asyncio.gather(*(failure(net, site.url, verify_tls=True) for _ in range(3)))
    assert [(error.reason, error.retryable) for error in errors] == [("tls_error", False)] * 3
    assert len(site.calls) == 1


async def test_a_server_that_wants_a_client_certificate(net):
    site = await serve(net)
    site._tls.verify_mode = ssl.CERT_REQUIRED
    assert (await failure(net, site.url)).reason in ("tls_error", "connect_error")  # its alert may be lost in a reset
    assert site.calls == []


async def test_the_limit_on_streams_holds_and_waiting_for_one_takes_no_time(net, skip):
    site = await serve(net, hold, settings={MAX_STREAMS: 2})
    first = [fetch(net, site.url, timeout=1000) for _ in range(2)]
    calls = await site.called(2)
    gate = Gate()
    gone, third = fetch(net, site.url), fetch(net, site.url, gate, timeout=50)
    await calls[0].peer.sync()
    skip(100)
    gone.cancel()
    await calls[0].peer.sync()
    assert (len(site.calls), gate.calls) == (2, [])
    await page()(calls[0])
    for call in (await site.called(3))[1:]:
        await page()(call)
    assert await bodies([*first, third]) == [b"page"] * 3
    assert (await third).elapsed < 50


async def test_a_limit_that_falls_during_the_wait_at_the_gate(net):
    site, opened = await serve(net, hold, page()), asyncio.Event()
    first = fetch(net, site.url)
    [call] = await site.called(1)
    second = fetch(net, site.url, gate := Gate(opened.wait))
    await until(lambda: gate.calls)
    call.peer.send(f.SettingsFrame(0, {MAX_STREAMS: 1}))
    await call.peer.sync()
    opened.set()
    await call.peer.sync()
    assert len(site.calls) == 1
    await page()(call)
    assert (await bodies([first, second]), gate.calls) == ([b"page"] * 2, ["wait", "wait", "answered"])


async def test_a_server_that_allows_no_stream_times_out(net, skip):
    site = await serve(net)
    await fetch(net, site.url)
    site.peers[0].send(f.SettingsFrame(0, {MAX_STREAMS: 0}))
    await site.peers[0].sync()
    task = asyncio.create_task(failure(net, site.url))
    await turns()
    skip(61)
    assert (await task).detail == "the server took no request in 60 s"
    assert (await fetch(net, site.url)).body == b"page"


async def test_the_gate_is_passed_on_the_open_connection_and_may_refuse(net):
    site = await serve(net)

    async def postpone():
        await until(lambda: site.peers)
        await site.peers[0].sync()
        raise LookupError

    with pytest.raises(LookupError):
        await fetch(net, site.url, Gate(postpone))
    response = await fetch(net, site.url, gate := Addressed())
    assert (gate.calls, response.address) == ([*ASKED, "answered"], "127.0.0.1")
    assert (len(site.calls), site.connections) == (1, 1)


async def test_a_connection_that_closes_at_the_gate_is_replaced(net):
    site = await serve(net)

    async def close_the_first():
        if len(gate.calls) == 1:
            await until(lambda: site.peers)
            site.peers[0].goaway(0)
            await site.peers[0].sync()

    gate = Addressed(close_the_first)
    await fetch(net, site.url, gate)
    assert (gate.calls, len(site.calls), site.connections) == (["wait", *ASKED, "answered"], 1, 2)


@pytest.mark.parametrize("reply", [hang_up, going_away(0), refusing(ErrorCodes.REFUSED_STREAM)])
async def test_a_request_that_a_kept_connection_drops_goes_again_through_the_gate(net, reply):
    site = await serve(net, page(), reply, page(b"again"))
    await fetch(net, site.url)
    assert (await fetch(net, site.url, gate := Addressed())).body == b"again"
    assert (gate.calls, site.connections) == ([*ASKED, "stale", *ASKED, "answered"], 2)


@pytest.mark.parametrize(
    ("reply", "tries", "detail"),
    [
        (hang_up, 1, "the server closed the connection without answering"),
        (going_away(0), 3, "the server turns requests away with GOAWAY"),
        (going_away(11), 3, "the server turns requests away with GOAWAY (ENHANCE_YOUR_CALM)"),
        (refusing(ErrorCodes.REFUSED_STREAM), 3, "the server refuses the request (REFUSED_STREAM)"),
    ],
)
async def test_a_server_that_drops_every_request_is_not_pestered(net, reply, tries, detail):
    site = await serve(net, reply)
    error = await failure(net, site.url)
    assert (error.reason, error.detail, error.retryable, len(site.calls)) == ("connect_error", detail, True, tries)


async def test_a_server_that_takes_fewer_streams_than_it_says(net):
    site = await serve(net, hold, refusing(ErrorCodes.REFUSED_STREAM), page())
    tasks = [fetch(net, site.url) for _ in range(2)]
    call, _ = await site.called(2)
    for _ in range(2):
        await call.peer.sync()
    assert len(site.calls) == 2
    await page()(call)
    assert (await bodies(tasks), site.connections) == ([b"page"] * 2, 1)


async def test_after_goaway_the_promised_responses_end_and_the_rest_move(net):
    site = await serve(net, hold, hold, page(b"moved"))
    tasks = [fetch(net, site.url) for _ in range(2)]
    call, _ = await site.called(2)
    call.peer.goaway((1 << 31) - 1)
    call.peer.goaway(call.id)
    assert (await tasks[1]).body == b"moved"
    await page(long := bytes(3 << 20))(call)
    assert (await tasks[0]).body == long
    await until(lambda: len(site.writers) == 1)
    assert site.connections == 2
    assert not call.peer.received(f.RstStreamFrame)


async def test_a_server_without_http2_is_asked_once_and_again_after_an_hour(net, skip):
    site = await serve(net, protocols=["http/1.1"])
    assert await bodies([fetch(net, site.url) for _ in range(3)]) == [b"old"] * 3
    connections = site.connections
    site._tls.set_alpn_protocols(["h2", "http/1.1"])
    assert (await fetch(net, site.url)).body == b"old"
    assert site.connections == connections <= 3
    skip(3601)
    assert (await fetch(net, site.url)).body == b"page"


async def test_only_so_many_such_servers_are_remembered(net, monkeypatch):
    monkeypatch.setattr(client, "MAX_HTTP1_KEYS", 1)
    sites = [await serve(net, protocols=["http/1.1"]) for _ in range(2)]
    for site in sites:
        await fetch(net, site.url)
        site._tls.set_alpn_protocols(["h2", "http/1.1"])
    assert await bodies(fetch(net, site.url) for site in sites) == [b"page", b"old"]


def sending(*frames):
    async def reply(call):
        call.peer.send(*frames)

    return reply


NOT_HTTP2 = {
    "required": refusing(ErrorCodes.HTTP_1_1_REQUIRED),
    "required of all": going_away(ErrorCodes.HTTP_1_1_REQUIRED),
    "push": sending(f.PushPromiseFrame(1, 2, b"\x82", flags=["END_HEADERS"])),
    "long frame": sending(b"\xff\xff\xff\0\0\0\0\0\1"),
    "bad hpack": sending(f.HeadersFrame(1, b"\xff\x7f", flags=["END_HEADERS"])),
    "resizes": sending(f.HeadersFrame(1, b"\x20" * 1000 + b"\x88", flags=["END_HEADERS", "END_STREAM"])),
    "pings": sending(f.PingFrame(0).serialize() * 11_000),
    "settings": sending(f.SettingsFrame(0, dict.fromkeys(range(16, 250), 1)).serialize() * 500),
    "unknown frames": sending(b"\0\0\0\xee\0\0\0\0\0" * 11_000),
    "continuations": sending(f.HeadersFrame(1, b"\x88"), f.ContinuationFrame(1).serialize() * 11_000),
}


@pytest.mark.parametrize("case", [*NOT_HTTP2, "no preface"])
async def test_a_server_that_will_not_or_cannot_speak_http2_gets_http1(net, case):
    site = await serve(net, NOT_HTTP2.get(case, hold), greeting=None if case in NOT_HTTP2 else b"HTTP/1.1 400 Bad\r\n")
    assert (await fetch(net, site.url, gate := Addressed())).body == b"old"
    assert gate.calls == [*ASKED, "stale", *ASKED, "answered"]
    assert (await fetch(net, site.url)).body == b"old"
    assert site.connections == 2


async def test_a_body_in_tiny_frames_leaves_the_loop_its_turns(net):
    site = await serve(net, hold)
    task, count = fetch(net, site.url), 0
    [call] = await site.called(1)
    call.head()
    call.peer.send(f.DataFrame(1, b"x", flags=["PADDED"]).serialize() * 6400, f.DataFrame(1, flags=["END_STREAM"]))
    while not task.done():
        count += 1
        await asyncio.sleep(0)
    assert (await task).body == b"x" * 6400
    assert count >= 90


async def test_a_server_that_overruns_a_window_is_cut_off(net):
    async def reply(call):
        call.head()
        call.peer.send(f.DataFrame(1, bytes(16384)).serialize() * 200)

    site = await serve(net, page(bytes(1 << 20)))
    net.configure(budget=1 << 20)
    held = await net.fetcher.fetch(Request(site.url), options(http2=True, verify_tls=False), Gate())
    pushy = await serve(net, reply)
    task = asyncio.create_task(failure(net, pushy.url))
    await until(lambda: pushy.calls and not pushy.writers)
    held.release()
    assert len((await task).partial.body) < 2 * LARGE_WINDOW


async def test_a_stream_that_waits_for_memory_is_held_back_and_stalls_no_other(net):
    long = bytes(4 << 20)
    declared = page(long, ("content-length", str(len(long))))
    site = await serve(net, declared, declared, page())
    net.configure(budget=1 << 20)
    held = await net.fetcher.fetch(Request(site.url), options(http2=True, verify_tls=False), Gate())
    waiting = fetch(net, site.url)
    _, call = await site.called(2)
    await until(lambda: net.fetcher._budget._waiting)
    assert (await fetch(net, site.url)).body == b"page"
    await call.peer.sync()
    assert call.sent <= (256 << 10) + STREAM_WINDOW + LARGE_WINDOW
    assert not waiting.done()
    held.release()
    assert ((await waiting).body, site.connections) == (long, 1)


async def test_only_so_many_windows_are_wide(net):
    async def stall(call):
        call.head()
        await call.data(bytes(STREAM_WINDOW))
        await until(lambda: call.peer.granted[call.id])

    site = await serve(net, stall)
    for start in (0, 34):  # the second time, they have been given back
        tasks = [fetch(net, site.url) for _ in range(34)]
        calls = (await site.called(start + 34))[start:]
        granted = calls[0].peer.granted
        await until(lambda: all(granted[call.id] for call in calls))  # noqa: B023
        assert sum(granted[call.id] > STREAM_WINDOW for call in calls) == 32
        for call in calls:
            await call.data(b"", end=True)
        await asyncio.gather(*tasks)


async def test_interleaved_bodies_in_frames_of_any_size_stay_apart(net):
    rng, site = random.Random(2), await serve(net, hold)
    tasks = [fetch(net, site.url) for _ in range(3)]
    sent = {call.id: b"" for call in await site.called(3)}
    for call in site.calls:
        call.head()
    for call in rng.choices(site.calls, k=300):
        sent[call.id] += (piece := rng.randbytes(rng.choice([0, 1, 100, 9000, 16384])))
        await call.data(piece, padding=rng.choice([0, 0, 0, 5]))
    for call in site.calls:
        await call.data(b"end", end=True)
    assert await bodies(tasks) == [body + b"end" for body in sent.values()]


async def test_cancelling_a_fetch_resets_only_its_stream(net):
    site = await serve(net, hold)
    tasks = [fetch(net, site.url) for _ in range(3)]
    calls = await site.called(3)
    calls[1].head()
    await calls[1].data(bytes(100_000))
    await until(lambda: net.fetcher.bytes_in_flight)
    for task in tasks[:2]:
        task.cancel()
    await until(lambda: calls[0].reset == calls[1].reset == ErrorCodes.CANCEL)
    calls[0].head(status=103)
    calls[0].head(("late", "but in the table"))
    await page(b"page", ("late", "but in the table"))(calls[2])
    assert ((await tasks[2]).headers, site.connections) == ({"late": "but in the table"}, 1)


async def test_when_the_fetch_that_dials_is_cancelled_another_dials(net):
    site = await serve(net)
    tasks = [fetch(net, site.url) for _ in range(3)]
    await asyncio.sleep(0)
    tasks[0].cancel()
    assert (await bodies(tasks[1:]), len(site.peers)) == ([b"page"] * 2, 1)


class ProxyFaultError(FetchError):
    pass


@pytest.mark.parametrize(("kind", "dials"), [(FetchError, 1), (ProxyFaultError, 3)])
async def test_a_failed_dial_is_shared_unless_a_proxy_is_at_fault(kind, dials):
    http2, dialled = client.Http2Client(MemoryBudget()), []

    async def dial():
        dialled.append(await turns())
        raise kind("connect_error", "refused", True)

    asks = [http2.send("key", dial, Request("https://a.test/"), options(), Gate(), Deadline(60)) for _ in range(3)]
    errors = await asyncio.gather(*asks, return_exceptions=True)
    assert [(type(error), error.detail) for error in errors] == [(kind, "refused")] * 3
    assert len(dialled) == dials


async def test_each_fetch_waits_for_a_dial_as_long_as_its_own_timeout(net, skip):
    url = f"https://127.0.0.1:{net.black_hole().getsockname()[1]}/"
    tasks = {timeout: asyncio.create_task(failure(net, url, timeout=timeout)) for timeout in (200, 100, 300)}
    for timeout in sorted(tasks):
        await turns()
        assert not tasks[timeout].done()
        skip(101)
        assert (await tasks[timeout]).detail == f"no connection in {timeout} s"


async def test_timeouts_before_and_in_the_body(net, skip):
    site = await serve(net, hold, hold, hold, page())
    tasks = [fetch(net, site.url, timeout=timeout) for timeout in (60, 60, 1000)]
    _, started, patient = await site.called(3)
    started.head()
    await started.data(b"part")
    await started.peer.sync()
    skip(61)
    with pytest.raises(FetchError, match="timeout: no response in 60 s"):
        await tasks[0]
    cut = await tasks[1]
    assert (cut.body, cut.cut, cut.note) == (b"part", True, "the body did not end in 60 s")
    await fetch(net, site.url)
    assert site.connections == 2
    await page()(patient)
    assert (await tasks[2]).body == b"page"
    await until(lambda: len(site.writers) == 1)


@pytest.mark.parametrize("dead", [True, False])
async def test_a_silent_connection_gets_no_more_requests_unless_it_answers_a_ping(net, skip, dead):
    site = await serve(net, hold, page())
    slow = fetch(net, site.url, timeout=1000)
    [call] = await site.called(1)
    await call.peer.sync()
    call.peer.deaf = dead
    skip(6)
    await until(lambda: len(call.peer.received(f.PingFrame)) == 2)
    if not dead:
        await call.peer.sync()
    skip(6)
    await turns()
    assert ((await fetch(net, site.url)).body, site.connections) == (b"page", 2 if dead else 1)
    await page()(call)
    assert (await slow).body == b"page"


async def test_an_idle_connection_is_closed_however_much_the_server_chatters(net, skip):
    site = await serve(net)
    await fetch(net, site.url)
    [peer] = site.peers
    for _ in range(4):
        skip(4)
        await peer.sync()
    skip(15)
    await until(lambda: not site.writers)
    assert [frame.error_code for frame in peer.received(f.GoAwayFrame)] == [0]


async def test_the_longest_idle_connection_makes_room_and_a_busy_one_stays(net, monkeypatch):
    monkeypatch.setattr(client, "MAX_IDLE", 2)
    busy, *sites = [await serve(net, page(), hold), *[await serve(net) for _ in range(3)]]
    await fetch(net, busy.url)
    task = fetch(net, busy.url)
    for site in (sites[0], sites[1], sites[0], sites[2]):
        await fetch(net, site.url)
    await until(lambda: not sites[1].writers)
    assert [len(site.writers) for site in (busy, *sites)] == [1, 1, 0, 1]
    await page()(busy.calls[1])
    await task
    await net.fetcher.aclose()
    await until(lambda: not any(site.writers for site in (busy, *sites)))
