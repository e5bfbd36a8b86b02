import threading

import pytest

from tests.support.jobs import new_name
from tests.support.sites import Reply, gaps, in_turn, most_open, page, redirect, text


def test_the_delay_holds_for_a_whole_domain_with_robots_txt_retries_and_redirects(pipeline, named):
    domain = new_name("d") + ".test"
    second = named(f"b.{domain}", {"/": page("/1", "/2", "/3"), "/1": page(after=0.3)})
    routes = {"/": page("/flaky", "/old", second / ""), "/flaky": in_turn(Reply("", 500), page())}
    first = named(f"a.{domain}", routes | {"/old": redirect("/new"), "/robots.txt": redirect("/rules")})
    result = pipeline.crawl(first / "", delay=0.2, scope="domain")
    assert len(result.pages) == 8 and len(first.log + second.log) == 12
    assert min(gaps(first, second)) >= 0.2


def test_crawl_delay_only_lengthens_the_delay_and_only_for_its_origin(pipeline, named):
    domain = new_name("d") + ".test"
    slow = named(f"a.{domain}", {"/robots.txt": text("User-agent: *\nCrawl-delay: 3600")})
    routes = {"/": page("/1", "/2"), "/robots.txt": text("User-agent: *\nCrawl-delay: 0.3")}
    steady = named(f"b.{domain}", routes)
    hasty = named(f"c.{domain}", routes | {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.001")})
    job = pipeline.start(slow / "", steady / "", hasty / "", delay=0.1)
    pipeline.wait_until(lambda: len(pipeline.tail.of(job).pages) == 6)
    assert slow.targets == ["/robots.txt"] and min(gaps(steady)) >= 0.3 and min(gaps(slow, steady, hasty)) >= 0.1


@pytest.mark.parametrize("most", [1, 3])
def test_concurrency(pipeline, site, most):
    web = site(lambda request: page(*(f"/{n}" for n in range(9)), after=0.2))
    pipeline.crawl(web / "", concurrency=most)
    assert most_open(web) == most


def test_jobs_that_share_a_domain_get_the_strictest_delay(pipeline, site):
    release = threading.Event()
    web = site(lambda request: page(after=release if request.target == "/held" else 0))
    strict = pipeline.start(web / "held", delay=0.2)
    pipeline.wait_until(lambda: "/held" in web.targets)
    assert len(pipeline.crawl(*(web / str(n) for n in range(4))).pages) == 4
    release.set()
    pipeline.result(strict)
    assert min(gaps(web)) >= 0.2


def test_a_changed_delay_reaches_a_running_job(pipeline, site):
    web = site(lambda request: page())
    job = pipeline.start(*(web / str(n) for n in range(200)), delay=3600)
    pipeline.wait_until(lambda: web.log)
    pipeline.submitter.define(job, delay=0)
    assert len(pipeline.result(job).pages) == 200


@pytest.mark.parametrize("status", [429, 500, 503])
def test_retry_after_holds_the_whole_domain(pipeline, site, status):
    web = site({"/0": in_turn(Reply("", status, {"Retry-After": "2"}), page()), "/1": page()})
    result = pipeline.crawl(web / "0", web / "1", concurrency=1)
    assert [page["status"] for page in result.pages] == [200, 200] and gaps(web)[1] >= 2


def test_hosts_that_hang_or_have_a_long_queue_delay_no_other(pipeline, named, site):
    release, domain = threading.Event(), new_name("d") + ".test"
    hanging = named(f"a.{domain}", lambda request: page(after=0 if "robots" in request.target else release))
    neighbour = named(f"b.{domain}", {f"/{n}": page(f"/{n + 1}") for n in range(30)})
    while pipeline.partition_of(crowded := site(lambda request: page())) != pipeline.partition_of(hanging):
        pass
    pipeline.start(*(crowded / str(n) for n in range(20_000)), delay=3600)
    job = pipeline.start(neighbour / "0", *(hanging / str(n) for n in range(3)))
    pipeline.wait_until(lambda: len(pipeline.tail.of(job).pages) == 31)
    assert all(request.ended is None for request in hanging.log[1:]) and len(crowded.log) <= 1
    release.set()
    assert len(pipeline.result(job).pages) == 34
