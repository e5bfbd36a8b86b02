import threading

from crawlstream.jobs.submission import Submission
from crawlstream.jobs.watch import read_totals
from crawlstream.schemas.records import Seed
from tests.support.jobs import new_name
from tests.support.sites import page, redirect
from tests.support.topics import produce


def test_any_producer_can_write_seeds_and_bad_ones_stop_nothing(pipeline, site):
    web, job = site({"/bare": page(), "/json": page()}), new_name("implied")
    pipeline.submitter.define("default", delay=0, user_agent="ours/1")
    bad = ["not a URL", b"\xff\xfe", "ftp://a.test/", '{"url": 5}', "{", f"http://user:secret@{web.address}/"]
    produce(pipeline.config, f"{pipeline.prefix}.seeds", [*bad, web / "bare", {"url": web / "json", "job": job}])

    assert pipeline.result(job).urls == [web / "json"]
    default = pipeline.tail.of("default")
    pipeline.wait_until(lambda: len(default.unfetched) >= len(bad) and default.pages)
    assert default.urls == [web / "bare"] and [reason for _, reason in default.reasons] == ["invalid_seed"] * len(bad)
    assert "secret" not in str(default)
    assert {request.headers["user-agent"] for request in web.log} == {"ours/1"}


def test_every_seed_gets_an_answer_with_its_own_meta(pipeline, site):
    web = site({"/": page(), "/old": redirect("/")})
    urls = [web / "", web / "?utm_source=x", web / "old", "no such thing"]
    result = pipeline.crawl(*(Seed(url, meta={"row": row}) for row, url in enumerate(urls)))
    assert sorted((p["meta"]["row"], p["status"]) for p in result.pages) == [(0, 200), (2, 302)]
    answers = sorted((record["meta"]["row"], record["seed"], record["reason"]) for record in result.unfetched)
    assert answers == [(1, urls[1], "duplicate"), (2, urls[2], "duplicate"), (3, urls[3], "invalid_seed")]


def test_new_seeds_start_the_next_run_and_refetch_overrides_dedup(pipeline, site):
    web = site({"/": page("/a"), "/a": page()})
    job = pipeline.start(web / "")
    pipeline.result(job)
    pipeline.start(web / "a", Seed(web / "", refetch=True), job=job)
    result = pipeline.result(job, run=2)
    assert (result.urls, result.reasons) == ([web / "", web / "", web / "a"], [(web / "a", "duplicate")])
    assert [(event["event"], event["run"]) for event in result.events][2:] == [("started", 2), ("finished", 2)]
    assert pipeline.crawl(web / "").urls == [web / "", web / "a"]  # dedup is per job


def test_a_higher_priority_goes_first(pipeline, site):
    web = site(lambda request: page())
    pipeline.crawl(*(Seed(web / str(n), priority=n) for n in (0, -5, 10**12, 3)), concurrency=1)
    assert web.targets == ["/robots.txt", f"/{10**12}", "/3", "/0", "/-5"]


def test_a_seed_takes_over_its_url_if_that_is_only_queued(pipeline, site):
    release = threading.Event()
    web = site({"/": page("/held", "/wanted"), "/held": page(after=release), "/wanted": page("/deep"), "/deep": page()})
    job = pipeline.start(web / "", concurrency=1, max_depth=1)
    pipeline.wait_until(lambda: "/held" in web.targets)
    pipeline.start(Seed(web / "wanted", meta={"mine": True}), web / "", job=job)
    pipeline.wait_until(lambda: pipeline.tail.of(job).unfetched)  # so the seed before it has arrived too
    release.set()
    result = pipeline.result(job)
    assert (result.page(web / "wanted")["depth"], result.page(web / "deep")["meta"]) == (0, {"mine": True})
    assert web.targets.count("/wanted") == 1


def test_a_submission_that_was_cut_off_holds_the_job_open_and_goes_on(pipeline, site, monkeypatch):
    monkeypatch.setattr("crawlstream.jobs.submission._SEEDS_PER_TRANSACTION", 2)
    web, job, ours = site(lambda request: page()), new_name("cut"), pipeline.submitter
    spec = ours.define(job, delay=0)

    def seeds():
        return (Seed(web / str(number)) for number in range(5))

    with Submission(ours.cluster, ours.partitioner, spec, "input") as first:
        assert next(first.write(seeds())) == 2
    pipeline.wait_until(lambda: len(pipeline.tail.of(job).pages) == 2)
    [totals] = read_totals(ours.cluster, 4, [spec])
    assert (totals.running, totals.pending, totals.holds) == (True, 0, {"input": 2})
    with Submission(ours.cluster, ours.partitioner, spec, "input") as second:
        assert list(second.write(seeds())) == [4, 5]
    result = pipeline.result(job)
    assert (len(result.pages), result.unfetched, len(result.events)) == (5, [], 2)


def test_a_submission_that_was_given_up_is_not_taken_for_done(pipeline, monkeypatch):
    monkeypatch.setattr("crawlstream.jobs.submission._SEEDS_PER_TRANSACTION", 2)
    ours = pipeline.submitter
    spec = ours.define(new_name("given-up"))
    with Submission(ours.cluster, ours.partitioner, spec, "input") as first:
        next(first.write(Seed("bad seed") for _ in range(5)))
    with Submission(ours.cluster, ours.partitioner, spec, "other") as other:
        assert other.close_other_holds() == 1
    assert len(pipeline.result(spec.name).unfetched) == 2
    with Submission(ours.cluster, ours.partitioner, spec, "input") as again:
        assert (again.done_before, again.skipped) == (False, 2)
