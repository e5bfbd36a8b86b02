"""The scheduler and the gate: when requests are sent, and in what order."""

import itertools

import pytest

from crawlstream.streams.lease import LEASE_SECONDS
from tests.support.sites import Reply, page, text

A, B = "http://a.test/", "http://b.test/"


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def site(home, count, **reply):
    return {home: page(*range(count))} | {f"{home}{number}": page(**reply) for number in range(count)}


def most_open(log):
    return max(sum(other.at <= each.at < other.ended for other in log) for each in log)


def test_requests_to_a_domain_are_its_delay_apart_and_no_more(sim):
    sim.web.routes = site(A, 5) | site("http://www.a.test/", 5)
    sim.crawl(A, "http://www.a.test/", delay=20, sitemaps=False)
    assert len(sim.web.log) == 14 and all(20 <= gap < 20.1 for gap in gaps(sim.web.times()))


def test_a_slow_connection_does_not_shorten_the_next_gap(sim):
    sim.web.routes = site(A, 8)
    sim.web.connect_seconds = itertools.cycle([1.9, 0.0, 0.7]).__next__
    sim.crawl(A, delay=2)
    assert min(gaps(sim.web.times())) >= 2


def test_a_slow_domain_holds_up_no_other(sim):
    sim.web.routes = site(A, 5) | site(B, 5)
    sim.crawl(A, B, domains={"a.test": {"delay": 100}})
    assert max(sim.web.times(B)) < sim.web.times(A)[1]


def test_the_strictest_delay_among_a_domains_jobs_holds_and_they_take_turns(sim):
    sim.web.routes = site(A, 4)
    sim.start(A, job="slow", delay=10, headers="X-Job: slow")
    sim.start(A, job="fast", delay=1, headers="X-Job: fast")
    sim.finish("slow")
    assert min(gaps(sim.web.times()[:11])) >= 10
    jobs = [sent.headers["x-job"] for sent in sim.web.log[4:10]]
    assert all(first != second for first, second in itertools.pairwise(jobs))


@pytest.mark.parametrize("concurrency", [1, 3])
def test_concurrency(sim, concurrency):
    sim.web.routes = site(A, 10, after=0.3)
    sim.crawl(A, concurrency=concurrency)
    assert most_open(sim.web.log) == concurrency


def test_crawl_delay_binds_only_its_origin(sim):
    other = "http://www.a.test/"
    sim.web.routes = site(A, 3) | site(other, 3) | {A + "robots.txt": text("User-agent: *\nCrawl-delay: 30")}
    sim.crawl(A, other)
    assert min(gaps(sim.web.times(A))) >= 30 and max(gaps(sim.web.times(other))) < 1


def test_domains_on_one_address_share_the_ip_delay(sim):
    homes = [f"http://site{number}.test/" for number in range(6)]
    sim.web.addresses = {home[:-1]: "192.0.2.1" for home in homes}
    sim.crawl(*homes, ip_delay=2)
    assert len(sim.web.log) == 12 and all(2 <= gap < 2.2 for gap in gaps(sim.web.times()))


def test_max_rate_spans_domains_and_partitions(sim):
    sim.crawl(*(f"http://site{number}.test/" for number in range(6)), max_rate=0.5)
    assert len(sim.web.log) == 12 and min(gaps(sim.web.times())) == pytest.approx(2, abs=0.001)


def test_the_order_is_by_weight_and_then_depth(sim):
    sim.web.routes = {A: page("plain", "low", "news"), A + "plain": page("deep")}
    sim.crawl(A, weights={"news": 5, "low": -5}, concurrency=1)
    assert [url.removeprefix(A) for url in sim.web.pages] == ["", "news", "plain", "deep", "low"]


def test_a_slow_server_gets_a_longer_delay_unless_that_is_turned_off(sim):
    sim.web.routes = site(A, 30, after=3) | site(B, 30, after=3)
    sim.crawl(A)
    sim.crawl(B, job="fixed", adaptive=False)
    assert min(gaps(sim.web.times(A)[-5:])) > 2 > min(gaps(sim.web.times(B)[-5:]))


def test_a_paused_job_sends_nothing_until_it_is_resumed(sim):
    sim.web.routes = site(A, 5)
    sim.start(A, delay=1)
    sim.run_until(lambda: sim.result().pages)
    sim.order("paused")
    sim.run_for(1000)
    assert sim.web.pages == [A]
    sim.order("running")
    result = sim.finish()
    assert len(result.pages) == 6
    assert [event["event"] for event in result.events] == ["started", "paused", "resumed", "finished"]


@pytest.mark.parametrize("reason", ["blocked", "cancelled", "expired"])
def test_urls_that_wait_out_a_long_delay_are_refused_without_waiting(sim, reason):
    sim.web.routes = site(A, 3)
    sim.start(A, delay=1000, expire_after=1500 if reason == "expired" else None, sitemaps=False)
    sim.run_until(lambda: sim.result().pages)
    if reason == "blocked":
        sim.catalog.block("a.test")
    elif reason == "cancelled":
        sim.order("cancelled")
    result = sim.finish()
    assert {each for _, each in result.reasons} == {reason}
    assert len(result.pages) == (2 if reason == "expired" else 1) and len(result.pages + result.unfetched) == 4
    assert sim.loop.time() < (2501 if reason == "expired" else 1001)


def test_a_new_owner_waits_out_the_lease_and_then_the_delay(sim):
    sim.web.routes = site(A, 3)
    sim.start(A, delay=5)
    sim.run_until(lambda: sim.result().pages)
    sim.kill_and_restart()
    sim.finish()
    assert gaps(sim.web.times())[1] >= LEASE_SECONDS + 5


def test_a_trap_is_cut(sim):
    def calendar(request):
        year, month = map(int, request.url.split("/")[-2:])
        return page(f"/cal/{year + month // 12}/{month % 12 + 1:02}", title="No events")

    sim.web.routes = {A: page("cal/2000/01"), A + "robots.txt": Reply("", 404), "*": calendar}
    assert [reason for _, reason in sim.crawl(A, keep="none", max_pages=2000).reasons] == ["trap"]
