"""127.0.0.2 is allowed and 127.0.0.1 is not. Other ranges are only judged, never connected to."""

from ipaddress import ip_address, ip_network

import httpx
import pytest

from crawlstream.agents.fetch.network.guard import is_public, permits
from crawlstream.schemas.urls import canonical
from tests.agents.fetch.net import Gate, turns
from tests.agents.fetch.site import closing, response

SPELLINGS = [
    "127.0.0.{}",
    "127.0.0.{}.",
    "127.{}",
    "127.0.{}",
    "0177.0.0.0{}",
    "0x7f.0.0.0x{}",
    "0x7f00000{}",
    "01770000000{}",
    "%31%32%37.0.0.{}",
    "１２７。０。０。{}",
    "[::ffff:127.0.0.{}]",
    "[0:0:0:0:0:FFFF:7f00:{}]",
    "name{}.test",
    "NAME{}.test.",
    "alias{}.test",
    "mapped{}.test",
    "other.test@127.0.0.{}",
]
NOT_PUBLIC = """
    0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 168.63.129.16
    169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.1 192.0.2.1 192.88.99.1 192.168.0.0 192.168.255.255
    198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1
    2002:a00:1:: 3fff::1 fc00::1 fdff::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1
"""
PUBLIC = """
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0
    172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255
    ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1:: 2001:200::1 2600::1
"""


async def two_sites(net, *replies, **keywords):
    net.configure(allow=["127.0.0.2/32"], **keywords)
    forbidden = await net.serve()
    allowed = await net.serve(*replies, address="127.0.0.2", port=forbidden.port)
    for last in (1, 2):
        net.dns.add(f"name{last}.test", f"127.0.0.{last}")
        net.dns.alias(f"alias{last}.test", f"name{last}.test")
        net.dns.add(f"mapped{last}.test", f"::ffff:127.0.0.{last}")
    return allowed, forbidden


async def assert_refused(net, url, forbidden):
    gate = Gate()
    error = await net.failure(url, gate)
    await turns()
    assert str(error) == "private_address: 127.0.0.1 is not a public address; --allow-networks permits it"
    assert (error.retryable, gate.calls, forbidden.connections) == (False, [], 0)


@pytest.mark.parametrize("wrap", [None, lambda transport: transport], ids=["direct", "httpx"])
@pytest.mark.parametrize("spelling", SPELLINGS)
async def test_every_spelling_is_judged_by_its_address(net, spelling, wrap):
    allowed, forbidden = await two_sites(net, wrap=wrap)
    assert (await net.fetch(canonical(allowed.url_for(spelling.format(2))))).address == "127.0.0.2"
    await assert_refused(net, canonical(forbidden.url_for(spelling.format(1))), forbidden)


@pytest.mark.parametrize("host", ["2130706433", "localhost", "LocalHost.", "app.localhost"])
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_other_names_of_this_machine(net, scheme, host):
    _, forbidden = await two_sites(net)
    await assert_refused(net, canonical(f"{scheme}://{host}:{forbidden.port}/"), forbidden)


@pytest.mark.parametrize("host", ["2130706433", "127.1", "0x7f.0.0.1", "127.0.0.01", "127.0.0.2@127.0.0.1"])
async def test_a_spelling_that_was_not_made_canonical_gets_no_further(net, host):
    _, forbidden = await two_sites(net)
    assert (await net.failure(forbidden.url_for(host))).reason in ("private_address", "dns_error")
    assert forbidden.connections == 0


async def test_nothing_private_is_allowed_by_default(net):
    net.configure(allow=[])
    site = await net.serve()
    await assert_refused(net, site.url, site)


async def test_ipv6_is_allowed_apart_from_ipv4(net):
    try:
        site = await net.serve(address="::1")
    except OSError:
        pytest.skip("this machine has no IPv6")
    assert (await net.failure(site.url)).reason == "private_address"
    assert site.connections == 0
    net.configure(allow=["::1/128"])
    assert (await net.fetch(site.url)).address == "::1"
    assert b"\r\nHost: [::1]:%d\r\n" % site.port in site.requests[0]


async def test_of_several_addresses_only_the_allowed_is_tried_even_when_it_fails(net):
    allowed, forbidden = await two_sites(net, closing(response()))
    net.dns.add("both.test", "127.0.0.1", "127.0.0.2")
    assert (await net.fetch(allowed.url_for("both.test"))).address == "127.0.0.2"
    await allowed.stop()
    assert (await net.failure(allowed.url_for("both.test"))).reason == "connect_error"
    assert forbidden.connections == 0


async def test_a_name_that_changes_its_address_is_judged_again(net, monkeypatch):
    monkeypatch.setattr("crawlstream.agents.fetch.network.dns.MIN_TTL", 0)
    allowed, forbidden = await two_sites(net, response(b"page", b"Connection: close"))
    net.dns.add("moving.test", "127.0.0.2", ttl=0)
    await net.fetch(allowed.url_for("moving.test"))
    net.dns.add("moving.test", "127.0.0.1", ttl=0)
    await assert_refused(net, allowed.url_for("moving.test"), forbidden)


async def test_the_next_hop_is_judged_too(net):
    async def redirect(writer):
        writer.write(response(b"", b"Location: " + forbidden.url.encode(), status=302))

    allowed, forbidden = await two_sites(net, redirect)
    await assert_refused(net, (await net.fetch(allowed.url)).location, forbidden)
    async with httpx.AsyncClient(transport=net.fetcher.transport, follow_redirects=True) as client:
        with pytest.raises(httpx.ConnectError, match="not a public address"):
            await client.get(allowed.url)
    assert forbidden.connections == 0


async def test_proxy_variables_are_ignored(net, monkeypatch):
    proxy = await net.serve()
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    allowed, _ = await two_sites(net)
    await net.fetch(allowed.url)
    assert (allowed.connections, proxy.connections) == (1, 0)


def test_the_edges_of_each_range():
    assert [text for text in NOT_PUBLIC.split() if is_public(ip_address(text))] == []
    assert [text for text in PUBLIC.split() if not is_public(ip_address(text))] == []


@pytest.mark.parametrize(
    ("address", "permitted"),
    [
        ("10.1.2.3", True),
        ("::ffff:10.1.2.3", True),
        ("fd00::1", True),
        ("11.0.0.1", True),
        ("10.2.0.0", False),
        ("64:ff9b::10.1.2.3", False),
        ("fd01::1", False),
    ],
)
def test_allowed_networks_add_to_the_public_ones(address, permitted):
    assert permits(ip_address(address), [ip_network("10.1.0.0/16"), ip_network("fd00::/16")]) is permitted
