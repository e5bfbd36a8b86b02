"""The render stage and the browser's requests, with a stand-in for the browser."""

from dataclasses import replace

import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import FetchError, Request
from tests.support.sites import Reply, page, text

A = "http://a.test/"


def browser_that_loads(sim, *urls):
    """The rendered page lists what each request gave."""

    async def render(url, response, options, load):
        outcomes = []
        for each in urls:
            try:
                outcomes.append((await load(Request(each, headers=(("host", "evil.test"),)))).body.decode())
            except FetchError as error:
                outcomes.append(error.reason)
        return replace(response, body=" ".join(outcomes).encode())

    sim.worker.resources.renderer.render = render


def test_its_requests_obey_robots_txt_and_blocks_but_not_the_delay(sim):
    sim.web.routes = {A: page(), A + "data": text("ok"), "http://b.test/robots.txt": text("User-agent: *\nDisallow: /")}
    sim.catalog.block("c.test")
    browser_that_loads(sim, A + "data", "http://b.test/x", "http://c.test/x")
    assert sim.crawl(A, render="always", delay=60).page(A)["text"] == "ok refused refused"
    assert sim.web.pages == [A, A + "data"] and sim.web.times(A)[2] - sim.web.times(A)[1] < 1


def test_another_domain_gets_no_credentials_and_the_page_sets_no_host(sim):
    sim.web.routes = {A: page()}
    browser_that_loads(sim, A + "data", "http://b.test/x")
    sim.crawl(A, render="always", cookies="s=1")
    sent = {each.url: each.headers for each in sim.web.log}
    assert (sent[A + "data"], sent["http://b.test/x"]) == ({"cookie": "s=1"}, {})


def test_a_fault_of_ours_in_a_request_is_that_requests_failure(sim):
    sim.web.routes = {A: page(), A + "data": KeyError(), A + "more": text("went on")}
    browser_that_loads(sim, A + "data", A + "more")
    assert sim.crawl(A, render="always").page(A)["text"] == "bad_response went on"
    assert sim.metrics.internal_errors == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_site_that_turns_its_pages_requests_away_gets_its_pause(sim, status):
    sim.web.routes = {A: page(), A + "data": Reply("", status, {"Retry-After": "90"})}
    browser_that_loads(sim, A + "data")
    sim.crawl(A, A + "next", render="always", concurrency=1)
    assert sim.web.times(A + "next")[0] - sim.web.times(A + "data")[0] >= 90


def browser_that_shows_its_url(sim):
    async def render(url, response, options, load):
        return replace(response, body=response.body + f"<p>At {url}".encode())

    sim.worker.resources.renderer.render = render


ROUTES = ["#/knots", "#!/sails?size=2", "#/", "#top", "#/knots#bowline", "?utm_source=x#/knots", "app#/é b"]


def test_hash_routes_are_pages_of_a_job_that_renders(sim):
    sim.web.routes = {A: page(*ROUTES), A + "app": page()}
    browser_that_shows_its_url(sim)
    result = sim.crawl(A, render="always")
    assert result.urls == [A, A + "#!/sails?size=2", A + "#/knots", A + "app#/%C3%A9%20b"]
    assert all(each["text"].endswith("At " + each["url"]) for each in result.pages)
    assert sorted(sim.web.pages) == [A, A, A, A + "app"]
    assert sim.crawl(A + "#/knots", job="plain").urls == [A, A + "app"]


def test_only_a_site_that_is_rendered_has_routes(sim):
    sim.web.routes = {A: page("#/own", "http://b.test/#/other"), "http://b.test/": page()}
    browser_that_shows_its_url(sim)
    result = sim.crawl(A + "#/seed", scope="any", domains={"b.test": {"render": "auto"}})
    assert result.urls == [A, "http://b.test/#/other"]


def test_a_route_outlasts_a_redirect_and_sets_no_scope(sim):
    sim.web.routes = {A + "app": Reply("", 301, {"Location": "/app/"}), A + "app/": page("#/b", "old")}
    sim.web.routes[A + "app/old"] = Reply("", 302, {"Location": "/app/#/c"})
    browser_that_shows_its_url(sim)
    result = sim.crawl(A + "app#/a/1", render="always", scope="prefix")
    assert result.urls == [A + each for each in ("app#/a/1", "app/#/a/1", "app/#/b", "app/#/c", "app/old")]


def test_a_route_may_be_an_action_or_a_rules_link(sim):
    sim.web.routes = {A: Reply('<a href="#/logout">x</a><b data-to="#/item/1"></b>')}
    browser_that_shows_its_url(sim)
    result = sim.crawl(A, render="always", cookies="s=1", rules=[{"follow": ["b@data-to"]}])
    assert (result.urls, result.reasons) == ([A, A + "#/item/1"], [(A + "#/logout", "action_link")])


def browser_that_sets(sim, cookie):
    """It reloads a page whose title is Wait."""

    async def render(url, response, options, load):
        if b"Wait" not in response.body:
            return response
        return replace(response, set_cookies=[cookie()], wants_reload=True)

    sim.worker.resources.renderer.render = render


def test_a_scripts_cookie_and_reload_give_one_page_each(sim):
    sim.web.routes = {"*": lambda sent: page("/later") if "cookie" in sent.headers else page(title="Wait", after=1)}
    browser_that_sets(sim, lambda: "zone=UTC; Path=/")
    result = sim.crawl(A, A + "beside", render="always")
    assert result.urls == [A, A + "beside", A + "later"]
    assert {each["title"] for each in result.pages} == {"A page"}
    assert sim.web.pages.count(A + "later") == 1


@pytest.mark.parametrize(("is_new_each_time", "requests"), [(False, 2), (True, 4)])
def test_a_page_that_always_reloads_is_written(sim, is_new_each_time, requests):
    sim.web.routes = {A: page(title="Wait")}
    browser_that_sets(sim, lambda: f"at={len(sim.web.log) if is_new_each_time else 0}")
    result = sim.crawl(A, render="always", delay=5)
    assert sim.web.pages == [A] * requests and sim.web.times(A)[-1] - sim.web.times(A)[-2] >= 5
    assert result.page(A)["errors"] == (["the page still reloads itself after 4 tries"] if is_new_each_time else None)


@pytest.mark.parametrize("option", [{"render_scroll": True}, {"render_click": "button"}])
def test_scrolling_and_clicking_need_rendering(sim, option):
    with pytest.raises(InputError, match="needs --render auto or always"):
        sim.define(**option)
