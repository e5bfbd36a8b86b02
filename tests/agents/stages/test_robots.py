import pytest

from tests.support.sites import Reply, in_turn, page, redirect, text

A = "http://a.test/"
ROBOTS = A + "robots.txt"
DAY = 86400
FORBIDS_ALL = text("User-agent: *\nDisallow: /")


def asked(sim):
    return sum(sent.url == ROBOTS for sent in sim.web.log)


def test_it_is_asked_for_first_and_once(sim):
    sim.web.routes = {ROBOTS: text("User-agent: crawlstream\nDisallow: /private"), A: page("private", "open")}
    assert sim.crawl(A).reasons == [(A + "private", "robots_disallowed")]
    assert [sent.url for sent in sim.web.log] == [ROBOTS, A, A + "open"]


@pytest.mark.parametrize(("status", "reasons"), [(404, []), (403, []), (500, [(A, "robots_unreachable")])])
def test_what_its_status_means(sim, status, reasons):
    sim.web.routes = {ROBOTS: Reply("", status)}
    assert sim.crawl(A).reasons == reasons


@pytest.mark.parametrize("number", range(4))
def test_its_redirect_is_followed_into_any_partition(sim, number):
    target = f"http://site{number}.test/rules"
    sim.web.routes = {ROBOTS: redirect(target), target: FORBIDS_ALL}
    assert sim.crawl(A).reasons == [(A, "robots_disallowed")]


def test_it_is_asked_for_again_after_a_day_and_once_only(sim):
    sim.web.routes = {ROBOTS: FORBIDS_ALL}
    sim.crawl(A)
    sim.run_for(DAY - 60)
    assert sim.crawl(A + "1").unfetched[-1]["reason"] == "robots_disallowed" and asked(sim) == 1
    sim.run_for(61)
    sim.crawl(A + "2", A + "3")
    assert asked(sim) == 2


def test_a_file_that_has_served_no_request_does_not_expire(sim):
    sim.web.routes = {ROBOTS: text("User-agent: *\nCrawl-delay: 999999")}
    assert sim.crawl(A, sitemaps=False).urls == [A]
    assert sim.web.times()[1] - sim.web.times()[0] >= DAY and asked(sim) == 1


def test_the_old_file_stands_in_for_an_hour_when_the_new_one_fails(sim):
    sim.web.routes = {ROBOTS: in_turn(FORBIDS_ALL, Reply("", 500))}
    sim.crawl(A, retries=0)
    for wait, path, requests in (DAY + 1, "1", 2), (3000, "2", 2), (1000, "3", 3):
        sim.run_for(wait)
        assert sim.crawl(A + path).unfetched[-1]["reason"] == "robots_disallowed" and asked(sim) == requests


def test_a_job_with_a_login_shares_no_file(sim):
    sim.web.routes = {ROBOTS: lambda request: text("") if "cookie" in request.headers else FORBIDS_ALL}
    sim.define("stranger")
    assert sim.crawl(A, cookies="s=1").urls == [A]
    assert sim.crawl(A, job="stranger").reasons == [(A, "robots_disallowed")]
