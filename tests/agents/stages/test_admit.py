import pytest

from crawlstream.schemas.http import Request
from crawlstream.schemas.messages import Task
from crawlstream.schemas.urls import MAX_URL_LENGTH
from tests.support.sites import page, redirect

A = "http://a.test/"
LINKS = ("/docs/in", "/above", "http://shop.a.test/", "http://b.test/")
SLUG = A + "-".join(["word"] * 40) + "!"


@pytest.mark.parametrize(
    ("options", "followed"),
    [
        ({}, [A + "above", A + "docs/in"]),
        ({"scope": "prefix"}, [A + "docs/in"]),
        ({"scope": "domain"}, [A + "above", A + "docs/in", "http://shop.a.test/"]),
        ({"scope": "any", "include": "b.test"}, ["http://b.test/"]),
        ({"exclude": "/docs/"}, [A + "above"]),
        ({"max_depth": 0}, []),
    ],
)
def test_which_links_are_followed(sim, options, followed):
    sim.web.routes = {A + "docs/": page(*LINKS)}
    assert sim.crawl(A + "docs/", **options).urls == sorted([A + "docs/", *followed])


def test_each_url_is_fetched_once_whichever_partition_finds_it(sim):
    homes = [f"http://site{number}.test/" for number in range(8)]
    sim.web.routes = {home: page(*homes, *(other + "?utm_source=x" for other in homes)) for home in homes}
    assert len({sim.worker.resources.partitioner.partition_of(home[:-1]) for home in homes}) == 2
    assert sim.crawl(homes[0], scope="any").urls == homes == sorted(sim.web.pages)


def test_a_seed_that_was_seen_is_a_duplicate_until_it_is_forgotten(sim):
    sim.crawl(A, forget_after=100)
    assert sim.crawl(A).reasons == [(A, "duplicate")]
    sim.run_for(101)
    assert sim.crawl(A).urls == [A, A]


def test_a_queued_url_that_is_found_nearer_a_seed_takes_that_depth(sim):
    sim.web.routes = {A: page("1"), A + "1": page("2"), A + "near": page("2")}
    sim.start(A, delay=10)
    sim.run_until(lambda: len(sim.result().pages) == 2)
    sim.start(A + "near")
    record = sim.finish().page(A + "2")
    assert (record["depth"], record["parent"]) == (1, A + "near")


def test_a_url_that_is_too_long_is_cut_and_reported_once(sim):
    long = "x" * MAX_URL_LENGTH
    sim.web.routes = {A: page(long, "b"), A + "b": page(long)}
    assert sim.crawl(A).reasons == [((A + long)[:MAX_URL_LENGTH], "url_too_long")]


def test_a_pattern_that_backtracks_gets_its_right_answer(sim):
    sim.web.routes = {A: page(SLUG, "some-page.html")}
    result = sim.crawl(A, exclude=r"/(\w+-?)+\.html$", weights={r"/(\w+-?)+\.pdf$": 5})
    assert (result.urls, result.unfetched) == ([A, SLUG], [])


@pytest.mark.parametrize("option", ["include", "exclude"])
@pytest.mark.parametrize("reply", [page("a" * 80 + "!"), redirect("/" + "a" * 80 + "!")], ids=["link", "redirect"])
def test_a_pattern_that_cannot_be_matched_in_time_costs_only_that_url(sim, option, reply):
    sim.web.routes = {A: page("go"), A + "go": reply}
    slow = r"(?<=/)(a|aa)+$"
    result = sim.crawl(A, **{option: [slow, "/go$"] if option == "include" else [slow]})
    assert result.reasons == [(A + "a" * 80 + "!", "slow_pattern")] and result.urls == [A, A + "go"]
    assert slow in result.unfetched[0]["detail"]


def test_a_weight_that_cannot_be_matched_in_time_is_0(sim):
    sim.web.routes = {A: page("a" * 80 + "!", "aa")}
    sim.crawl(A, weights={r"(?<=/)(a|aa)+$": 5}, concurrency=1)
    assert sim.web.pages == [A, A + "aa", A + "a" * 80 + "!"]


def test_a_request_is_new_by_its_method_and_body(sim):
    job = sim.define().id
    for body in b"page=1", b"page=2", b"page=1":
        request = Request(A + "search", "POST", (("Content-Type", "text/plain"),), body)
        sim.send(Task(job, request.url, depth=1, parent=A, custom_request=request))
    sim.send(Task(job, A + "search", depth=1, parent=A))
    sim.finish()
    sent = [(each.method, each.body, each.headers.get("content-type")) for each in sim.web.log[1:]]
    assert sorted(sent) == [("GET", b"", None), ("POST", b"page=1", "text/plain"), ("POST", b"page=2", "text/plain")]


@pytest.mark.parametrize(
    ("status", "target", "expected"),
    [(303, A + "to", ("GET", b"")), (307, A + "to", ("POST", b"x")), (307, "http://a.test:81/", ("GET", b""))],
)
def test_a_redirect_keeps_the_body_only_if_it_says_so_and_stays_on_the_origin(sim, status, target, expected):
    sim.web.routes = {A: redirect(target, status)}
    sim.send(Task(sim.define(scope="any").id, A, depth=1, scope="*", custom_request=Request(A, "POST", body=b"x")))
    sim.finish()
    assert (sim.web.log[-1].url, (sim.web.log[-1].method, sim.web.log[-1].body)) == (target, expected)


def test_a_url_that_a_slow_pattern_kept_out_is_fetched_as_a_seed(sim):
    sim.web.routes = {A: page("a" * 80 + "!")}
    [(url, _)] = sim.crawl(A, exclude=r"(?<=/)(a|aa)+$").reasons
    assert url in sim.crawl(url).urls
