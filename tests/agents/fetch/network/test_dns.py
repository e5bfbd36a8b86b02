"""Name lookups, their cache and their failures."""

import asyncio
from ipaddress import ip_address

import pytest

from crawlstream.agents.fetch.network import dns
from crawlstream.agents.fetch.network.dns import Resolver
from crawlstream.schemas.http import FetchError
from tests.agents.fetch.nameserver import AAAA, NXDOMAIN, REFUSED, SERVFAIL, A
from tests.agents.fetch.net import until
from tests.agents.fetch.site import closing, response


class Timeline:
    """A resolver that is asked at chosen times."""

    def __init__(self, net):
        self._now = 0
        self._resolver = Resolver([net.dns.address], lambda: self._now)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._resolver.aclose()

    async def at(self, now, name="site.test"):
        self._now = now
        try:
            return " ".join(map(str, await self._resolver.resolve(name)))
        except FetchError as error:
            return error.detail


@pytest.mark.usefixtures("each_loop")
async def test_one_lookup_serves_every_connection(net):
    site = await net.serve(closing(response()))
    net.dns.add("site.test", "127.0.0.1")
    for _ in range(2):
        results = await asyncio.gather(*(net.fetch(site.url_for("site.test")) for _ in range(5)))
        assert {result.address for result in results} == {"127.0.0.1"}
    assert net.dns.asked == ["site.test"]


@pytest.mark.parametrize(("ttl", "kept"), [(300, 300), (0, 30), (86400, 3600)])
async def test_an_answer_is_kept_for_its_ttl_within_bounds(net, ttl, kept):
    net.dns.add("site.test", "127.0.0.1", ttl=ttl)
    async with Timeline(net) as timeline:
        assert await timeline.at(0) == "127.0.0.1"
        net.dns.add("site.test", "127.0.0.2")
        assert await timeline.at(kept - 1) == "127.0.0.1"
        assert await timeline.at(kept) == "127.0.0.2"


async def test_an_alias_expires_with_its_shortest_link(net):
    net.dns.alias("site.test", "edge.test", ttl=100)
    net.dns.add("edge.test", "127.0.0.1", ttl=1000)
    async with Timeline(net) as timeline:
        for step in range(4):  # long enough for old channels to be closed
            assert await timeline.at(100 * step) == await timeline.at(100 * step + 99) == f"127.0.0.{step + 1}"
            net.dns.add("edge.test", f"127.0.0.{step + 2}", ttl=1000)
    assert len(net.dns.asked) == 4


@pytest.mark.parametrize(("fault", "kept"), [(None, 30), (SERVFAIL, 1)])
async def test_a_failure_is_kept_briefly(net, fault, kept):
    if fault:
        net.dns.fail("site.test", fault)
    async with Timeline(net) as timeline:
        problem = await timeline.at(0)
        net.dns.faults.clear()
        net.dns.add("site.test", "127.0.0.1")
        assert await timeline.at(kept - 0.5) == problem != "127.0.0.1"
        assert await timeline.at(kept) == "127.0.0.1"


async def test_the_cache_drops_its_oldest_name(net, monkeypatch):
    monkeypatch.setattr(dns, "MAX_NAMES", 2)
    for name in "abc":
        net.dns.add(name + ".test", "127.0.0.1", ttl=0)  # so that c-ares keeps no copy
    async with Timeline(net) as timeline:
        for name in "abcbca":
            await timeline.at(0, name + ".test")
    assert net.dns.asked == ["a.test", "b.test", "c.test", "a.test"]


async def test_the_families_alternate_and_each_is_capped(net):
    net.dns.add("site.test", "::1", *(f"127.0.0.{last}" for last in (1, 1, 2, 3, 4, 5)))
    async with Timeline(net) as timeline:
        assert await timeline.at(0) == "127.0.0.1 ::1 127.0.0.2 127.0.0.3 127.0.0.4"


@pytest.mark.parametrize("name", ["under_score.test", "-dash-.test", "xn--gre-6ka8l.test", "site.test.", "single"])
async def test_odd_names_resolve(net, name):
    net.dns.add(name.removesuffix("."), "127.0.0.1")
    assert (await net.fetch((await net.serve()).url_for(name))).body == b"page"


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "app.localhost", "localhost."])
async def test_addresses_and_localhost_need_no_lookup(net, name):
    assert (await net.fetch((await net.serve()).url_for(name))).body == b"page"
    assert net.dns.asked == []


@pytest.mark.parametrize(
    ("name", "detail", "retryable"),
    [
        ("missing.test", "no such host", False),
        ("empty.test", "the host has no address", False),
        ("dangling.test", "no such host", False),
        ("www..test", "not a valid host name", False),
        ("a" * 64 + ".test", "not a valid host name", False),
        ("a." * 125 + "test", "not a valid host name", False),
        ("a!b.test", "not a valid host name", False),
        ("a,b.test", "not a valid host name", False),
        ("failing.test", "the name server failed", True),
        ("refused.test", "the name server refused the query", True),
    ],
)
async def test_failures(net, name, detail, retryable):
    net.dns.add("empty.test")
    net.dns.alias("dangling.test", "missing.test")
    net.dns.fail("failing.test", SERVFAIL)
    net.dns.fail("refused.test", REFUSED)
    error = await net.failure(f"http://{name}/")
    assert (error.reason, error.detail, error.retryable) == ("dns_error", detail, retryable)


async def test_a_name_server_that_fails_only_for_ipv6(net):
    net.dns.add("site.test", "127.0.0.1")
    net.dns.faults["site.test", AAAA] = SERVFAIL
    assert (await net.fetch((await net.serve()).url_for("site.test"))).body == b"page"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(dns, "_QUERY_SECONDS", 0.01)
    monkeypatch.setattr(dns, "_TRIES", 1)
    monkeypatch.setattr(dns, "_SLOW_LOOKUP_SECONDS", 0.01)


@pytest.mark.parametrize(("slow", "ipv6"), [((A, AAAA), ()), ((A,), ()), ((A,), ("::1",))])
async def test_a_slow_answer_after_quick_ones(net, slow, ipv6):
    net.dns.add("site.test", "127.0.0.1", *ipv6)
    net.dns.delays = {("site.test", kind): 1 for kind in slow}
    async with Timeline(net) as timeline:
        for name in "abcdef":
            net.dns.add(name + ".test", "127.0.0.2")
            await timeline.at(0, name + ".test")
        assert (await timeline.at(0)).split() == ["127.0.0.1", *ipv6]


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("failing", "fault", "other", "lag"),
    [
        (A, SERVFAIL, 0, 0.03),
        (A, REFUSED, 0, 0.03),
        (A, SERVFAIL, NXDOMAIN, 0.03),
        (AAAA, SERVFAIL, 0, 0.03),
        (A, None, 0, 0),
    ],
)
async def test_an_empty_answer_for_one_family_hides_no_failure_of_the_other(net, failing, fault, other, lag):
    net.dns.faults = {("site.test", A): other, ("site.test", AAAA): other, ("site.test", failing): fault}
    net.dns.delays["site.test", AAAA if failing == A else A] = lag
    error = await net.failure("http://site.test/")
    assert (error.reason, error.retryable) == ("dns_error", True)


async def test_an_answer_that_lacks_ipv4_through_a_failure_is_kept_briefly(net):
    net.dns.add("site.test", "127.0.0.1", "::1")
    net.dns.faults["site.test", A] = SERVFAIL
    async with Timeline(net) as timeline:
        assert await timeline.at(0) == "::1"
        net.dns.faults.clear()
        assert await timeline.at(1) == "127.0.0.1 ::1"


@pytest.mark.usefixtures("impatient")
async def test_a_silent_name_server(net):
    net.dns.fail("site.test", None)
    error = await net.failure("http://site.test/")
    assert (error.reason, error.detail, error.retryable) == ("dns_error", "the name server did not answer", True)


async def test_a_lookup_that_hangs_holds_up_no_other_and_counts_toward_the_timeout(net, skip):
    net.dns.fail("slow.test", None)
    net.dns.add("site.test", "127.0.0.1")
    slow = asyncio.create_task(net.failure("http://slow.test/"))
    await until(lambda: net.dns.asked)
    assert (await net.fetch((await net.serve()).url_for("site.test"))).body == b"page"
    skip(61)
    assert (await slow).reason == "dns_error"


async def test_cancelling_one_waiter_leaves_the_lookup_to_the_others(net):
    net.dns.add("site.test", "127.0.0.1")
    resolver = Resolver([net.dns.address])
    first, second = (asyncio.create_task(resolver.resolve("site.test")) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == (ip_address("127.0.0.1"),)
    await resolver.aclose()


@pytest.mark.usefixtures("each_loop")
@pytest.mark.parametrize("dead", ["reserve", "black_hole"])
async def test_a_dead_address_gives_way_to_the_next(net, dead):
    net.configure(allow=["127.0.0.0/30"])
    site = await net.serve()
    getattr(net, dead)("127.0.0.2", site.port)
    net.dns.add("site.test", "127.0.0.2", "127.0.0.1")
    assert (await net.fetch(site.url_for("site.test"))).address == "127.0.0.1"
