"""The policies behind priorities, adaptive delays and revisits. Each is handed its clock."""

from collections import Counter

import pytest

from crawlstream.agents.policies.outage import Outage
from crawlstream.agents.policies.ready_queue import Alarm, ReadyQueue
from crawlstream.agents.policies.revisit import compare, conditions, next_interval, staleness, wanted
from crawlstream.agents.policies.throttle import Strain
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import SITEMAP, UNDATED, Task
from crawlstream.schemas.options import JobOptions, check_options, check_together
from crawlstream.schemas.overrides import DomainOptions


def after(*answers):
    """Each is a status and a latency, a second after the last."""
    strain = Strain()
    for now, (status, latency) in enumerate(answers, 1):
        strain.answered(now, status, now, latency, 0, first=True)
    return strain


def test_turns_are_shared_by_weight_latency_and_success_and_nobody_starves():
    strains = {
        "usual": Strain(),
        "heavy": Strain(),
        "slow": after(*[(200, 1)] * 50),
        "refusing": after(*[(403, 0)] * 50),
    }
    queue, served = ReadyQueue(), Counter()
    for name, strain in strains.items():
        alarm = Alarm(name)
        alarm.cost = strain.cost(4 if name == "heavy" else 1)
        queue.soon(alarm)
    for _ in range(5600):
        served[(alarm := queue.pop(0)).action] += 1
        queue.soon(alarm)
    assert served == pytest.approx({"heavy": 4000, "usual": 1000, "slow": 500, "refusing": 100}, rel=0.02)


@pytest.mark.parametrize(
    ("answers", "concurrency", "expected"),
    [
        ([(200, 0.3)] * 50, 4, 0),
        ([(200, 0), (200, 50)], 4, 0),
        ([(200, 2)] * 50, 4, 1.6),
        ([(200, 2)] * 50, 40, 0.16),
        ([(200, 59)] * 99, 4, 30),
        ([(429, 0)], 4, 0.25),
        ([(429, 0), (503, 0), (429, 0)], 4, 1),
        ([(429, 0)] * 3 + [(200, 0)] * 10, 4, 0.9**10),
        ([(429, 0)] * 30, 4, 5),
        ([(429, 0)] * 30 + [(200, 0)] * 90, 4, 0),
        ([(500, 0)] * 30, 4, 0),
    ],
)
def test_the_delay_that_answers_call_for(answers, concurrency, expected):
    assert after(*answers).delay(concurrency) == pytest.approx(expected, abs=0.001)


def test_requests_that_were_open_together_and_retries_raise_the_penalty_once():
    strain = Strain()
    for now, written, first in (2, 1, True), (2.1, 1, True), (2.2, 1, True), (5, 4, False):
        strain.answered(now, 429, written, 0, 1, first=first)
    assert strain.penalty == 2


def test_a_domain_that_only_refuses_is_given_up_but_tried_again_later():
    strain = after(*[(429, 0)] * 30)
    assert strain.gave_up(29, born=0, now=30) and not strain.gave_up(30, born=0, now=30)
    assert not strain.gave_up(29, born=31, now=32) and not strain.gave_up(29, born=0, now=91)
    assert not after(*[(429, 0)] * 30, (200, 0), (429, 0)).gave_up(0, born=0, now=32)


def test_a_few_broken_pages_and_their_retries_do_not_condemn_a_domain():
    strain = Strain()
    for now in range(0, 6000, 60):
        strain.answered(now, 503, now, 0, 1, first=now % 240 == 0)
    assert strain.penalty == 20 and not strain.gave_up(300, born=0, now=6000)


def test_strain_fades_while_a_domain_has_no_work():
    strain = after(*[(429, 2)] * 30)
    strain.rested(60)
    assert strain.penalty == 2.5
    strain.rested(86400)
    assert (strain.delay(4), strain.cost(1), strain.refusals) == (0, Strain().cost(1), 0)


def test_hosts_that_died_one_by_one_are_no_outage_when_only_they_remain():
    outage = Outage()
    for number in range(20):
        outage.failed(f"dead{number}", number)
        outage.answered("a"), outage.answered("b")
    for number in range(20):
        outage.failed(f"dead{number}", 30, news=False)
    assert not outage.on


@pytest.mark.parametrize(
    ("fields", "status", "expected"),
    [
        ({}, 404, True),
        ({"parent": "seed"}, 404, False),
        ({"parent": "seed"}, 500, True),
        ({"kind": SITEMAP, "depth": 1, "parent": "robots.txt"}, 404, True),
        ({"kind": SITEMAP, "depth": 1, "sitemap_depth": 1}, 410, False),
        ({"depth": 1}, 500, False),
        ({"depth": 1, "revisit": True}, 500, True),
    ],
)
def test_which_failures_are_revisited(fields, status, expected):
    assert wanted(JobOptions(revisit=1), Task(b"", "url", **fields), status, None) == expected


@pytest.mark.parametrize(("failing", "answering", "ours"), [(7, 0, False), (8, 0, True), (30, 1, True), (30, 5, False)])
def test_the_fault_is_ours_when_nearly_all_hosts_fail(failing, answering, ours):
    outage = Outage()
    for number in list(range(failing)) * 2:
        outage.failed(f"dead{number}", 1)
        if answering and number % 4 == 0:
            outage.answered(f"alive{number % answering}")
    assert (outage.pause(300, 2) is not None) == ours


def test_an_outage_backs_off_and_ends_with_an_answer_or_with_time():
    outage, pauses = Outage(), []
    for now in range(0, 4000, 100):
        for number in range(10):
            outage.failed(str(number), now)
        pauses.append(outage.pause(300, now))
    assert pauses == [1] + [30] * 35 + [None] * 4
    outage.answered("0"), outage.answered("1")
    assert not outage.on


def test_what_counts_as_a_change():
    history, seen = None, []
    replies = [(200, b"a"), (200, b"a"), (503, b"x"), (304, b""), (200, b"b"), (404, b"1"), (404, b"2"), (200, b"b")]
    for status, digest in replies:
        history, changed = compare(history, Response(status, {"etag": '"e"'}), digest, watched=True)
        seen.append((changed, bool(conditions(history))))
    assert [changed for changed, _ in seen] == [None, False, None, False, True, True, False, True]
    assert [conditional for _, conditional in seen] == [True] * 5 + [False, False, True]


def test_the_interval_moves_between_its_floor_and_its_ceiling():
    options, interval, intervals = JobOptions(revisit=10), 0, []
    for changed in None, False, False, True, True, None, *[False] * 20:
        intervals.append(interval := next_interval(options, interval, changed))
    assert intervals[:6] == [10, 15, 22.5, 11.25, 10, 10] and intervals[-1] == 160


def test_any_date_ranks_before_no_date_and_the_future_is_now():
    ranks = [staleness(modified, 2e9) for modified in (3e11, 2e9, 2e9 - 3600, 2e9 - 86400, 0, -6e10, None)]
    assert ranks == sorted(ranks) and (ranks[0], ranks[1], ranks[-2], ranks[-1]) == (0, 0, UNDATED - 1, UNDATED)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"weights": ["a=b=5", "c=-100"]}, (("a=b", 5), ("c", -100))),
        ({"weights": {"/news/": 3}}, (("/news/", 3),)),
        ({"weights": ["none"]}, ()),
        ({"domains": {"Bücher.DE.": {"Delay": "2s"}}}, (DomainOptions("xn--bcher-kva.de", 2.0),)),
        ({"domains": {"example": {"co": {"uk": {"weight": 2}}}}}, (DomainOptions("example.co.uk", weight=2.0),)),
        ({"revisit": "None"}, None),
        ({"max_rate": "0.5"}, 0.5),
    ],
)
def test_options_as_people_write_them(given, expected):
    assert list(check_options(given).values()) == [expected]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weights": ["/news/"]}, "from -100 to 100"),
        ({"weights": {"a": 101}}, "from -100 to 100"),
        ({"weights": {"(": 1}}, "regular expression"),
        ({"domains": {"www.example.com": {"delay": 1}}}, "write example.com for www.example.com"),
        ({"domains": {"example.com": {"dely": 1}}}, "but not dely"),
        ({"domains": {"example.com": {"weight": 0}}}, "weight of example.com must be a number from 0.01"),
        ({"domains": {"a.com": {}, "A.com": {}}}, "given twice"),
        ({"domains": {"delay": 1}}, "a table for each domain"),
        ({"max_rate": "nan"}, "must be a number"),
        ({"revisit_only": "sources"}, "needs --revisit"),
        ({"revisit": 10, "revisit_max": 5}, "at least --revisit"),
    ],
)
def test_wrong_options_are_named(given, message):
    with pytest.raises(InputError, match=message):
        check_together(JobOptions(**check_options(given)))
