import pytest

from crawlstream.schemas.messages import Retry
from tests.support.sites import Reply, in_turn, page

A = "http://a.test/"


def retry_of(sim, record):
    job = sim.catalog.current["job"].id
    fields = [record[name] for name in ("url", "seed", "meta", "depth", "parent")]
    return Retry(job, *fields, record.get("reason"), record.get("status", 0))


def test_a_seed_gets_its_canonical_url_and_keeps_its_own_spelling(sim):
    [record] = sim.crawl("HTTP://A.test:80/x/../#top").pages
    assert (record["url"], record["seed"], record["depth"]) == (A, "HTTP://A.test:80/x/../#top", 0)


@pytest.mark.parametrize("seed", ["ftp://a.test/", "http://", "http://me:hunter22@"])
def test_an_invalid_seed_has_its_reason_and_shows_no_password(sim, seed):
    [record] = sim.crawl(seed).unfetched
    assert record["reason"] == "invalid_seed" and "hunter22" not in str(record) and not sim.web.log


def test_retry_queues_a_failure_again_but_only_once(sim):
    sim.web.routes = {A: page("b"), A + "b": in_turn(Reply("", 404), page())}
    order = retry_of(sim, sim.crawl(A).page(A + "b"))
    for run in 2, 3:
        sim.send(order)
        result = sim.finish(run=run)
    assert [each["status"] for each in result.pages if each["url"] == A + "b"] == [404, 200]


def test_retry_fetches_an_action_link_only_once_the_job_follows_actions(sim):
    sim.web.routes = {A: Reply('<a href="/posts/1/approve" data-method="post">OK</a>')}
    order = retry_of(sim, sim.crawl(A, cookies="session=1").unfetched[0])
    sim.send(order)
    sim.finish(run=2)
    assert sim.web.pages == [A]
    sim.define(follow_actions=True)
    sim.send(order)
    sim.finish(run=3)
    assert sim.web.pages == [A, A + "posts/1/approve"]
