"""Every query of infra/, put to a real Prometheus that has scraped a real crawl."""

import re

import pytest
from pytest import approx

from crawlstream.jobs import control
from tests.infra.files import INFRA, container, dashboard, manifests, rules
from tests.infra.prometheus import Prometheus
from tests.support.commands import session_of
from tests.support.sites import Reply, page, text

SELECTOR = re.compile(r"\b(?:up|[\w:]*crawlstream_[\w:]+|process_\w+)\b(?:\{[^}]*\})?")


@pytest.fixture
def prometheus(pipeline, tmp_path):
    targets = [worker.wait_for(r"Health checks are at http://(127.0.0.1:\d+)")[1] for worker in pipeline.workers]
    with Prometheus(tmp_path, targets) as running:
        running.expect("count_over_time(crawlstream_ready[1m]) > 1", lambda values: len(values) == 2)
        yield running


def mixed_site(site):
    """101 requests, of which 25 fail: robots.txt, 60 pages, 15 of 404, 20 of 500, and 5 that are not HTTP."""
    replies = (
        [page("/", after=0.15)] * 59 + [Reply("", 404)] * 15 + [Reply("", 500)] * 20 + [Reply(raw=b"?\r\n\r\n")] * 5
    )
    # Failures that came in a row would open the breaker.
    routes = {f"/{number}": replies[number * 37 % len(replies)] for number in range(len(replies))}
    return site(routes | {"/": page(*routes, "/private"), "/robots.txt": text("User-agent: *\nDisallow: /private")})


def panel_queries(job):
    found = {}
    for panel in dashboard()["panels"]:
        for target in panel.get("targets", ()):
            query = target["expr"].replace("$job", job).replace("$__rate_interval", "5m")
            found.setdefault((panel["type"], panel["title"]), []).append(query)
    return found


def test_the_dashboard_the_rules_and_the_autoscaler_see_a_crawl(pipeline, prometheus, site):
    """One test, because Prometheus takes 5 s to begin scraping."""
    web = mixed_site(site)
    pipeline.crawl(web / "", retries=0, concurrency=16)
    assert len(web.log) == 101
    panels = panel_queries(prometheus.job)

    def stat(title):
        [query] = panels["stat", title]
        return query

    # Prometheus extrapolates each rate by up to a scrape, so the share only comes near.
    prometheus.expect(stat("Success"), [approx(76 / 101, abs=0.02)])
    prometheus.expect(stat("Fetch P95"), lambda values: values and values[0] >= 0.1)
    prometheus.expect(stat("Workers ready"), [2])
    prometheus.expect(stat("Unowned partitions"), [0])
    prometheus.expect(stat("Alerts firing"), [0])
    prometheus.expect(panels["timeseries", "Partitions, by worker"][0], [2, 2])
    prometheus.expect(panels["timeseries", "Workers that reach Redis"][0], [2])
    prometheus.expect('ALERTS{alertname="CrawlstreamSuccessLow", severity="warning", alertstate="pending"}', [1])

    autoscaler = manifests()["ScaledObject"]["spec"]["triggers"][0]["metadata"]["query"]
    for query in [autoscaler, *(query for queries in panels.values() for query in queries)]:
        prometheus.expect(query)
    for rule in rules("record"):
        prometheus.expect(rule["record"])
    # An alert that is quiet gives no data, and neither would one with a misspelt name or label.
    for rule in rules("record") + rules("alert"):
        for selector in SELECTOR.findall(rule["expr"]):
            prometheus.expect(selector)
    loaded = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert [rule["health"] for rule in loaded] == ["ok"] * len(rules("record") + rules("alert"))

    [choice] = [variable["query"] for variable in dashboard()["templating"]["list"] if variable["type"] == "query"]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", choice).groups()
    assert prometheus.get(f"label/{label}/values", **{"match[]": selector}) == [prometheus.job]
    [marks] = dashboard()["annotations"]["list"]
    prometheus.expect(marks["expr"].replace("$job", prometheus.job).replace("firing", "pending"))

    # What may be fetched calls for workers, and could be a stall. What is paused or must wait an hour does neither.
    # Other tests may have left slow jobs behind, so the figures have some room.
    before = sum(prometheus.expect('crawlstream_frontier_urls{kind="queued"}', lambda values: len(values) == 2))
    session = session_of(pipeline.submitter)
    polite, brisk = site(lambda request: page()), site(lambda request: page())
    jobs = [
        pipeline.start(*(web / f"{number}" for number in range(500)), delay=delay)
        for web, delay in ((polite, 3600), (brisk, 1))
    ]
    try:
        prometheus.expect(stat("Queued URLs"), lambda values: values and 800 < values[0] - before <= 1002)
        prometheus.expect(autoscaler, [approx(60, abs=10)])
        control.pause(session, jobs[1])
        prometheus.expect(autoscaler, [approx(0, abs=10)])
        prometheus.expect(stat("Fetchable URLs"), [approx(0, abs=10)])
    finally:
        for job in jobs:
            control.cancel(session, job)
    for job in jobs:
        assert pipeline.tail.wait_for(job, 1)


def test_every_probe_asks_for_a_real_route(pipeline):
    paths = [probe["httpGet"]["path"] for name, probe in container().items() if name.endswith("Probe")]
    paths += re.findall(r"'GET', '(/\w+)'", (INFRA / "Dockerfile").read_text())
    assert len(paths) == 4
    for worker in pipeline.workers:
        pipeline.wait_until(lambda worker=worker: {worker.probe(path) for path in paths} == {200})
    assert pipeline.workers[0].probe("/livez") == 404
