"""Retries, the breaker and revisits, with the waits that they really take."""

import itertools

import pytest

from crawlstream.schemas.http import FetchError
from tests.support.sites import Reply, in_turn, page

A = "http://a.test/"
TIMEOUT = FetchError("timeout", "no answer", True)


def gaps(sim, url):
    times = [sent.at for sent in sim.web.log if sent.url == url]
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def test_a_passing_failure_is_tried_again_after_growing_pauses(sim):
    sim.web.routes = {A: in_turn(Reply("", 500), Reply("", 500), Reply("", 500), page())}
    assert [each["status"] for each in sim.crawl(A).pages] == [200]
    assert all(least <= gap <= 1.51 * least for gap, least in zip(gaps(sim, A), (0.5, 1, 2), strict=True))


@pytest.mark.parametrize(("reply", "tries"), [(Reply("", 500), 3), (Reply("", 404), 1)])
def test_the_last_response_is_the_page(sim, reply, tries):
    sim.web.routes = {A: reply}
    assert sim.crawl(A, retries=2).page(A)["status"] == reply.status and len(sim.web.pages) == tries


@pytest.mark.parametrize(("error", "tries"), [(TIMEOUT, 3), (FetchError("tls_error", "expired", False), 1)])
def test_the_last_error_is_the_reason(sim, error, tries):
    sim.web.routes = {A: error}
    [record] = sim.crawl(A, retries=2).unfetched
    assert (record["reason"], record["attempts"], len(sim.web.pages)) == (error.reason, tries, tries)


def test_retry_after_pauses_the_whole_domain(sim):
    sim.web.routes = {A: page("a", "b"), A + "a": in_turn(Reply("", 429, {"Retry-After": "600"}), page())}
    sim.crawl(A, concurrency=1)
    refused, *later = sim.web.times()[2:]
    assert len(later) == 2 and 600 <= min(later) - refused < 602


def test_a_retry_outlasts_its_worker(sim):
    sim.web.routes = {A: in_turn(TIMEOUT, TIMEOUT)}
    sim.start(A, retries=1)
    sim.run_for(0.3)
    sim.kill_and_restart()
    assert sim.finish().unfetched[0]["attempts"] == len(sim.web.pages) == 2


@pytest.mark.parametrize("back_after", [100, None])
def test_a_host_that_goes_down_is_probed_for_its_patience_and_spends_no_retries(sim, back_after):
    sim.web.routes = {A: page(*range(20))}
    sim.start(A, delay=1, patience=300, retries=0)
    sim.run_until(lambda: sim.result().pages)
    sim.web.down.add(A[:-1])
    sim.run_for(50)
    assert sim.explain(A + "19").reason == "breaker"
    sim.kill_and_restart()
    if back_after:
        sim.run_for(back_after)
        sim.web.down.clear()
    result = sim.finish()
    if back_after:
        assert len(result.pages) == 21
    else:
        assert [reason for _, reason in result.reasons] == ["host_down"] * 20 and 300 < sim.loop.time() < 400


def test_a_revisit_sends_its_validators_and_follows_the_rate_of_change(sim):
    def versioned(version):
        return Reply(version, headers={"ETag": version})

    sim.web.routes = {A: in_turn(versioned("1"), Reply("", 304), Reply("", 304), versioned("2"), Reply("", 304))}
    sim.start(A, revisit=100)
    sim.run_until(lambda: len(sim.result().pages) == 5)
    assert [each["changed"] for each in sim.result().pages] == [None, False, False, True, False]
    assert [sent.headers.get("if-none-match") for sent in sim.web.log[1:]] == [None, "1", "1", "1", "2"]
    assert gaps(sim, A) == pytest.approx([100, 150, 225, 112.5], abs=0.1)


def test_revisits_end_when_the_option_is_taken_away(sim):
    sim.crawl(A, revisit=100)
    assert sim.totals().scheduled == 1
    sim.define(revisit=None)
    sim.run_for(1000)
    assert (sim.web.pages, sim.totals().scheduled) == ([A], 0)
