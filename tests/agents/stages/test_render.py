"""The render stage and the browser's requests, with a stand-in for the browser."""

from dataclasses import replace

import pytest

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
