"""Requests with a browser's TLS profile keep the guard, the gate and the limits."""

import asyncio
import gzip
import os
import ssl
import sys
import tempfile
import time
from functools import partial

import pytest
import trustme

from crawlstream.agents.fetch.profile import names
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import Request
from tests.agents.fetch.net import Gate, options, turns, until
from tests.agents.fetch.packing import markup
from tests.agents.fetch.proxies import AUTHORITY, pass_on, serving, tls_for
from tests.agents.fetch.site import chunk, closing, endless, head, reset, response
from tests.support.nginx import Nginx

CHROME = {"tls_profile": "chrome", "user_agent": ""}


@pytest.fixture(autouse=True)
def trusted(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)


def fields(request):
    return [tuple(line.lower().split(": ", 1)) for line in request.decode().split("\r\n")[1:-2]]


async def test_a_server_that_refuses_hellos_without_grease(net):
    site = await net.serve(tls=tls_for())

    async def doorman(reader, writer):
        record = await reader.readexactly(5)
        hello = await reader.readexactly(int.from_bytes(record[3:]))
        first_cipher = hello[39 + hello[38] + 2 :][:2]
        if first_cipher[0] == first_cipher[1] and first_cipher[0] & 0x0F == 0x0A:  # RFC 8701
            await pass_on(reader, writer, site.port, record + hello)

    async with serving(doorman) as port:
        assert (await net.failure(f"https://127.0.0.1:{port}/")).reason == "tls_error"
        assert (await net.fetch(f"https://127.0.0.1:{port}/", **CHROME)).body == b"page"
        assert (await net.failure(f"https://127.0.0.1:{port}/", tls_profile="firefox")).reason == "tls_error"


@pytest.mark.parametrize("secure", [False, True])
async def test_the_profiles_headers_in_their_order_unless_the_job_has_its_own(net, secure):
    site = await net.serve(tls=tls_for() if secure else None)
    await net.fetch(site.url + "a/../%7e?x={1}", **CHROME)
    own = {"Accept-Language": "sv", "X-Empty": "", "X-Id": "7"}
    request = Request(site.url, headers=(("Cookie", "a=1"), *own.items()))
    (await net.fetcher.fetch(request, options(tls_profile="chrome"), Gate())).release()
    plain, changed = map(dict, map(fields, (request.replace(b":\r", b": \r") for request in site.requests)))
    assert site.requests[0].startswith(b"GET /a/../%7e?x={1} HTTP/1.1\r\n")
    assert "chrome/" in plain["user-agent"] and "image/avif" in plain["accept"] and "upgrade" not in plain
    assert changed == plain | {"user-agent": "tester/1", "cookie": "a=1"} | {k.lower(): v for k, v in own.items()}
    assert [name for name in changed if name in plain] == list(plain)


@pytest.mark.usefixtures("each_loop")
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_every_framing_on_one_connection(net, version):
    server, page = tls_for(), markup(2_000_000)
    server.maximum_version = version
    site = await net.serve(
        head(status=103) + response(page, b"Set-Cookie: a=1"),
        response(gzip.compress(page, 1), b"Content-Encoding: gzip"),
        head(b"Transfer-Encoding: chunked") + chunk(page) + b"0\r\nTrailer: x\r\n\r\n",
        closing(head() + page),
        tls=server,
    )
    results = [await net.fetch(site.url, **CHROME) for _ in range(4)]
    assert all(each.body == page and each.status == 200 and not each.cut for each in results)
    assert results[0].set_cookies == ["a=1"] and results[1].headers["content-encoding"] == "gzip"
    assert site.connections == 1 and not any(b"a=1" in request for request in site.requests)


async def test_libcurl_goes_nowhere_by_itself(net, monkeypatch):
    inside = await net.serve(address="127.0.0.77")
    for name in ("https_proxy", "http_proxy", "all_proxy"):
        monkeypatch.setenv(name, inside.url)
    moved = response(b"", f"Location: {inside.url}".encode(), b'Alt-Svc: h2="127.0.0.77:%d"' % inside.port, status=302)
    site = await net.serve(closing(moved), tls=tls_for("site.test"))
    net.dns.add("site.test", "127.0.0.1")
    net.dns.add("inside.test", "127.0.0.77")
    for _ in range(2):
        assert (await net.fetch(site.url_for("site.test"), **CHROME)).location == inside.url
    for url in (inside.url, inside.url_for("inside.test")):
        assert (await net.failure(url, **CHROME)).reason == "private_address"
    assert not inside.connections


@pytest.mark.usefixtures("each_loop")
async def test_the_gate_comes_after_the_handshake_and_before_the_request(net):
    server, hellos = tls_for(), []
    server.sni_callback = lambda *_: hellos.append(time.monotonic())
    site, seen = await net.serve(tls=server), []

    async def waiting():
        await asyncio.sleep(0.1)
        seen.append((len(hellos), len(site.requests)))

    gate = Gate(waiting)
    async with serving(partial(pass_on, port=site.port, lag=0.15)) as port:
        for _ in range(2):
            await net.fetch(f"https://127.0.0.1:{port}/", gate, **CHROME)
    assert seen == [(1, 0), (1, 1)] and gate.calls == ["wait", "answered"] * 2


async def test_a_gate_that_raises_lets_nothing_out(net):
    site = await net.serve(tls=tls_for())

    async def refusing():
        raise LookupError

    await net.fetch(site.url, **CHROME)
    for _ in range(2):
        with pytest.raises(LookupError):
            await net.fetch(site.url, Gate(refusing), **CHROME)
    await until(lambda: not site.writers)
    assert len(site.requests) == 1


async def test_a_stale_connection_is_replaced_and_the_gate_asked_again(net):
    site, gate = await net.serve(response(), closing(b""), response(b"again"), tls=tls_for()), Gate()
    await net.fetch(site.url, **CHROME)
    assert (await net.fetch(site.url, gate, **CHROME)).body == b"again"
    assert gate.calls == ["wait", "wait", "answered"] and site.connections == 2


async def test_limits_on_the_body(net):
    bomb = response(gzip.compress(bytes(30 << 20), 1), b"Content-Encoding: gzip")
    picture = endless(head(b"Content-Type: image/png"), bytes(65536))
    site = await net.serve(bomb, endless(head(), bytes(65536)), picture, tls=tls_for())
    for _ in range(2):
        result = await net.fetch(site.url, max_body=100_000, **CHROME)
        assert (len(result.body), result.cut) == (100_000, True)
    result = await net.fetch(site.url, content_types=("text/html",), **CHROME)
    assert (result.skipped, result.body) == (True, b"")


async def test_a_body_that_waits_for_the_budget_is_not_read(net):
    net.configure(budget=1 << 20)
    site = await net.serve(response(bytes(2 << 20)), response(bytes(40 << 20)))
    first = await net.fetcher.fetch(Request(site.url), options(**CHROME), Gate())
    second = asyncio.create_task(net.fetch(site.url, max_body=40 << 20, **CHROME))
    await until(lambda: len(site.requests) == 2)
    await asyncio.sleep(0.3)
    assert not second.done() and site.writers[0].transport.get_write_buffer_size() > 20 << 20
    first.release()
    assert len((await second).body) == 40 << 20


async def broken_off(writer):
    writer.write(head() + b"some")
    await asyncio.sleep(0.05)
    reset(writer)


@pytest.mark.parametrize(
    "reply",
    [
        closing(b""),
        closing(b"SSH-2.0-OpenSSH\r\n" * 9),
        closing(b"HTTP/1.1 200 OK\r\nServer: x"),
        closing(head(b"Content-Length: 10") + b"some"),
        closing(head(b"Transfer-Encoding: chunked") + chunk(b"some")),
        b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 100_000,
        broken_off,
        b"",
        head(b"Content-Length: 10"),
    ],
    ids=range(9),
)
async def test_a_failure_has_the_reason_that_our_own_wire_gives(net, reply):
    site, timeout = await net.serve(reply), 0.3 if isinstance(reply, bytes) and len(reply) < 100 else 60
    own, ours = await asyncio.gather(*(net.failure(site.url, timeout=timeout, **more) for more in ({}, CHROME)))
    assert (ours.reason, ours.retryable) == (own.reason, own.retryable), ours.detail


async def test_certificates(net, monkeypatch):
    for server in (tls_for(authority=trustme.CA()), tls_for("other.test")):
        site = await net.serve(tls=server)
        assert (await net.fetch(site.url, verify_tls=False, **CHROME)).body == b"page"
        error = await net.failure(site.url, **CHROME)
        assert (error.reason, error.retryable) == ("tls_error", False) and error.detail.startswith("bad certificate")

    async def plain(reader, writer):
        await reader.read(4096)
        writer.write(response(status=400))
        await reader.read()

    async with serving(plain) as port:
        assert "does not speak TLS" in (await net.failure(f"https://127.0.0.1:{port}/", **CHROME)).detail
    monkeypatch.setenv("SSL_CERT_FILE", "/nowhere.pem")
    assert "SSL_CERT_FILE" in (await net.failure(site.url, **CHROME)).detail


async def test_other_methods(net):
    body, got = markup(300_000) + b"\0", []

    async def handle(reader, writer):
        got.append(await reader.readuntil(b"\r\n\r\n"))
        size = int(dict(fields(got[-1])).get("content-length", 0))
        writer.write(response(await reader.readexactly(size)) if size else head(b"Content-Length: 9"))
        await reader.read()

    async with serving(handle) as port:
        for method, sent, profile in [("POST", body, "chrome"), ("HEAD", b"", "safari"), ("HEAD", b"", None)]:
            url, ours = f"http://127.0.0.1:{port}/", options(tls_profile=profile)
            result = await net.fetcher.fetch(Request(url, method, body=sent), ours, Gate())
            result.release()
            assert result.body == sent and not result.cut and got[-1].startswith(method.encode())
    assert not {"expect", "content-type"} & set(dict(fields(got[0])))


@pytest.mark.usefixtures("each_loop")
async def test_a_fetch_cancelled_at_any_moment_leaves_nothing(net, monkeypatch):
    site = await net.serve(closing(response(markup(100_000))), tls=tls_for())
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        for count in range(40):
            task = asyncio.create_task(net.fetch(site.url, **CHROME))
            await turns(count)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        assert all(each.status == 200 for each in await asyncio.gather(*(net.fetch(site.url, **CHROME) for _ in "abc")))
        assert not os.listdir(folder)


async def test_an_unknown_name_or_a_missing_extra(net, monkeypatch):
    site = await net.serve()
    names.check_profile("safari")
    with pytest.raises(InputError, match=r"'netscape' is unknown.*firefox"):
        names.check_profile("netscape")
    error = await net.failure(site.url, tls_profile="netscape")
    assert (error.reason, error.retryable) == ("setup_error", False)
    monkeypatch.setitem(sys.modules, "curl_cffi.requests.impersonate", None)
    monkeypatch.setattr(names, "_targets", names._targets.__wrapped__)
    assert "pip install '.[tls]'" in (await net.failure(site.url, **CHROME)).detail
    assert not site.connections


async def test_http2_with_nginx(net, tmp_path, monkeypatch):
    pages = {f"{size}.html": markup(size) for size in (10, 70_000, 3_000_000)}
    with Nginx(tmp_path, pages, "gzip on; keepalive_requests 4;") as server:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
        for name in [*pages] * 2:
            result = await net.fetch(server / name, **CHROME)
            assert (result.body, result.cut) == (pages[name], False)
        await net.fetch(server / "?outer", Gate(lambda: net.fetch(server / "?inner", **CHROME)), **CHROME)
        log = server.log(8)
    assert {entry.protocol for entry in log} == {"HTTP/2.0"}
    assert [entry.connection - log[0].connection for entry in log] == [0, 0, 0, 0, 1, 1, 2, 1]
    assert log[-1].target == "/?outer"  # it had the kept connection, and waited all the same
