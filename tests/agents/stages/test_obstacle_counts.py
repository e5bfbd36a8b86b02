"""Obstacles are counted by kind and by host, for the summary, `status` and the metrics."""

import msgspec
import pytest

from crawlstream import Status
from crawlstream.jobs.display import summarize
from crawlstream.jobs.formatting import status_lines
from crawlstream.jobs.status import status_of
from crawlstream.schemas.jobs import TOTALS, Progress, Totals
from crawlstream.schemas.obstacles import MAX_HOSTS, HostObstacles, worst_hosts
from crawlstream.worker.metrics import host_obstacles
from tests.support.sites import Reply, page

A = "http://a.test/"
B = "http://b.test:8080/"
CHALLENGE = Reply("<title>Just a moment...</title><p>Verifying you are human.</p>")
NOT_FOUND = Reply("<title>Page not found</title><h1>Page not found</h1>")


@pytest.fixture
def sites(sim):
    sim.web.routes = {A: page("gone", *range(12)), A + "gone": NOT_FOUND, B: NOT_FOUND}
    sim.web.routes |= {f"{A}{number}": CHALLENGE for number in range(12)}


def test_status_the_summary_and_the_metrics_show_them(sim, sites, capsys):
    sim.crawl(A, B)
    status = status_of(sim.catalog.current["job"], sim.totals())
    assert status["obstacles"] == {"challenge": 12, "soft_404": 2}
    hosts = {"a.test": {"challenge": 12, "soft_404": 1}, "b.test:8080": {"soft_404": 1}}
    assert msgspec.convert(status, Status).obstacle_hosts == hosts
    *_, kinds, host = status_lines(status, 1)
    assert kinds == "  Obstacles: 12 challenge, 2 soft_404"
    assert host.startswith("    a.test: ") and "12 challenge" in host

    summarize("Finished.", sim.totals(), {})
    summary = capsys.readouterr().err
    assert "14 pages had an `obstacle`" in summary
    assert "  12 challenge (12 on a.test). The site turns crawlers away" in summary

    assert sim.metrics.obstacles == {"challenge": 12, "login": 0, "soft_404": 2, "needs_js": 0}
    series = {tuple(sample.labels.values()): sample.value for sample in host_obstacles(sim.metrics).samples}
    assert series == {("a.test", "challenge"): 12, ("a.test", "soft_404"): 1}


def test_a_page_counts_once_through_crashes(sim, sites):
    sim.start(A, delay=1)
    for requests in 3, 6, 9:
        sim.run_until(lambda requests=requests: len(sim.web.pages) >= requests)
        sim.run_for(0.002)
        sim.kill_and_restart()
    sim.finish()
    assert sim.totals().obstacles == {"challenge": 12, "soft_404": 1}
    assert worst_hosts(sim.totals().obstacle_hosts, 10) == {"a.test": {"challenge": 12, "soft_404": 1}}


def test_a_late_host_with_many_is_found_among_thousands_with_one():
    totals = Totals(b"job")
    hosts = [f"{number}.test" for number in range(2000)]
    hosts += [host for number in range(200) for host in ("walled.test", f"late{number}.test")]
    for offset, host in enumerate(hosts):
        counts = {"login": 1}
        totals.add(Progress(b"job", obstacles=counts, obstacle_hosts={host: HostObstacles(counts, 1)}), offset)
    assert totals.obstacles == {"login": 2400}
    assert len(totals.obstacle_hosts) == MAX_HOSTS
    assert worst_hosts(totals.obstacle_hosts, 1) == {"walled.test": {"login": 200}}


def test_totals_from_before_obstacles_still_open():
    row = TOTALS.to_row({"job": b"job", "pages": 3})
    assert TOTALS.from_row(row) == Totals(b"job", pages=3, obstacles={}, obstacle_hosts={})
