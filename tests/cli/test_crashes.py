"""Faults that belong to one URL or one job, on real workers and real Kafka."""

import json

import pytest
from msgspec.structs import replace

from crawlstream.schemas.jobs import SPEC
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.writer import append
from tests.support.commands import Commands
from tests.support.jobs import Submitter, new_name
from tests.support.processes import Worker, run, until
from tests.support.sites import page
from tests.support.topics import Tail

CRASHING_PLUGIN = """
import ctypes

def process_page(page):
    if page.url.endswith("/bad"):
        ctypes.string_at(0)
"""


@pytest.mark.slow
def test_a_page_that_crashes_the_worker_is_set_aside_and_the_crawl_ends(broker, site, tmp_path):
    web = site({"/": page("before", "bad", "after"), "/before": page(), "/bad": page(), "/after": page()})
    (tmp_path / "crashing.py").write_text(CRASHING_PLUGIN)
    flags = "--delay", 0, "--concurrency", 1, "--plugins", "crashing", "--partitions", 1, "-o", "pages.jsonl"
    done = run("crawl", web / "", *flags, cwd=tmp_path, brokers=broker.address, prefix=new_name("crash"))
    assert done.returncode == 0 and f"1 crashed: {web / 'bad'}" in done.stderr, done.stderr
    pages = [json.loads(line)["url"] for line in (tmp_path / "pages.jsonl").read_text().splitlines()]
    assert sorted(pages) == [web / "", web / "after", web / "before"] and web.targets.count("/bad") == 3


def test_an_unreadable_job_costs_no_worker_and_no_other_job(broker, site, tmp_path):
    prefix, web = new_name("jobs"), site({"/": page("a"), "/a": page()})
    submitter, commands = Submitter(broker.address, prefix, 2), Commands(brokers=broker.address, prefix=prefix)
    unusable, unreadable = (submitter.submit(name, [web / name]) for name in ("unusable", "unreadable"))
    records = {
        unusable: SPEC.to_record(replace(unusable, options=JobOptions(weights=(("(", 1),)))),
        unreadable: SPEC.to_record(unreadable).replace(b"cs\x01", b"cs\x09", 1),
    }
    topic = submitter.catalog.topic_partition
    append(submitter.cluster, [(topic, b"job/" + spec.id.hex().encode(), value) for spec, value in records.items()])

    with (
        Worker(tmp_path / "log", brokers=broker.address, prefix=prefix) as worker,
        Tail({"bootstrap.servers": broker.address}, prefix) as tail,
    ):
        submitter.submit("healthy", [web / ""], delay=0)
        assert tail.wait_for("healthy", 1) and web.targets == ["/robots.txt", "/", "/a"], worker.log
        until(lambda: "stands still" in commands("status", "unreadable").stdout, "the fault")
        assert "weights" in until(lambda: commands.json("status", "unusable")["fault"], "the fault")

        commands("update", "unusable", "--weights", "none", "--delay", 0)
        commands("delete", "unreadable")
        assert tail.wait_for("unusable", 1) and tail.of("unusable").urls == [web / "unusable"]
        assert worker.probe("/readyz") == 200 and "Traceback" not in worker.log
