"""A record of the jobs topic that cannot be read or used costs its own job and no other."""

import math
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.schemas.codec import encode
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import SPEC, JobSpec
from crawlstream.schemas.messages import BATCH, Task
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.names import Names
from crawlstream.streams.writer import Record
from tests.support.sites import Reply, page

A, B = "http://a.test/", "http://b.test/"
UNUSABLE = [
    {"exclude": ("(",)},
    {"weights": (("[", 1),)},
    {"concurrency": 0},
    {"delay": math.nan},
    {"max_rate": -1.0},
    {"scope": "galaxy"},
    {"max_pages": -1},
]


def with_options(spec, **raw):
    return b"\xc1cs\x01" + encode(msgspec.to_builtins(spec) | {"options": raw})


def overwrite(sim, record):
    """Writes it under the job's key, as a later release or a faulty tool might."""
    sim.catalog._append(b"job/" + sim.catalog.current["job"].id.hex().encode(), record)


def under_way(sim):
    sim.web.routes = {A: page("1", "2"), B: page("1")}
    sim.start(A, delay=10, revisit=25)
    sim.run_until(lambda: sim.result().pages)
    return sim.catalog.current["job"]


@pytest.mark.parametrize(
    "damage",
    [
        *(lambda spec, bad=bad: SPEC.to_record(replace(spec, options=JobOptions(**bad))) for bad in UNUSABLE),
        lambda spec: with_options(spec, delay="soon"),
        lambda spec: SPEC.to_record(spec).replace(b"cs\x01", b"cs\x09", 1),
        lambda spec: SPEC.to_record(spec)[:-9],
    ],
    ids=[*map(str, UNUSABLE), "wrong type", "later format", "cut short"],
)
def test_the_job_stands_still_says_why_and_can_be_deleted_while_others_run(sim, caplog, damage):
    overwrite(sim, damage(under_way(sim)))
    sim.run_for(50)
    sim.kill_and_restart()
    assert sim.crawl(B, job="other").urls == [B, B + "1"]
    assert sim.result().urls == [A] and sim.totals().fault and "stands still" in caplog.text
    assert sim.explain(A + "1").reason == "stopped"
    sim.order("deleted")
    sim.run_for(5)
    sim.kill_and_restart()
    assert sim.crawl(B, job="third").urls == [B, B + "1"]


def test_nothing_is_lost_once_its_definition_is_mended(sim):
    spec = under_way(sim)
    overwrite(sim, with_options(spec, concurrency=0))
    sim.run_for(100)
    sim.catalog.define(spec)
    sim.run_for(100)
    assert set(sim.result().urls) == {A, A + "1", A + "2"} and sim.result().urls.count(A) > 1
    assert sim.totals().fault is None


def test_options_that_could_not_be_read_are_not_written_over(sim):
    overwrite(sim, with_options(sim.define(), exclude=7))
    with pytest.raises(InputError, match=r"job cannot be changed.*unreadable"):
        sim.define(delay=3)


def test_rows_and_messages_of_a_job_whose_definition_is_lost_harm_no_other(sim):
    lost = under_way(sim)
    del sim.worker.jobs.by_id[lost.id]
    sim.kill_and_restart()
    other = sim.define("other")
    batch = BATCH.to_record([Task(lost.id, A + "3", depth=1), Task(other.id, B + "1", depth=1)])
    sim.worker.topics.append([Record(sim.names.urls, 0, None, batch)])
    sim.run_for(100)
    assert (sim.result().urls, sim.result("other").urls) == ([A], [B + "1"])
    sim.catalog.define(lost)
    sim.run_for(100)
    assert A + "2" in sim.result().urls


@pytest.mark.parametrize("key", [b"", b"job/00", b"job/\xff", b"order/00", b"block/a.test", b"question", b"crashes"])
@pytest.mark.parametrize(
    "value",
    [
        None,
        b"",
        b"{}",
        b"\xc1cs",
        b"\xc1cs\x09\x80",
        b"\xc1cs\x01" + b"\x91" * 100_000,
        SPEC.to_record(JobSpec("a/b", JobOptions())),
    ],
    ids=["null", "empty", "JSON", "no body", "later format", "deep", "bad name"],
)
def test_any_other_record_is_skipped_with_a_warning(caplog, key, value):
    catalog = Catalog(SimpleNamespace(names=Names("test")))
    catalog.take([SimpleNamespace(key=lambda: key, value=lambda: value, offset=lambda: 7)])
    assert "Skipping offset 7" in caplog.text and not (catalog.specs or catalog.blocks or catalog.orders)


def test_a_page_under_way_is_read_with_the_last_good_options(sim):
    sim.web.routes = {A: Reply('<a href="/posts/3/feature" data-method="post">Star</a>', after=10)}
    spec = sim.define(cookies="session=1")
    sim.start(A)
    sim.run_for(5)
    overwrite(sim, SPEC.to_record(replace(spec, options=replace(spec.options, concurrency=0))))
    sim.run_for(10)
    sim.catalog.define(spec)
    assert sim.finish().reasons == [(A + "posts/3/feature", "action_link")]


def test_a_job_that_would_take_unreadable_options_from_default_starts_paused(sim):
    default = JobSpec("default", JobOptions())
    sim.catalog._append(b"job/" + default.id.hex().encode(), with_options(default, exclude=7))
    sim.worker.submit("implied", A)
    sim.run_for(100)
    assert not sim.web.log and sim.totals("implied").state == "paused"
