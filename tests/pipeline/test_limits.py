"""--ip-delay and --max-rate, as the servers see them."""

import itertools
import time
from collections import Counter

import pytest

from tests.support.jobs import Submitter, new_name
from tests.support.names import tenants
from tests.support.processes import Worker, until
from tests.support.redis import RedisServer
from tests.support.sites import gaps, page
from tests.support.topics import Tail

LOST, BACK = "Redis does not answer", "Redis answers again"


class Server:
    """One address with many domains, as many on each worker."""

    def __init__(self, pipeline, site, each):
        self.site = site(lambda request: page())
        shares = [
            tenants(pipeline.dns, self.site, pipeline.submitter.partitioner, (worker.partitions * each)[:each])
            for worker in pipeline.workers
        ]
        self._workers = {origin: number for number, share in enumerate(shares) for origin in share}

    def urls(self, each):
        return sorted(f"{origin}/{number}" for origin in self._workers for number in range(each))

    def requests(self, since=0):
        """The time and the worker of each."""
        found = [(each.at, self._workers["http://" + each.headers["host"]]) for each in list(self.site.log)]
        return sorted(request for request in found if request[0] >= since)

    def served_by_both(self, since, each):
        counts = Counter(worker for _, worker in self.requests(since))
        return min(counts[0], counts[1]) >= each


def least_gap(requests):
    return min(later[0] - earlier[0] for earlier, later in itertools.pairwise(requests))


def test_the_ip_delay_holds_across_workers_and_they_take_turns(pipeline, site):
    server = Server(pipeline, site, 4)
    result = pipeline.crawl(*server.urls(4), ip_delay=0.04)
    requests = server.requests()
    assert result.urls == server.urls(4) and len(requests) == 40
    assert least_gap(requests) >= 0.04
    assert sum(a[1] != b[1] for a, b in itertools.pairwise(requests)) >= 10


@pytest.mark.parametrize(("delay", "ip_delay", "too_long"), [(0.5, 0.1, 0.5), (0.02, 0.02, 0.1)])
def test_the_default_is_a_tenth_of_a_second_or_the_delay(pipeline, site, delay, ip_delay, too_long):
    server = Server(pipeline, site, 3)
    pipeline.crawl(*server.urls(1), delay=delay)
    assert ip_delay <= least_gap(server.requests()) < too_long


def test_a_crowded_address_holds_few_connections_and_no_other_host(pipeline, site):
    server, other = Server(pipeline, site, 50), site({f"/{n}": page(f"/{n + 1}") for n in range(10)})
    crowd = pipeline.start(*server.urls(1), ip_delay=3600)
    pipeline.wait_until(lambda: server.site.log)
    assert len(pipeline.crawl(other / "0", ip_delay=0.001).pages) == 11
    assert len(server.site.log) == 1 and server.site.accepted <= 2  # one for each worker

    behind = pipeline.start(server.urls(1)[0], ip_delay=0.001)
    pipeline.submitter.define(crowd, ip_delay=0.001)
    assert pipeline.result(crowd).urls == server.urls(1) and len(pipeline.result(behind).pages) == 1


def test_a_job_that_waited_behind_a_stricter_one_goes_on_when_that_ends(pipeline, site):
    web, submitter = site(lambda request: page()), pipeline.submitter
    *crowd, late = tenants(pipeline.dns, web, submitter.partitioner, [0] * 4)
    strict = pipeline.start(*crowd, ip_delay=3600)
    pipeline.wait_until(lambda: web.log)
    behind = pipeline.start(late, ip_delay=0.001)
    pipeline.wait_until(lambda: pipeline.tail.of(behind).events)
    time.sleep(0.3)
    submitter.catalog.set_state(submitter.catalog.current[strict], "cancelled")
    assert len(pipeline.result(behind).pages) == 1


def test_the_rate_holds_for_a_whole_job_and_can_be_changed(pipeline, site):
    server = Server(pipeline, site, 2)
    job = pipeline.start(*server.urls(50), max_rate=0.001)
    pipeline.wait_until(lambda: server.site.log)
    time.sleep(0.3)
    assert len(server.site.log) == 1

    changed = time.time()
    pipeline.submitter.define(job, max_rate=100)
    assert pipeline.result(job).urls == server.urls(50)
    # A late request may be followed closely by the next, but none may come before its time.
    assert all(at >= changed + number / 100 for number, (at, _) in enumerate(server.requests(changed)))


@pytest.mark.parametrize("harm", ["kill", "freeze"])
def test_the_workers_go_on_alone_while_redis_is_away(pipeline, site, harm):
    def said(words):
        return [worker.log[start:].count(words) for worker, start in zip(pipeline.workers, starts, strict=True)]

    starts, server = [len(worker.log) for worker in pipeline.workers], Server(pipeline, site, 2)
    job = pipeline.start(*server.urls(200), ip_delay=0.04)
    pipeline.wait_until(lambda: server.served_by_both(0, 3))
    lost = time.time()
    getattr(pipeline.redis, harm)()
    try:
        pipeline.wait_until(lambda: all(said(LOST)) and server.served_by_both(lost, 10))
    finally:
        pipeline.redis.start()
        pipeline.redis.thaw()
        pipeline.wait_until(lambda: said(BACK) == said(LOST))
    back = time.time() + 0.1  # Redis knows nothing of each worker's last request
    pipeline.wait_until(lambda: server.served_by_both(back, 8))
    requests = server.requests()
    pipeline.submitter.define(job, ip_delay=0)

    assert pipeline.result(job).urls == server.urls(200) and len(server.site.log) == 804
    assert said(LOST) == said(BACK) == [1, 1]
    assert least_gap([each for each in requests if not lost <= each[0] <= back]) >= 0.04
    assert all(least_gap([each for each in requests if each[1] == worker]) >= 0.04 for worker in (0, 1))


@pytest.mark.parametrize(("login", "words"), [(None, "There is no --redis-url"), (":wr0ng-guess@", "password")])
def test_a_worker_with_no_redis_or_a_wrong_password_says_so_and_keeps_the_limit(
    pipeline, broker, site, tmp_path, login, words
):
    prefix, web = new_name("alone"), site(lambda request: page())
    submitter = Submitter(broker.address, prefix, partitions=1)
    settings = {"brokers": broker.address, "prefix": prefix, "state": tmp_path, "nameservers": pipeline.dns.address}
    with RedisServer(tmp_path, password="right") as redis:
        settings |= {"redis_url": f"redis://{login}127.0.0.1:{redis.port}"} if login else {}
        with Worker(tmp_path / "log", **settings) as worker, Tail(pipeline.config, prefix) as tail:
            submitter.submit("job", tenants(pipeline.dns, web, submitter.partitioner, [0] * 6), delay=0, ip_delay=0.04)
            until(lambda: tail.poll() or len(tail.of("job").pages) == 6, lambda: worker.log)
    [line] = [line for line in worker.log.splitlines() if "each worker keeps --ip-delay" in line]
    assert words in line and "wr0ng" not in worker.log and min(gaps(web)) >= 0.04
