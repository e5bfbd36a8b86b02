"""How long a copy of robots.txt is used."""

from types import SimpleNamespace

import pytest

from crawlstream.agents.jobs.job import Job
from crawlstream.agents.parse.robots.cache import RulesCache
from crawlstream.agents.stages.robots import Memo, Robots
from crawlstream.schemas.jobs import JobSpec
from crawlstream.schemas.messages import RobotsAnswer, Task
from crawlstream.schemas.options import JobOptions
from crawlstream.streams.clock import now
from crawlstream.streams.staged import StagedTable
from crawlstream.streams.store import Store, store_options

ORIGIN, DAY = "http://a.test", 86400


@pytest.fixture
def lookup(tmp_path):
    """With a copy that forbids everything, fetched just now."""
    store, asked = Store(tmp_path / "hosts", store_options(1), "topic", 1, 1), []
    partition = SimpleNamespace(number=0, tables={"hosts": StagedTable(store, lambda: None)})
    partitioner = SimpleNamespace(of=lambda origin: ("a.test", 0))
    frontier = SimpleNamespace(push=lambda origin, task: asked.append(task.url))
    robots, job, memo = (
        Robots(partition, partitioner, RulesCache(), frontier, None),
        Job(JobSpec("j", JobOptions())),
        Memo(),
    )
    robots.on_answer = lambda origin: None
    robots.answer(RobotsAnswer(job.id, ORIGIN, b"User-agent: *\nDisallow: /"))
    yield SimpleNamespace(
        after=lambda seconds: robots.rules(job, ORIGIN, Task(job.id, ORIGIN + "/"), memo, now() + seconds),
        fail=lambda: robots.answer(RobotsAnswer(job.id, ORIGIN, reason="robots_unreachable")),
        asked=asked,
        memo=memo,
    )
    store.close()


def test_it_is_asked_for_again_after_a_day_and_once_only(lookup):
    assert lookup.after(DAY - 60).refusal("/") and not lookup.asked
    assert (lookup.after(DAY + 1), lookup.after(DAY + 2), lookup.asked) == (None, None, [ORIGIN + "/robots.txt"])


def test_a_copy_that_has_served_no_request_does_not_expire(lookup):
    lookup.memo.owed = True
    assert lookup.after(3 * DAY).refusal("/") and not lookup.asked


def test_the_old_copy_stands_in_for_an_hour_when_the_new_one_fails(lookup, monkeypatch):
    assert lookup.after(DAY + 1) is None
    monkeypatch.setattr("crawlstream.agents.stages.robots.now", lambda: now() + DAY)
    lookup.fail()
    assert lookup.after(DAY + 3000).refusal("/") and len(lookup.asked) == 1
    assert lookup.after(DAY + 4000) is None and len(lookup.asked) == 2
