"""From a response to its records."""

import dataclasses

from crawlstream.schemas.records import Links, Page, Unfetched
from tests.support.sites import Reply, page, redirect

A = "http://a.test/"


def test_each_record_has_exactly_the_fields_that_are_declared(sim):
    sim.web.routes = {A: page("b")}
    result = sim.crawl(A, max_pages=1)
    for declared, [record] in (Page, result.pages), (Links, result.links), (Unfetched, result.unfetched):
        assert set(record) == {field.name for field in dataclasses.fields(declared)}
    assert result.links[0]["id"] == result.pages[0]["id"] != result.unfetched[0]["id"]


def test_each_hop_of_a_redirect_is_a_page_at_the_same_depth(sim):
    sim.web.routes = {A: page("old"), A + "old": redirect("/new", 301)}
    result = sim.crawl(A)
    assert result.page(A + "old")["redirect_to"] == A + "new"
    assert (result.page(A + "new")["depth"], result.page(A + "new")["parent"]) == (1, A + "old")


def test_a_redirect_loop_ends_with_a_reason(sim):
    sim.web.routes = {A: redirect("/b"), A + "b": redirect("/")}
    assert [reason for _, reason in sim.crawl(A).reasons] == ["too_many_redirects"]


def test_a_seed_that_redirects_to_another_domain_gives_that_page_alone(sim):
    sim.web.routes = {A: redirect("http://b.test/"), "http://b.test/": page("more")}
    assert sim.crawl(A).urls == [A, "http://b.test/"] and sim.totals().left_scope == 1
    assert "http://b.test/more" in sim.crawl("http://b.test/").urls


def test_the_links_of_an_error_page_are_not_followed(sim):
    sim.web.routes = {A: page("b", status=404)}
    assert sim.crawl(A).urls == [A] and sim.totals().errors == 1


def test_a_duplicate_names_its_original(sim):
    same = Reply("<p>The same words, on two pages of one site.")
    sim.web.routes = {A: page("1", "2"), A + "1": same, A + "2": same}
    result = sim.crawl(A, concurrency=1)
    assert [result.page(A + name)["duplicate_of"] for name in "12"] == [None, A + "1"]


def test_a_plugin_changes_the_page_that_is_written(simulate):
    async def process_page(page):
        page.fields = {"title": page.title.upper()}

    sim = simulate(process_page=process_page)
    sim.web.routes = {A: page(title="Tea")}
    assert sim.crawl(A).page(A)["fields"] == {"title": "TEA"}
