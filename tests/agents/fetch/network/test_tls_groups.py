"""The group of the key exchange, and the second connection to a server that lacks the fast one."""

import asyncio
import os
import ssl
import subprocess
import sys

import pytest
import trustme

from crawlstream.agents.fetch.network import dialer
from crawlstream.agents.fetch.network.tls import make_context
from crawlstream.agents.fetch.network.tls_groups import FAST_GROUP, P256, offered_groups
from tests.agents.fetch.net import Gate
from tests.agents.fetch.site import response

AUTHORITY = trustme.CA()
CONFIGURATION = """
openssl_conf = start
[start]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Groups = {}
"""
ASK = "from crawlstream.agents.fetch.network.tls_groups import *; print(system_groups(), needs_fast_group())"


@pytest.fixture(autouse=True)
def groups_offered(tmp_path, monkeypatch):
    """Acts as on a system that prefers a slow group. Gives the single group, or None, of each handshake."""
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(dialer, "needs_fast_group", lambda: True)
    offered = []
    session = dialer.TlsSession

    def recording_session(context, hostname):
        offered.append(FAST_GROUP if offered_groups(context) == [P256] else None)
        return session(context, hostname)

    monkeypatch.setattr(dialer, "TlsSession", recording_session)
    return offered


def server_context(group=None, authority=AUTHORITY):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    if group:
        server.set_ecdh_curve(group)
    return server


@pytest.mark.parametrize(
    ("configured", "expected"),
    [
        ("X25519:P-256:P-384", "[29, 23, 24] False"),
        ("P-256:P-384", "[23, 24] False"),
        ("P-384:P-256:X25519", "[24, 23, 29] True"),
        ("P-521:P-256", "[25, 23] True"),
        ("P-384:P-521", "[24, 25] False"),
    ],
)
def test_the_system_s_list_is_narrowed_only_to_a_cheaper_group_that_it_permits(tmp_path, configured, expected):
    (tmp_path / "openssl.cnf").write_text(CONFIGURATION.format(configured))
    variables = os.environ | {"OPENSSL_CONF": str(tmp_path / "openssl.cnf")}
    printed = subprocess.check_output([sys.executable, "-c", ASK], env=variables, text=True)
    assert printed.strip() == expected


def test_a_context_with_a_group_offers_no_other():
    assert offered_groups(make_context(True, group=FAST_GROUP)) == [P256]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_an_ordinary_server_needs_one_handshake(net, groups_offered, version):
    server = server_context()
    server.maximum_version = version
    assert (await net.fetch((await net.serve(tls=server)).url)).body == b"page"
    assert groups_offered == [FAST_GROUP]


async def test_a_system_that_prefers_a_fast_group_keeps_its_list(net, groups_offered, monkeypatch):
    monkeypatch.setattr(dialer, "needs_fast_group", lambda: False)
    await net.fetch((await net.serve(tls=server_context())).url)
    assert groups_offered == [None]


@pytest.mark.parametrize("cipher", ["AES128-SHA", "ECDHE-RSA-AES128-SHA"])
async def test_a_server_with_only_an_old_cipher(net, cipher):
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(server)
    server.maximum_version = ssl.TLSVersion.TLSv1_2
    server.set_ciphers(cipher)
    assert (await net.fetch((await net.serve(tls=server)).url)).body == b"page"


@pytest.mark.parametrize("http2", [False, True])
@pytest.mark.parametrize("group", ["secp384r1", "X25519"])
async def test_a_server_without_the_fast_group_is_asked_once_and_remembered(net, groups_offered, group, http2):
    site = await net.serve(response(b"page", b"Connection: close"), tls=server_context(group))
    gate = Gate()
    assert (await net.fetch(site.url, gate, http2=http2)).body == b"page"
    assert (len(site.requests), gate.calls) == (1, ["wait", "answered"])
    await net.fetch(site.url, http2=http2)
    assert groups_offered == [FAST_GROUP, None, None]


async def test_only_so_many_servers_are_remembered(net, groups_offered, monkeypatch):
    monkeypatch.setattr(dialer, "_MAX_REMEMBERED_ORIGINS", 1)
    reply = response(b"page", b"Connection: close")
    first = await net.serve(reply, tls=server_context("X25519"))
    second = await net.serve(reply, tls=server_context("X25519"))
    for site in first, second, first:
        await net.fetch(site.url)
    assert groups_offered == [FAST_GROUP, None] * 3


@pytest.mark.parametrize(("group", "handshakes"), [(None, [FAST_GROUP]), ("X25519", [FAST_GROUP, None])])
async def test_a_bad_certificate_is_refused_in_either_handshake(net, groups_offered, group, handshakes):
    site = await net.serve(tls=server_context(group, trustme.CA()))
    error = await net.failure(site.url)
    assert error.detail == "bad certificate: unable to get local issuer certificate"
    assert (groups_offered, site.requests) == (handshakes, [])


async def test_a_refusal_is_reported_if_the_second_handshake_hangs(net, skip):
    loop = asyncio.get_running_loop()
    listener = net.reserve()
    listener.listen()
    listener.setblocking(False)
    failure = asyncio.create_task(net.failure(f"https://127.0.0.1:{listener.getsockname()[1]}/"))
    with (await loop.sock_accept(listener))[0] as peer:
        await loop.sock_recv(peer, 65536)
    with (await loop.sock_accept(listener))[0] as peer:
        await loop.sock_recv(peer, 65536)
        skip(61)
        assert str(await failure) == "tls_error: the connection closed in the TLS handshake"
