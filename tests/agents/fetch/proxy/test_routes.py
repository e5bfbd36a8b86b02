"""Requests through real and broken proxies, and whom each failure is held against."""

import asyncio
import contextlib
import logging
from base64 import b64encode
from dataclasses import replace
from functools import partial
from ipaddress import ip_network

import pytest
import trustme

from crawlstream.agents.fetch.gate import AddressedGate
from crawlstream.agents.fetch.proxy import health
from crawlstream.schemas.http import FetchError, Request
from crawlstream.schemas.proxies import proxy_address
from tests.agents.fetch.net import Gate, options
from tests.agents.fetch.packing import markup
from tests.agents.fetch.proxies import AUTHORITY, Proxy, pass_on, serving, tell_source, tls_for
from tests.agents.fetch.site import closing, response
from tests.support.nginx import Nginx

LOGIN = "ann:s3cret"
NO_TUNNELS = ("ConnectPort 443",)
both_kinds = pytest.mark.parametrize("scheme", ["http", "socks5"])
both_schemes = pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
both_clients = pytest.mark.parametrize("profile", [None, "chrome"])


@pytest.fixture(autouse=True)
def trusted(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **more: stack.enter_context(Proxy(tmp_path, *arguments, **more))


class Addressed(Gate, AddressedGate):
    def sending(self):
        self.calls.append(f"sending to {self.address}")

    def stale(self):
        self.calls.append("stale")


def at(port, scheme="http"):
    return proxy_address(f"{scheme}://127.0.0.1:{port}")


async def source(net, url, *proxies, **changes):
    return (await net.fetch(url, proxies=proxies, **changes)).body.decode()


def answering(data):
    async def handle(reader, writer):
        await reader.read(4096)
        writer.write(data)

    return handle


async def silent(reader, writer):
    await reader.read()


@both_kinds
@both_schemes
@both_clients
async def test_a_site_is_reached_by_its_judged_address_on_a_kept_connection(net, start, scheme, secure, profile):
    proxy, gate = start(scheme, LOGIN), Addressed()
    net.configure(allow=["127.0.0.2/32"], allow_proxies=[ip_network("127.0.0.1")])
    net.dns.add("site.test", "127.0.0.2")  # the proxy could not look it up
    site = await net.serve(tell_source, address="127.0.0.2", tls=tls_for("site.test") if secure else None)
    for _ in range(3):
        result = await net.fetch(site.url_for("site.test"), gate, proxies=(proxy.at,), tls_profile=profile)
        assert (result.body.decode(), result.address) == (proxy.source, "127.0.0.2")
    assert site.connections == 1 and gate.calls == ["wait", "sending to 127.0.0.2", "answered"] * 3
    assert all(b"Host: site.test:" in request and b"roxy" not in request for request in site.requests)


@both_clients
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("login", [LOGIN, None], ids=["asks", "does not ask"])
async def test_plain_http_without_a_tunnel_keeps_the_password_from_the_site(net, start, host, login, profile):
    proxy, site = start("http", login, NO_TUNNELS), await net.serve(response(b""), tell_source)
    ours = replace(proxy.at, user="ann", password="s3cret")
    # After an empty body tinyproxy leaves the connection open, and would pass the next request on unread.
    assert await source(net, site.url_for(host) + "a?b=%2F", ours, tls_profile=profile) == ""
    for _ in range(2):
        assert await source(net, site.url_for(host) + "a?b=%2F", ours, tls_profile=profile) == proxy.source
    for request in site.requests:
        assert request.startswith(b"GET /a?b=%2F HTTP/1.") and b"tinyproxy" in request
        assert b64encode(LOGIN.encode()) not in request


@both_schemes
@both_clients
async def test_an_https_proxy(net, start, secure, profile):
    proxy, page = start("http", LOGIN), markup(300_000)
    site = await net.serve(tell_source, response(page), tls=tls_for() if secure else None)
    async with serving(partial(pass_on, port=proxy.port), tls_for()) as port:
        ours = replace(proxy.at, scheme="https", port=port)
        assert await source(net, site.url, ours, tls_profile=profile) == proxy.source
        assert (await net.fetch(site.url, proxies=(ours,), tls_profile=profile)).body == page


async def test_the_certificate_of_a_proxy_is_always_verified(net):
    site = await net.serve()
    async with serving(silent, tls_for(authority=trustme.CA())) as port:
        error = await net.failure(site.url, proxies=(at(port, "https"),), verify_tls=False)
    assert error.reason == "proxy_error" and "bad certificate" in error.detail


@both_clients
async def test_each_site_takes_the_proxies_in_turn(net, start, profile):
    proxies = [start("http"), start("socks5")]
    sites = [await net.serve(tell_source, tls=tls_for()) for _ in range(2)]
    seen = [
        await source(net, site.url, *(each.at for each in proxies), tls_profile=profile)
        for _ in range(4)
        for site in sites
    ]
    a, b = (each.source for each in proxies)
    assert (seen[::2], seen[1::2]) == ([a, b, a, b], [b, a, b, a])
    assert [site.connections for site in sites] == [2, 2]
    assert await source(net, sites[0].url, tls_profile=profile) == "127.0.0.1"


@both_kinds
@both_schemes
async def test_the_guard_judges_the_site(net, start, scheme, secure):
    proxy = replace(start(scheme).at, trusted=True)
    inside = await net.serve(address="127.0.0.77", tls=tls_for() if secure else None)
    net.dns.add("inside.test", "127.0.0.77")
    net.configure(allow_proxies=[ip_network("127.0.0.0/8")])
    for url in (inside.url, inside.url_for("inside.test")):
        assert (await net.failure(url, proxies=(proxy,))).reason == "private_address"
    assert not inside.connections


async def test_the_guard_judges_the_proxy(net, start):
    proxy, site = start("socks5", address="127.0.0.78"), await net.serve(tell_source)
    for _ in range(2):
        error = await net.failure(site.url, proxies=(proxy.at,))
        assert (error.reason, error.retryable) == ("proxy_error", False) and "--allow-proxies" in error.detail
    assert not site.connections
    assert await source(net, site.url, replace(proxy.at, trusted=True)) == proxy.source
    assert (await net.failure(site.url, proxies=(proxy.at,))).reason == "proxy_error"  # nor on that connection


@both_kinds
@both_schemes
@pytest.mark.parametrize("password", [None, "wr0ng"])
async def test_a_refused_login_is_told_without_the_password(net, start, caplog, scheme, secure, password):
    proxy = replace(start(scheme, LOGIN).at, user=password and "ann", password=password)
    site = await net.serve(tls=tls_for() if secure else None)
    error = await net.failure(site.url, proxies=(proxy,))
    assert (error.reason, error.retryable, error.partial) == ("proxy_error", True, None)
    assert error.detail == f"{proxy}: it {'refuses the' if password else 'needs a'} user and password"
    assert error.detail in caplog.text and "wr0ng" not in caplog.text + repr(error) + repr(options(proxies=(proxy,)))
    assert not site.connections


@both_schemes
@pytest.mark.parametrize(
    ("scheme", "handle", "problem"),
    [
        ("http", silent, "does not answer"),
        ("socks5", silent, "does not answer"),
        ("http", answering(b""), "closes connections"),
        ("socks5", answering(b""), "closes connections"),
        ("socks5", answering(response(status=400)), "does not speak SOCKS5"),
        ("http", answering(b"\x05\xff"), "does not speak HTTP"),
    ],
)
async def test_a_broken_proxy_is_passed_over_and_never_bypassed(net, start, secure, scheme, handle, problem):
    site = await net.serve(tell_source, tls=tls_for() if secure else None)
    async with serving(handle) as port:
        error = await net.failure(site.url, proxies=(at(port, scheme),), timeout=1.2 if handle is silent else 60)
        assert (error.reason, error.retryable, site.connections) == ("proxy_error", True, 0)
        assert problem in error.detail
        if handle is not silent:  # else it is resting, which saves the wait
            net.configure()
        good = start("socks5")
        assert await source(net, site.url, at(port, scheme), good.at) == good.source


@pytest.mark.parametrize("http2", [False, True])
async def test_a_dead_proxy_rests_and_comes_back(net, start, monkeypatch, caplog, http2):
    caplog.set_level(logging.INFO)
    flaky, good, site = start("http"), start("socks5"), await net.serve(tell_source, tls=tls_for())
    fetch = partial(source, net, site.url, flaky.at, good.at, http2=http2)
    assert await fetch() == flaky.source
    flaky.stop()
    assert set(await asyncio.gather(*(fetch() for _ in range(6)))) == {good.source}
    with flaky:
        while await fetch() != flaky.source:
            await asyncio.sleep(health.FIRST_BACKOFF / 10)
        assert {await fetch(), await fetch()} == {good.source, flaky.source}
    assert [record.getMessage() for record in caplog.records if record.name == health.__name__] == [
        f"Resting the proxy {flaky.at}: connection refused (127.0.0.1 port {flaky.port})",
        f"The proxy {flaky.at} works again",
    ]


@both_kinds
@both_schemes
async def test_a_site_that_is_down_is_not_held_against_the_proxy(net, start, scheme, secure):
    proxy, site, port = start(scheme), await net.serve(tell_source), net.reserve().getsockname()[1]
    error = await net.failure(f"{'https' if secure else 'http'}://127.0.0.1:{port}/robots.txt", proxies=(proxy.at,))
    assert (error.reason, error.retryable, error.partial) == ("connect_error", True, None)
    assert await source(net, site.url, proxy.at) == proxy.source


async def test_nor_is_one_that_never_accepts(net, start, caplog):
    proxies, port = (start("http"), start("socks5")), net.black_hole().getsockname()[1]
    urls = [f"{scheme}://127.0.0.1:{port}/" for scheme in ("http", "https")]
    errors = await asyncio.gather(
        *(net.failure(url, proxies=(each.at,), timeout=2.4) for each in proxies for url in urls)
    )
    assert [error.reason for error in errors] == ["timeout"] * 4 and "Resting" not in caplog.text


async def test_a_site_cannot_put_a_proxy_to_rest(net, start):
    proxy, site = start("http"), await net.serve(tell_source)
    for reply in (response(status=407), closing(b""), closing(b"\x05\xff")):
        await net.failure((await net.serve(reply)).url, proxies=(proxy.at,))
        assert await source(net, site.url, proxy.at) == proxy.source


@pytest.mark.parametrize(
    ("answer", "reason", "retryable", "rests"),
    [
        (response(status=403), "proxy_error", False, False),
        (response(status=429), "proxy_error", True, True),
        (response(status=502), "connect_error", True, False),
        (response(status=503), "connect_error", True, False),
        (b"\x05\xff" * 50, "proxy_error", True, True),
    ],
)
async def test_what_the_answer_to_connect_means(net, start, caplog, answer, reason, retryable, rests):
    site, good = await net.serve(tell_source, tls=tls_for()), start("socks5")
    async with serving(answering(answer)) as port:
        error = await net.failure(site.url, proxies=(at(port),))
        assert (error.reason, error.retryable, "Resting" in caplog.text) == (reason, retryable, rests)
        net.configure()
        assert await source(net, site.url, at(port), good.at) == good.source


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ([b"\x05\x02\x00\x01" + bytes(6)], "proxy_error"),
        ([b"\x05\x04\x00\x01" + bytes(6)], "connect_error"),
        ([b"\x05\x63"], "connect_error"),
        ([b"\x05\x00\x00\x09" + bytes(6)], "proxy_error"),
        ([b"\x05", b"\x00\x00\x03\x04", b"name\x00", b"\x50"], None),
        ([b"\x05\x00\x00\x04" + bytes(18)], None),
    ],
)
async def test_what_a_socks_reply_means(net, reply, reason):
    site = await net.serve()

    async def handle(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\x05\x00")
        assert await reader.readexactly(10) == b"\x05\x01\x00\x01\x7f\x00\x00\x01" + site.port.to_bytes(2)
        for piece in reply:
            writer.write(piece)
            await asyncio.sleep(0.005)
        await pass_on(reader, writer, site.port)

    net.dns.add("site.test", "127.0.0.1")
    async with serving(handle) as port:
        url, proxies = site.url_for("site.test"), (at(port, "socks5h"),)
        if reason:
            assert (await net.failure(url, proxies=proxies)).reason == reason
        else:
            assert (await net.fetch(url, proxies=proxies)).body == b"page"


async def test_a_proxys_error_page_is_not_the_sites_but_the_sites_own_is(net, start):
    proxy, site = start("http", settings=NO_TUNNELS), await net.serve(response(b"no", status=403), response(status=503))
    net.dns.add("refused.test", "127.0.0.1")
    error = await net.failure(site.url_for("refused.test") + "robots.txt", proxies=(proxy.at,))
    assert (error.reason, error.retryable, error.partial) == ("proxy_error", False, None)
    assert [(await net.fetch(site.url, proxies=(proxy.at,))).status for _ in range(2)] == [403, 503]


async def test_the_next_address_is_tried(net, start):
    proxy, site = start("socks5"), await net.serve(address="127.0.0.2")
    net.configure(allow=["127.0.0.0/30"])
    net.reserve("127.0.0.3", site.port)
    net.dns.add("site.test", "127.0.0.3", "127.0.0.2")
    assert (await net.fetch(site.url_for("site.test"), proxies=(proxy.at,))).address == "127.0.0.2"


@both_clients
@pytest.mark.parametrize("proxied", [False, True])
async def test_a_post_is_never_repeated(net, start, profile, proxied):
    site = await net.serve(response(), closing(b""))
    ours = options(tls_profile=profile, proxies=(start("socks5").at, start("socks5").at) if proxied else ())
    (await net.fetcher.fetch(Request(site.url), ours, Gate())).release()
    with pytest.raises(FetchError, match="connect_error"):
        await net.fetcher.fetch(Request(site.url, "POST", body=b"a=1"), ours, Gate())
    assert [request[:4] for request in site.requests] == [b"GET ", b"POST"]


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_http2_through_a_proxy(net, start, tmp_path, scheme):
    proxy, page = start(scheme.replace("https", "http"), LOGIN), markup(200_000)
    with Nginx(tmp_path, {"a.html": page}, "add_header X-From $remote_addr;") as server:
        (tmp_path / "ca.pem").write_bytes(AUTHORITY.cert_pem.bytes() + server.authority.read_bytes())
        async with serving(partial(pass_on, port=proxy.port), tls_for()) as port:
            ours = replace(proxy.at, scheme="https", port=port) if scheme == "https" else proxy.at
            results = await asyncio.gather(*(net.fetch(server / "a.html", proxies=(ours,), http2=True) for _ in "abc"))
        log = server.log(3)
    assert [(each.body, each.headers["x-from"]) for each in results] == [(page, proxy.source)] * 3
    assert {(entry.protocol, entry.connection) for entry in log} == {("HTTP/2.0", log[0].connection)}
