import json
import uuid
from datetime import datetime

from confluent_kafka import Producer

from crawlstream.streams.reader import Reader
from tests.agents.telemetry.readers import logged, scrape
from tests.support.jobs import new_name
from tests.support.sites import Reply, in_turn, page, redirect, text

CALLER = "b7ad6b7169203331"


def sites_on_both_workers(pipeline, site):
    found = {}
    while len(found) < 2:
        made = site()
        found[pipeline.partition_of(made) in pipeline.workers[0].partitions] = made
    return found.values()


def headers_of_outputs(pipeline, result):
    """By topic and URL."""
    found = {}
    with Reader(pipeline.submitter.cluster) as reader:
        starts = {(topic, number): offset for topic, number, offset in reversed(result.places)}
        reader.add(starts)
        for record in reader.read_to({(topic, number): offset + 1 for topic, number, offset in result.places}):
            found[record.topic().rpartition(".")[2], record.key().decode()] = dict(record.headers())
    return found


def test_a_seed_continues_its_senders_trace_from_worker_to_worker(pipeline, site):
    first, second = sites_on_both_workers(pipeline, site)
    first.routes["/"], second.routes["/"] = redirect(second / ""), page("/link")
    job, trace = new_name("job"), uuid.uuid4().hex
    pipeline.submitter.define(job, delay=0, scope="any")
    producer, seed = Producer(pipeline.config | {"log_level": 0}), json.dumps({"url": first / "", "job": job})
    headers = {"traceparent": f"00-{trace}-{CALLER}-01"}
    producer.produce(f"{pipeline.prefix}.seeds", seed, partition=pipeline.partition_of(second), headers=headers)
    assert not producer.flush(60)
    result = pipeline.result(job)

    pipeline.wait_until(lambda: len(pipeline.collector.trace(trace)) >= 11)
    spans = pipeline.collector.trace(trace)
    [root] = [span for span in spans if span.parent == CALLER]
    assert all(span.parent == root.id for span in spans if span is not root)
    for web in first, second:
        stages = [span for span in spans if span.attributes["url.full"] == web / "" and span is not root]
        assert [span.name for span in stages] == ["admit", "wait", "fetch", "parse", "commit"]
        assert {span.attributes["crawlstream.partition"] for span in stages} == {pipeline.partition_of(web)}
        assert {span.resource == root.resource for span in stages} == {web is second}
        assert not any("trace" in name or trace in value for each in web.log for name, value in each.headers.items())

    headers = headers_of_outputs(pipeline, result)
    for output in ("pages", first / ""), ("pages", second / ""), ("links", second / ""):
        assert headers[output]["traceparent"].decode().startswith(f"00-{trace}-{root.id}-")
    assert "traceparent" not in headers["pages", second / "link"]


def test_the_request_log_equals_the_sites_own(pipeline, site):
    first, second = sites_on_both_workers(pipeline, site)
    first.routes |= {
        "/robots.txt": text(f"Sitemap: {first / 'map'}"),
        "/": Reply("home", headers={"Set-Cookie": "session=s3cret"}),
        "/map": text(f"{first / 'moved'}\n{first / 'flaky'}"),
        "/moved": redirect(first.origin.replace("//", "//user:s3cret@") + "/there"),
        "/flaky": in_turn(Reply("busy", 500), Reply("fine", after=0.2)),
    }
    second.routes["/"] = Reply(raw=b"")  # first on the connection that robots.txt left open
    job = pipeline.start(first / "", second / "", retries=1, concurrency=1, user_agent="ours/1", sitemaps=True)
    pipeline.result(job)

    sent, ended = (logged(pipeline.request_log, job, event) for event in ("sent", "ended"))
    assert sorted(line["id"] for line in sent) == sorted({line["id"] for line in ended})
    assert len({line["worker"] for line in ended}) == 2
    for web in first, second:
        lines = [line for line in ended if line["address"] == web.address]
        assert [(line["url"], line["user_agent"]) for line in lines] == [(each.url, "ours/1") for each in web.log]
        for line, request in zip(lines, web.log, strict=True):
            assert -0.01 < request.at - datetime.fromisoformat(line["time"]).timestamp() < 5

    def outcomes(url):
        fields = "kind", "attempt", "redirects", "status", "error", "bytes"
        return [tuple(line[field] for field in fields) for line in ended if line["url"] == url]

    assert outcomes(second / "robots.txt") == [("robots", 1, 0, 404, None, 0), ("probe", 1, 0, 404, None, 0)]
    assert outcomes(first / "map") == [("sitemap", 1, 0, 200, None, len(first.routes["/map"].body))]
    assert outcomes(first / "there") == [("page", 1, 1, 404, None, 0)]
    assert outcomes(first / "flaky") == [("page", 1, 0, 500, None, 4), ("page", 2, 0, 200, None, 4)]
    errors = "stale_connection", "connect_error"
    assert outcomes(second / "") == [("page", attempt, 0, None, error, 0) for attempt in (1, 2) for error in errors]
    assert [line["duration_ms"] for line in ended if line["url"] == first / "flaky"][1] >= 200
    assert "s3cret" in first.log[-1].headers["cookie"] and "s3cret" not in pipeline.request_log.read_text()


def test_each_worker_reports_its_share_and_its_redis(pipeline):
    for metrics in map(scrape, pipeline.workers):
        assert (metrics["partitions_owned"], metrics["partitions"]) == (2, 4) and "redis_up" in metrics
