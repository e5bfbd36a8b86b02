"""The whole pipeline in this process. tests/pipeline and tests/chaos show the same on Kafka."""

import itertools
import random

import pytest

from tests.support.sites import Reply, in_turn, page, redirect

HOMES = [f"http://site{number}.test/" for number in range(5)]


def random_web(dice):
    urls = [f"{home}{number}" for home in HOMES for number in range(12)]
    routes = {home: page(*range(12)) for home in HOMES}
    for url in urls:
        whole = page(*dice.sample(urls + HOMES, 5), title=url, after=dice.random() / 2)
        routes[url] = dice.choice([whole, whole, in_turn(Reply("", 500), whole), redirect(url + "/moved")])
    return routes


@pytest.mark.parametrize("seed", range(4))
def test_no_page_is_lost_or_doubled_and_no_delay_broken_wherever_the_worker_is_killed(sim, seed):
    dice = random.Random(seed)
    sim.web.routes = random_web(dice)
    budget = 40 if seed % 2 else None
    sim.start(*HOMES, scope="any", delay=0.2, **({"max_pages": budget} if budget else {}))
    for _ in range(8):
        sim.run_for(dice.choice([dice.random() / 50, 3 + dice.random()]))
        sim.kill_and_restart()
    result = sim.finish()
    answered = result.urls + [url for url, _ in result.reasons]
    assert len(answered) == len(set(answered)) == len({each["id"] for each in result.pages + result.unfetched})
    if budget:
        assert len(result.pages) == budget
    else:
        assert set(result.urls) == set(sim.web.pages) >= set(sim.web.routes)
    for home in HOMES:
        times = sim.web.times(home)
        assert all(later - earlier >= 0.2 for earlier, later in itertools.pairwise(times))


def test_a_job_finishes_once_for_each_run_with_offsets_that_hold_its_records(sim):
    sim.crawl(*HOMES[:2])
    result = sim.crawl(HOMES[2])
    assert [(event["event"], event["run"]) for event in result.events] == [
        ("started", 1),
        ("finished", 1),
        ("started", 2),
        ("finished", 2),
    ]
    assert sum(each["end"] - each["start"] for each in result.finished[-1]["offsets"]) == 3


def test_an_idle_worker_commits_nothing(sim):
    sim.crawl(HOMES[0])
    sim.run_for(10)
    commits = [partition.commits for partition, _ in sim.worker.running]
    sim.run_for(1000)
    assert [partition.commits for partition, _ in sim.worker.running] == commits
