"""Networks with no direct route: proxies that resolve names, and errors that point to them."""

import contextlib

import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.options import check_options
from crawlstream.schemas.proxies import is_among, proxy_address
from crawlstream.schemas.settings import as_variables, read_settings
from tests.agents.fetch.proxies import AUTHORITY, pass_on, serving, tls_for

both_kinds = pytest.mark.parametrize("scheme", ["http", "socks5"])


@contextlib.asynccontextmanager
async def resolving_proxy(scheme, site):
    """Gives a proxy that takes every host for `site`, and the list of what it is asked for."""
    asked = []

    async def http(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        asked.append(target.removeprefix("http://").partition(":")[0])
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await pass_on(reader, writer, site.port, b"" if method == "CONNECT" else head)

    async def socks5(reader, writer):
        await reader.readexactly(3)
        writer.write(b"\5\0")
        *_, kind, length = await reader.readexactly(5)
        assert kind == 3  # a name
        asked.append((await reader.readexactly(length + 2))[:-2].decode())
        writer.write(b"\5\0\0\1" + bytes(6))
        await pass_on(reader, writer, site.port)

    async with serving(http if scheme == "http" else socks5) as port:
        yield proxy_address(f"{scheme}://127.0.0.1:{port}"), asked


@both_kinds
@pytest.mark.parametrize("profile", [None, "chrome"])
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])
async def test_a_trusted_proxy_is_given_the_name(net, tmp_path, monkeypatch, scheme, secure, profile):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    net.configure(allow=[], trust_proxies=["127.0.0.1/32"])
    site = await net.serve(tls=tls_for("site.test") if secure else None)
    url = site.url_for("site.test")
    async with resolving_proxy(scheme, site) as (proxy, asked):
        assert await net.fetcher.address_of(url.removesuffix("/"), 60) == ""
        result = await net.fetch(url, proxies=(proxy,), tls_profile=profile)
    assert (result.body, result.address, asked, net.dns.asked) == (b"page", "site.test", ["site.test"], [])


@both_kinds
async def test_private_addresses_are_still_refused(net, scheme):
    net.configure(allow=[], trust_proxies=["127.0.0.1/32"])
    site = await net.serve()
    literal = ["127.0.0.1", "[::1]", "[::ffff:127.0.0.1]", "localhost", "a.localhost.", "LOCALHOST"]
    disguised = ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "site.test@127.0.0.1"]
    async with resolving_proxy(scheme, site) as (proxy, asked):
        reasons = [(await net.failure(site.url_for(host), proxies=(proxy,))).reason for host in literal + disguised]
    assert reasons == ["private_address"] * len(literal) + ["dns_error"] * len(disguised)
    assert asked == []


@both_kinds
async def test_another_proxy_and_a_direct_connection_are_guarded_as_ever(net, scheme):
    net.configure(trust_proxies=["http://127.0.0.1:1"])
    net.dns.add("private.test", "127.0.0.2")
    site = await net.serve()
    async with resolving_proxy(scheme, site) as (proxy, asked):
        assert "--trust-proxies" in (await net.failure(site.url_for("site.test"), proxies=(proxy,))).detail
        for proxies in ((proxy,), ()):
            assert (await net.failure(site.url_for("private.test"), proxies=proxies)).reason == "private_address"
    assert asked == []


@pytest.mark.parametrize(
    ("typed", "proxy", "trusted"),
    [
        ("Proxy.Example", "socks5://proxy.example:9", True),
        ("a.example, proxy.example:3128", "proxy.example:3128", True),
        ("http://proxy.example:3128/", "proxy.example:3128", True),
        ("proxy.example:3128", "proxy.example:3129", False),
        ("example", "proxy.example:3128", False),
        ("10.0.0.5", "10.0.0.5:3128", True),
        ("10.0.0.0/24", "10.0.0.5:3128", True),
        ("10.0.0.0/24", "10.0.1.5:3128", False),
        ("10.0.0.0/24", "proxy.example:3128", False),
        ("fd00::1", "[fd00::1]:3128", True),
        ("[fd00::1]:3128", "[fd00::1]:3128", True),
    ],
)
def test_the_setting(typed, proxy, trusted):
    settings = read_settings({"trust_proxies": typed}, {})
    assert read_settings({}, as_variables(settings)) == settings
    assert is_among(proxy_address(proxy), settings.trust_proxies) is trusted


@pytest.mark.parametrize("typed", ["true", "*", "10.0.0.0/99", "http://ann:s3cret@proxy.example"])
def test_a_bad_setting(typed):
    with pytest.raises(InputError, match="--trust-proxies must be") as caught:
        read_settings({"trust_proxies": typed}, {})
    assert "s3cret" not in str(caught.value)


def test_a_job_cannot_set_it():
    with pytest.raises(InputError, match="worker's setting"):
        check_options({"trust_proxies": "proxy.example"})


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "all_proxy"])
async def test_a_proxy_variable_is_named_when_there_is_no_direct_route(net, monkeypatch, caplog, variable):
    monkeypatch.setenv(variable, "http://ann:s3cret@127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "inside.test")
    net.dns.add("closed.test", "127.0.0.1")
    port = net.reserve().getsockname()[1]
    for host in ("unknown.test", "closed.test"):
        detail = (await net.failure(f"https://{host}:{port}/")).detail
        assert detail.endswith(f"; {variable} is set but not read, so give the proxy with --proxies")
        assert "s3cret" not in detail
    await net.failure(f"https://closed.test:{port}/")
    assert caplog.text.count("--proxies") == 1
    for host in ("www.inside.test", "127.0.0.1"):
        assert "--proxies" not in (await net.failure(f"https://{host}:{port}/")).detail
