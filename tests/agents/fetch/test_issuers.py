"""Servers that leave out intermediate certificates."""

import asyncio
import ssl
from functools import partial

import h2.config
import h2.connection
import h2.events
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from crawlstream.agents.fetch import issuers
from crawlstream.agents.fetch.network.tls import make_context
from crawlstream.schemas.http import FetchError
from crawlstream.schemas.proxies import proxy_address
from tests.agents.fetch.certificates import Issued
from tests.agents.fetch.proxies import Proxy, pass_on, serving
from tests.agents.fetch.site import closing, response

ROOT = Issued("root")
MIDDLE = Issued("middle", ROOT)
BUNDLE = [ROOT.certificate, MIDDLE.certificate]


@pytest.fixture(autouse=True)
def trusted(tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_bytes(ROOT.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)


@pytest.fixture
def serve(net, tmp_path):
    """Starts site.test with a certificate that names `urls`. The site's `tls` is its context."""

    async def start(issuer, *urls, sent=(), name="site.test"):
        net.dns.add("site.test", "127.0.0.1")
        tls = Issued("leaf", issuer, *urls, names=[name]).server(tmp_path, *sent)
        site = await net.serve(closing(response(b"page", b"Connection: close")), tls=tls)
        site.tls = tls
        site.url = site.url_for("site.test")
        return site

    return start


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(
    "body",
    [
        MIDDLE.der,
        b"A comment\n" + ROOT.pem + MIDDLE.pem,
        pkcs7.serialize_certificates(BUNDLE, Encoding.DER),
        pkcs7.serialize_certificates(BUNDLE, Encoding.PEM),
    ],
    ids=["der", "pem", "pkcs7", "pkcs7-pem"],
)
async def test_one_download_serves_every_site_and_connection(net, serve, body, version):
    store = await net.serve(response(body))
    sites = [await serve(MIDDLE, store.url) for _ in range(2)]
    for site in sites:
        site.tls.maximum_version = version
    results = await asyncio.gather(*(net.fetch(site.url, cookie="a=1") for site in sites * 2))
    assert [result.body for result in results] == [b"page"] * 4
    [request] = store.requests
    assert b"tester/1" in request and b"Cookie" not in request

    handshakes = []
    sites[0].tls.sni_callback = lambda *_: handshakes.append(1)
    await net.fetch(sites[0].url)
    assert len(handshakes) == 1


@pytest.mark.parametrize("sent", [(), ("lower",), ("upper",), ("root",)])
async def test_two_intermediates_of_which_either_or_both_are_missing(net, serve, sent):
    upper_store = await net.serve(response(MIDDLE.der))
    lower = Issued("lower", MIDDLE, upper_store.url)
    lower_store = await net.serve(response(lower.der))
    chain = {"lower": lower, "upper": MIDDLE, "root": ROOT}
    site = await serve(lower, lower_store.url, sent=[chain[name] for name in sent])
    assert (await net.fetch(site.url)).body == b"page"
    assert (len(lower_store.requests), len(upper_store.requests)) == ("lower" not in sent, "upper" not in sent)


async def test_a_whole_chain_needs_no_download(net, serve):
    store = await net.serve(response(MIDDLE.der))
    assert (await net.fetch((await serve(MIDDLE, store.url, sent=[MIDDLE])).url)).body == b"page"
    assert store.connections == 0


async def test_other_urls_and_redirects_are_followed(net, serve):
    store = await net.serve(response(status=404), response(b"", b"Location: /new", status=301), response(MIDDLE.der))
    site = await serve(MIDDLE, "ldap://127.0.0.1/cn=middle", store.url + "gone", store.url + "old")
    assert (await net.fetch(site.url)).body == b"page"


async def test_a_server_that_changes_its_certificate(net, serve, tmp_path):
    site = await serve(MIDDLE, (await net.serve(response(MIDDLE.der))).url)
    await net.fetch(site.url)
    other = Issued("other", ROOT)
    store = await net.serve(response(other.der))
    Issued("leaf", other, store.url, names=["site.test"]).server(tmp_path, context=site.tls)
    assert (await net.fetch(site.url)).body == b"page"


STRANGER = Issued("stranger")


@pytest.mark.parametrize(
    ("issuer", "cause"),
    [
        (STRANGER, "unable to get local issuer"),
        (Issued("middle", STRANGER), "unable to get issuer"),
        (Issued("middle", Issued("root")), "signature failure"),
        # OpenSSL compares names without their case, and so takes this one for a root.
        (Issued("stranger", issuer_title="STRANGER"), "self-signed"),
        (Issued("middle", ROOT, days=-1), "expired"),
        (Issued("middle", ROOT, is_authority=False), "not an authority"),
    ],
    ids=["root", "under a stranger", "forged", "root in disguise", "expired", "no authority"],
)
async def test_a_downloaded_certificate_is_never_trusted(net, serve, issuer, cause):
    store = await net.serve(response(issuer.pem + STRANGER.pem))
    site = await serve(issuer, store.url)
    for _ in range(2):
        error = await net.failure(site.url)
        assert (error.reason, error.retryable) == ("tls_error", False)
        assert cause in error.detail
    assert (site.requests, len(store.requests)) == ([], 1)


def test_a_certificate_that_could_not_be_told_from_a_root_is_refused():
    with pytest.raises(FetchError, match="not an authority"):
        make_context(True, intermediates=[MIDDLE.der, Issued("leaf", names=["site.test"]).der])


async def test_the_name_is_still_checked(net, serve):
    site = await serve(MIDDLE, (await net.serve(response(MIDDLE.der))).url, name="other.test")
    assert "Hostname mismatch" in (await net.failure(site.url)).detail


@pytest.mark.parametrize(
    ("reply", "cause", "retryable"),
    [
        (response(status=404), "status 404", False),
        (response(status=503), "status 503", True),
        (closing(b""), "without answering", True),
        (response(b"<html>"), "not a certificate", False),
        (response(MIDDLE.pem + b" " * issuers.MAX_BYTES), "is over", False),
        (response(b"", b"Location: /", status=302), "too many redirects", False),
    ],
    ids=range(6),
)
async def test_a_download_that_fails(net, serve, reply, cause, retryable):
    store = await net.serve(reply)
    error = await net.failure((await serve(MIDDLE, store.url)).url)
    assert (error.reason, error.retryable) == ("tls_error", retryable)
    assert error.detail.startswith("bad certificate") and store.url in error.detail and cause in error.detail


@pytest.mark.parametrize("redirected", [False, True])
async def test_the_guard_holds(net, serve, redirected):
    private = await net.serve(response(MIDDLE.der), address="127.0.0.2")
    public = await net.serve(response(b"", b"Location: " + private.url.encode(), status=302))
    error = await net.failure((await serve(MIDDLE, public.url if redirected else private.url)).url)
    assert "not a public address" in error.detail
    assert private.connections == 0


async def test_a_download_that_itself_lacks_an_issuer_leads_to_no_other(net, serve, tmp_path):
    site = await serve(MIDDLE)
    Issued("leaf", MIDDLE, site.url, names=["site.test"]).server(tmp_path, context=site.tls)
    assert not (await net.failure(site.url)).retryable


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_the_download_goes_through_the_jobs_proxy(net, serve, tmp_path, scheme):
    sources = []

    async def reply(writer):
        sources.append(writer.get_extra_info("peername")[0])
        writer.write(response(MIDDLE.der))

    site = await serve(MIDDLE, (await net.serve(reply)).url)
    with Proxy(tmp_path, scheme) as proxy:
        assert (await net.fetch(site.url, proxies=(proxy.at,))).body == b"page"
    assert sources == [proxy.source]


async def test_http2_is_still_offered(net, tmp_path):
    store = await net.serve(response(MIDDLE.der))
    tls = Issued("leaf", MIDDLE, store.url, names=["site.test"]).server(tmp_path)
    tls.set_alpn_protocols(["h2"])
    net.dns.add("site.test", "127.0.0.1")

    async def answer(reader, writer):
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        while data := await reader.read(65536):
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    connection.send_headers(event.stream_id, [(":status", "204")], end_stream=True)
            writer.write(connection.data_to_send())

    async with serving(answer, tls) as port:
        results = await asyncio.gather(*(net.fetch(f"https://site.test:{port}/", http2=True) for _ in range(2)))
    assert [result.status for result in results] == [204, 204]


async def test_inside_tls_with_a_proxy(net, serve, tmp_path):
    net.dns.add("proxy.test", "127.0.0.1")
    site = await serve(MIDDLE, (await net.serve(response(MIDDLE.der))).url)
    tls = Issued("proxy", ROOT, names=["proxy.test"]).server(tmp_path)
    with Proxy(tmp_path, "http") as proxy:
        async with serving(partial(pass_on, port=proxy.port), tls) as port:
            result = await net.fetch(site.url, proxies=(proxy_address(f"https://proxy.test:{port}"),))
    assert result.body == b"page"
