"""Hosts that are slow, refuse, or go away for a while."""

import itertools
import time

import pytest

from tests.support.jobs import Submitter, new_name
from tests.support.processes import Worker, until
from tests.support.sites import Reply, gaps, in_turn, page, text
from tests.support.topics import Tail


def test_the_delay_grows_with_latency_unless_the_job_says_not(pipeline, site):
    adapting, fixed = (site(lambda request: page(after=0 if "robots" in request.target else 1)) for _ in range(2))
    jobs = [
        pipeline.start(*(web / str(n) for n in range(10)), adaptive=web is adapting, delay=0.01)
        for web in (adapting, fixed)
    ]
    assert [len(pipeline.result(job).pages) for job in jobs] == [10, 10]
    assert min(gaps(adapting)[-2:]) >= 0.25 > min(gaps(fixed)[-2:])


def test_a_refusal_lengthens_the_delay_and_it_recovers_slowly(pipeline, site):
    count = itertools.count()
    web = site(lambda request: Reply("", 503) if next(count) in (3, 4) else page())
    result = pipeline.crawl(*(web / str(n) for n in range(12)), concurrency=1)
    assert [found["status"] for found in result.pages] == [200] * 12
    assert all(gap >= 0.5 * 0.9**n for n, gap in enumerate(gaps(web)[4:12]))


def test_a_blip_costs_a_short_queue_nothing(pipeline, site):
    closing, failing = site(), site()

    def last_before_the_blip(request):
        closing._listener.shutdown(2)
        return Reply(raw=b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<a href=/next>next</a>")

    closing.routes |= {"/": last_before_the_blip, "/next": page()}
    down = True
    failing.routes = lambda request: Reply("", 502) if down and len(failing.log) > 2 else page("/next")
    job = pipeline.start(closing / "", failing / "", retries=1)
    pipeline.wait_until(lambda: failing.targets.count("/robots.txt") == 3)
    closing.stop()
    closing.start()
    down = False
    result = pipeline.result(job)
    assert [found["status"] for found in result.pages] == [200] * 4 and not result.unfetched


def test_a_url_that_waits_too_long_expires(pipeline, site):
    web = site({"/robots.txt": in_turn(text(""))})
    result = pipeline.crawl(web / "1", web / "2", delay=3600, expire_after=1)
    assert result.reasons == [(web / "1", "expired"), (web / "2", "expired")] and len(web.log) <= 1


@pytest.mark.slow
def test_when_every_host_fails_at_once_no_retry_or_patience_is_spent(broker, site, tmp_path):
    sites = [site(lambda request: page()) for _ in range(10)]
    submitter = Submitter(broker.address, prefix := new_name("outage"), 1)
    submitter.submit("job", [web / str(n) for web in sites for n in range(8)], delay=0.3, retries=1, patience=1)
    with (
        Worker(tmp_path / "log", brokers=broker.address, prefix=prefix, state=tmp_path) as worker,
        Tail({"bootstrap.servers": broker.address}, prefix) as tail,
    ):
        until(lambda: all(len(web.log) > 1 for web in sites), "the first pages")
        for web in sites:
            web.stop()
        worker.wait_for("the fault is probably ours")
        time.sleep(4)
        for web in sites:
            web.start()
        assert tail.wait_for("job") and "Hosts answer again" in worker.log
        assert (len(tail.of("job").pages), tail.of("job").unfetched) == (80, [])
