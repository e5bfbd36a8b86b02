"""--track over many nights or revisits: no document is lost sight of, and a site that stands still gives no change."""

import json
from dataclasses import replace

import pytest

from crawlstream.agents.policies.traps.calendars import Calendars
from crawlstream.schemas.messages import RawSeed, Retry
from crawlstream.streams.names import SEEN
from tests.agents.stages.test_changes import HOME, NOINDEX, A, B, Nights, article, brief, many_pages, moved, with_etag
from tests.support.simulation import JOB
from tests.support.sites import Reply


@pytest.fixture
def nights(sim):
    return Nights(sim)


def retry(sim, url, status, depth=0):
    job = sim.catalog.current[JOB].id
    sim.send(Retry(job=job, url=url, seed=HOME, meta=None, depth=depth, parent=None, reason=None, status=status))


def test_with_revisit_a_page_that_comes_back_is_created_again_and_watched_as_before(nights):
    sim = nights.sim
    sim.crawl(HOME, track=True, revisit=100)
    nights.news()
    page = nights.routes.pop(A)
    sim.run_for(150)
    assert brief(nights.news()) == [(A, "deleted", "not_found")]
    nights.routes[A] = page
    sim.run_for(200)
    assert brief(nights.news()) == [(A, "created", None)]
    nights.routes[A] = article("Dues are 6 euros.")
    sim.run_for(200)
    assert brief(nights.news()) == [(A, "updated", None)]


@pytest.mark.parametrize("status", [404, 500])
def test_with_revisit_a_page_that_failed_at_first_is_created_later(nights, status):
    nights.routes[A] = Reply("", status)
    nights.sim.crawl(HOME, track=True, revisit=100, retries=0)
    nights.news()
    nights.routes[A] = article("Mended.")
    nights.sim.run_for(300)
    assert brief(nights.news()) == [(A, "created", None)]


def test_with_revisit_a_page_that_stays_gone_is_asked_for_ever_more_rarely(nights):
    del nights.routes[A]
    nights.sim.crawl(HOME, track=True, revisit=100, revisit_max=200)
    nights.sim.run_for(4000)
    first, *later = nights.sim.web.times(A)
    assert [round(at - first) for at in later] == [100, 300, 700, 1500, 3100]


def test_a_304_after_a_failure_leads_on_to_what_lies_behind_it(nights):
    home = nights.routes[HOME] = with_etag(article("Welcome.", A))
    nights.routes[A] = article("An index.", head=NOINDEX)
    nights.crawl()
    nights.routes |= {HOME: Reply("", 500), A: article("An index.", B, head=NOINDEX)}
    assert nights.crawl() == []
    nights.routes[HOME] = home
    retry(nights.sim, HOME, 500)
    nights.sim.run_for(5)
    assert brief(nights.news()) == [(B, "created", None)]


def test_a_seed_that_was_retried_is_still_a_document_when_only_sources_are_revisited(nights):
    sim = nights.sim
    nights.routes[HOME] = Reply("", 500)
    sim.crawl(HOME, track=True, revisit=100, revisit_only="sources", retries=0)
    nights.routes[HOME] = article("Welcome.")
    retry(sim, HOME, 500)
    sim.run_for(5)
    assert brief(nights.news()) == [(HOME, "created", None)]


def test_where_a_seed_redirects_is_no_duplicate_on_later_nights(nights):
    nights.routes[HOME] = moved(A)
    nights.crawl()
    assert nights.crawl() == []
    assert nights.result.unfetched == []


def test_a_seed_s_new_meta_reaches_the_pages_that_have_documents(nights):
    sim = nights.sim
    for night in 1, 2:
        nights.routes[A] = article(f"Dues are {night} euros.")
        spec = sim.catalog.new_spec(JOB, sim.define(track=True).options)
        sim.catalog.define(spec)
        sim.send(RawSeed(spec.id, HOME, meta=json.dumps({"night": night}).encode()))
        sim.run_for(5)
        assert {change["meta"]["night"] for change in nights.news()} == {night}


def test_under_a_budget_seeds_take_turns(nights):
    urls = many_pages(nights, 6)
    nights.crawl(*urls)
    asked = set()
    for _ in range(8):
        nights.crawl(*urls, max_pages=2, concurrency=1, delay=1)
        asked.update(nights.sim.web.pages)
    assert asked == set(urls)


@pytest.mark.parametrize("served", [with_etag, lambda reply: lambda sent: reply], ids=["with 304", "whole"])
def test_a_trap_is_cut_at_the_same_place_until_the_page_before_it_changes(nights, monkeypatch, served):
    monkeypatch.setattr(Calendars, "budget", 5)
    text = "No events."

    def calendar(sent):
        year, month = map(int, sent.url.split("/")[-2:])
        return served(article(text, f"/cal/{year + month // 12}/{month % 12 + 1:02}"))(sent)

    nights.routes |= {HOME: article("Welcome.", "/cal/2040/01"), HOME + "robots.txt": Reply("", 404), "*": calendar}
    nights.crawl()
    [(cut, reason)] = nights.result.reasons
    assert nights.crawl() == []
    assert nights.result.reasons == [(cut, reason)] == [(cut, "trap")]
    text = "A regatta."
    nights.crawl()
    assert cut in nights.documents() or cut in {change["url"] for change in nights.crawl()}

    for spec in list(nights.sim.catalog.specs.values()):
        nights.sim.catalog.set_state(spec, "deleted")
    nights.sim.run_for(1)
    assert [key for key in nights.sim.rows(SEEN) if not key.startswith(b"\xff\xff")] == []


def test_a_page_that_is_fetched_again_for_its_links_is_asked_for_whole(nights):
    target = "http://b.test/"
    other = "http://www.b.test/"
    page = with_etag(article("Moved in.", "/new"))
    nights.routes |= {HOME: moved(target, 302), target: lambda sent: replace(page(sent), after=5)}
    nights.routes[other] = replace(moved(target), after=1)
    nights.routes[target + "new"] = article("New.")
    nights.crawl()
    assert brief(nights.crawl(HOME, other)) == [(target + "new", "created", None)]
