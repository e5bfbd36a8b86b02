"""TLS handshakes, certificates and their errors."""

import asyncio
import os
import ssl
import subprocess
from datetime import UTC, datetime

import pytest
import trustme

from crawlstream.agents.fetch.network.tls import make_context
from tests.agents.fetch.certificates import Issued
from tests.agents.fetch.net import Gate, until
from tests.agents.fetch.packing import markup
from tests.agents.fetch.site import closing, head, response

AUTHORITY, STRANGER = trustme.CA(), trustme.CA()
LONG_AGO = {"not_before": datetime(2001, 1, 1, tzinfo=UTC), "not_after": datetime(2002, 1, 1, tzinfo=UTC)}


@pytest.fixture(autouse=True)
def trusted(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)


def context(name="127.0.0.1", authority=AUTHORITY, **keywords):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, **keywords).configure_cert(server)
    return server


@pytest.mark.usefixtures("each_loop")
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_pages_of_every_size_on_one_connection(net, version):
    server = context()
    server.maximum_version = version
    pages = [markup(size) for size in (10, 16_384, 70_000, 2_000_000, 10)]
    site = await net.serve(*map(response, pages[:-1]), closing(head() + pages[-1]), tls=server)
    assert [(await net.fetch(site.url)).body for _ in pages] == pages
    assert site.connections == 1


@pytest.mark.parametrize(
    ("host", "certified", "indicated"),
    [
        ("site.test", "site.test", "site.test"),
        ("site.test.", "site.test", "site.test"),
        ("www.site.test", "*.site.test", "www.site.test"),
        ("xn--gre-6ka8l.test", "grüße.test", "xn--gre-6ka8l.test"),
        ("127.0.0.1", "127.0.0.1", None),
    ],
)
async def test_the_name_and_protocol_offered(net, host, certified, indicated):
    server, names = context(certified), []
    server.set_alpn_protocols(["h2", "http/1.1"])
    server.sni_callback = lambda _, name, __: names.append(name)
    net.dns.add(host.removesuffix("."), "127.0.0.1")
    site = await net.serve(tls=server)
    await net.fetch(site.url_for(host))
    assert names == [indicated]
    assert site.writers[0].get_extra_info("ssl_object").selected_alpn_protocol() == "http/1.1"


async def test_a_chain_through_an_intermediate(net):
    site = await net.serve(tls=context(authority=AUTHORITY.create_child_ca()))
    assert (await net.fetch(site.url)).body == b"page"


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [
        ({"name": "site.test", "authority": STRANGER}, "unable to get local issuer certificate"),
        ({"name": "site.test", **LONG_AGO}, "certificate has expired"),
        ({"name": "other.test"}, "Hostname mismatch"),
        ({"name": "127.0.0.1"}, "Hostname mismatch"),
    ],
)
async def test_a_bad_certificate_passes_only_where_verifying_is_off(net, certificate, cause):
    net.dns.add("site.test", "127.0.0.1")
    site, gate = await net.serve(tls=context(**certificate)), Gate()
    assert (await net.fetch(site.url_for("site.test"), verify_tls=False)).body == b"page"
    error = await net.failure(site.url_for("site.test"), gate)  # not on the connection that is now idle
    assert (error.reason, error.retryable, gate.calls, len(site.requests)) == ("tls_error", False, [], 1)
    assert error.detail.startswith(f"bad certificate: {cause}")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_tls_1_0_passes_only_where_verifying_is_off(net):
    server = context()
    server.set_ciphers("DEFAULT:@SECLEVEL=0")
    server.minimum_version = server.maximum_version = ssl.TLSVersion.TLSv1
    site = await net.serve(tls=server)
    assert (await net.failure(site.url)).reason == "tls_error"
    assert (await net.fetch(site.url, verify_tls=False)).body == b"page"


async def test_a_missing_file_of_authorities_is_named(net, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    error = await net.failure((await net.serve(tls=context())).url)
    assert (error.reason, error.retryable) == ("tls_error", False)
    assert "missing.pem (SSL_CERT_FILE)" in error.detail


@pytest.mark.parametrize(("hashed", "profile"), [(True, None), (False, None), (True, "chrome")])
@pytest.mark.parametrize("with_file", [False, True])
async def test_folders_of_authorities(net, monkeypatch, tmp_path, hashed, profile, with_file):
    folder = tmp_path / "authorities"
    (folder / "subfolder").mkdir(parents=True)
    AUTHORITY.cert_pem.write_to_path(folder / "company.crt")
    if hashed:
        subprocess.run(["openssl", "rehash", folder], check=True)
    (folder / "damaged.pem").write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    monkeypatch.setenv("SSL_CERT_DIR", f"{tmp_path / 'missing'}{os.pathsep}{folder}")
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    if not with_file:
        monkeypatch.delenv("SSL_CERT_FILE")
    assert (await net.fetch((await net.serve(tls=context())).url, tls_profile=profile)).body == b"page"
    error = await net.failure((await net.serve(tls=context(authority=STRANGER))).url, tls_profile=profile)
    assert error.detail.startswith("bad certificate")


async def test_a_missing_folder_of_authorities_is_named(net, monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "missing"))
    assert "missing (SSL_CERT_DIR)" in (await net.failure((await net.serve(tls=context())).url)).detail


@pytest.mark.parametrize(
    ("host", "certified", "accepted"),
    [
        ("my_shop.site.test", "*.site.test", True),
        ("_a_.site.test.", "*.SITE.test", True),
        ("www.my_shop.test", "*.my_shop.test", True),
        ("my_shop.site.test", "my_shop.site.test", True),
        ("my_shop.site.test", "*.other.test", False),
        ("my_shop.site.test", "site.test", False),
        ("my_shop.site.test", "my-shop.site.test", False),
        ("my_shop.site.test", "my*.site.test", False),
        ("my_shop.site.test", "*.*.test", False),
        ("a.my_shop.site.test", "*.site.test", False),
        ("my_shop.a.site.test", "*.site.test", False),
        ("my_shop.test", "*.test", False),
        ("my_shop.test", "*.my_shop.test", False),
    ],
)
async def test_a_host_with_an_underscore(net, tmp_path, host, certified, accepted):
    root = Issued("root")
    (tmp_path / "ca.pem").write_bytes(root.pem)
    net.dns.add(host.removesuffix("."), "127.0.0.1")
    site = await net.serve(tls=Issued(host, root, names=[certified]).server(tmp_path))
    if accepted:
        assert (await net.fetch(site.url_for(host))).body == b"page"
    else:
        error = await net.failure(site.url_for(host))
        assert error.detail.startswith("bad certificate: Hostname mismatch")
        assert (error.retryable, site.requests) == (False, [])


async def test_a_host_with_an_underscore_needs_a_trusted_chain(net):
    net.dns.add("my_shop.site.test", "127.0.0.1")
    site = await net.serve(tls=context("*.site.test", STRANGER))
    assert "local issuer" in (await net.failure(site.url_for("my_shop.site.test"))).detail


def dhe_first(tmp_path, group, ciphers):
    if not any(cipher["kea"] == "kx-dhe" for cipher in make_context(True).get_ciphers()):
        pytest.skip("this OpenSSL was built without DHE")
    command = ["openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", f"group:{group}"]
    subprocess.run([*command, "-out", tmp_path / "dh.pem"], check=True)
    server = context(key_type=trustme.KeyType.RSA)
    server.maximum_version = ssl.TLSVersion.TLSv1_2
    server.set_ciphers(f"@SECLEVEL=0:DHE-RSA-AES128-GCM-SHA256:{ciphers}")
    server.load_dh_params(tmp_path / "dh.pem")
    return server


@pytest.mark.parametrize(
    ("group", "others", "chosen"),
    [
        ("modp_1536", "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES128-GCM-SHA256"),
        ("dh_1024_160", "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-AES128-GCM-SHA256"),
        ("dh_1024_160", "AES128-GCM-SHA256", "AES128-GCM-SHA256"),
        ("ffdhe2048", "", "DHE-RSA-AES128-GCM-SHA256"),
    ],
)
async def test_a_server_that_prefers_dhe(net, tmp_path, group, others, chosen):
    site = await net.serve(tls=dhe_first(tmp_path, group, others))
    assert (await net.fetch(site.url)).body == b"page"
    assert site.writers[0].get_extra_info("cipher")[0] == chosen


async def test_weak_dhe_alone_passes_only_where_verifying_is_off(net, tmp_path):
    site = await net.serve(tls=dhe_first(tmp_path, "dh_1024_160", ""))
    assert "weak DHE key" in (await net.failure(site.url)).detail
    assert (await net.fetch(site.url, verify_tls=False)).body == b"page"


async def test_without_the_variable_only_the_usual_authorities_are_trusted(net, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert (await net.failure((await net.serve(tls=context())).url)).detail.startswith("bad certificate")


async def test_a_server_that_wants_a_client_certificate(net):
    server = context()
    server.verify_mode = ssl.CERT_REQUIRED
    site = await net.serve(tls=server)
    assert (await net.failure(site.url)).reason in ("tls_error", "connect_error")  # its alert may be lost in a reset
    assert site.requests == []


@pytest.mark.parametrize(
    ("answer", "detail", "retryable"),
    [
        (response(status=400), "the server does not speak TLS on this port", False),
        (b"", "the connection closed in the TLS handshake", True),
        (b"\x15\x03\x03\x00\x02\x02\x28", "alert handshake failure", True),
    ],
)
async def test_a_handshake_that_fails(net, answer, detail, retryable):
    async def refuse(reader, writer):
        await reader.read(65536)
        writer.write(answer)
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        error = await net.failure(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
    assert (error.reason, error.retryable) == ("tls_error", retryable)
    assert error.detail.endswith(detail)


async def test_a_handshake_that_hangs(net, skip):
    listener, loop = net.reserve(), asyncio.get_running_loop()
    listener.listen()
    listener.setblocking(False)
    failure = asyncio.create_task(net.failure(f"https://127.0.0.1:{listener.getsockname()[1]}/"))
    with (await loop.sock_accept(listener))[0] as peer:
        await loop.sock_recv(peer, 65536)
        skip(61)
        assert str(await failure) == "timeout: no TLS handshake in 60 s"


async def test_a_body_may_end_with_no_close_notify(net):
    gate = Gate()

    async def reply(writer):
        writer.write(head() + b"page")
        await until(lambda: "answered" in gate.calls)
        writer.transport.abort()

    result = await net.fetch((await net.serve(reply, tls=context())).url, gate)
    assert (result.body, result.cut) == (b"page", False)


async def test_a_kept_connection_that_the_server_closes_is_replaced(net):
    site = await net.serve(response(), closing(b""), response(b"again"), tls=context())
    await net.fetch(site.url)
    assert ((await net.fetch(site.url)).body, site.connections) == (b"again", 2)
