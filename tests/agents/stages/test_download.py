import pytest

from crawlstream.schemas.headers import RENDERED
from crawlstream.schemas.http import FetchError, Response
from tests.support.sites import Reply, page, redirect, text

A = "http://a.test/"


def test_cookies_are_kept_for_the_job_and_outlast_their_worker(sim):
    sim.web.routes = {A: page("b", headers={"Content-Type": "text/html", "Set-Cookie": "s=1"})}
    sim.start(A, delay=10)
    sim.run_until(lambda: sim.result().pages)
    sim.kill_and_restart()
    sim.finish()
    sim.crawl(A + "b", job="other")
    assert [sent.headers.get("cookie") for sent in sim.web.log if sent.url == A + "b"] == ["s=1", None]


def test_a_site_that_sets_a_cookie_and_redirects_to_itself_is_no_loop(sim):
    sim.web.routes = {A: lambda request: page() if "cookie" in request.headers else redirect("/", Set_Cookie="s=1")}
    assert [each["status"] for each in sim.crawl(A).pages] == [302, 200]


def test_a_secret_is_sent_and_not_written(sim, monkeypatch):
    monkeypatch.setenv("CRAWLSTREAM_SECRET_API", "a-long-token")
    sim.web.routes = {A: lambda request: text(request.headers["authorization"])}
    assert sim.crawl(A, bearer_auth="secret:api").page(A)["text"] == "Bearer REDACTED"
    assert sim.web.log[-1].headers["authorization"] == "Bearer a-long-token"


def test_a_missing_secret_costs_no_request(sim):
    assert sim.crawl(A, bearer_auth="secret:absent").reasons == [(A, "setup_error")] and not sim.web.log


@pytest.mark.parametrize("options", [{}, {"headers": "X-A: 1"}])
@pytest.mark.parametrize("whole", [True, False])
def test_a_site_cannot_pass_for_rendered(sim, options, whole):
    headers = {"content-type": "text/html", RENDERED: "chromium"}
    cut_off = FetchError("bad_response", "cut off", False, Response(200, headers, cut=True))
    sim.web.routes = {A: Reply("", headers=headers) if whole else cut_off}
    assert sim.crawl(A, **options).page(A)["headers"] == {"content-type": "text/html"}
