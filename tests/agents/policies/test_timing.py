"""The state machines that are handed their clock."""

import math
import random

import pytest

from crawlstream.agents.policies.breaker import Breaker
from crawlstream.agents.policies.budget import Purse, Share, grant
from crawlstream.agents.policies.rate_limit import Pace
from crawlstream.agents.policies.ready_queue import Alarm, ReadyQueue
from crawlstream.agents.policies.retry import back_off, retry_after
from crawlstream.schemas.jobs import Totals
from crawlstream.streams.lease import Lease


def test_an_alarm_rings_once_at_the_earliest_time_it_was_set_for():
    queue, alarm = ReadyQueue(), Alarm(print)
    for due in 30, 10, 20:
        queue.at(alarm, due)
    assert (queue.next_time(), queue.pop(9.9), queue.pop(10), queue.pop(99)) == (10, None, alarm, None)
    assert queue.next_time() == math.inf


def test_a_proven_host_does_not_wait_behind_a_flood_of_new_ones():
    queue, alarms = ReadyQueue(), [Alarm(print) for _ in range(100)]
    alarms[-1].proven = True
    for alarm in alarms + alarms:
        queue.soon(alarm)
    order = list(iter(lambda: queue.pop(0), None))
    assert len(order) == 100 and alarms[-1] in order[:2]


@pytest.mark.parametrize(
    ("usual", "latency", "expected"), [(0.002, 0.002, 0.002), (0.1, 0.1, 0.03), (0.002, 0.08, 0.08), (0.1, 9, 0.28)]
)
def test_the_gap_runs_from_when_the_request_can_have_arrived(usual, latency, expected):
    pace = Pace(0)
    pace.wrote(10, 1)
    pace.answered(10 + usual, 10, 1)
    pace.wrote(20, 1)
    assert pace.next_write(1) == pytest.approx(21.03)
    pace.answered(20 + latency, 20, 1)
    assert pace.next_write(1) == pytest.approx(21 + expected)


def test_the_answer_to_an_earlier_request_does_not_move_the_time():
    pace = Pace(0)
    pace.wrote(10, 1)
    pace.wrote(12, 1)
    pace.answered(12.001, 10, 1)
    pace.plan(15)
    assert (pace.next_write(1), pace.next_start(1)) == (pytest.approx(13.03), 16)


def test_the_breaker_opens_after_five_failures_in_a_row_and_a_probe_closes_it():
    breaker = Breaker()
    for up in [False] * 4 + [True] + [False] * 4:
        breaker.report(0, up=up)
    assert not breaker.open
    breaker.report(100, up=False)
    assert breaker.open and not breaker.report(100.5, up=False) and breaker.probe_at == 101
    pauses = []
    for _ in range(6):
        breaker.report(breaker.probe_at, up=False, probe=True)
        pauses.append(breaker.pause)
    assert pauses == [2, 4, 8, 16, 30, 30] and breaker.down_for == 61
    assert breaker.gave_up(60, born=0) and not breaker.gave_up(62, born=0) and not breaker.gave_up(60, born=500)
    breaker.report(200, up=True, probe=True)
    assert (breaker.open, breaker.failures, breaker.down_for) == (False, 0, 0)


def test_a_day_without_a_worker_is_not_a_day_of_the_hosts_failure():
    breaker = Breaker()
    for _ in range(5):
        breaker.report(0, up=False)
    breaker.report(86400, up=False, probe=True)
    assert not breaker.gave_up(300, born=0)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"retry-after": " 120\n5"}, 120),
        ({"retry-after": "9" * 5000}, 3600),
        ({"retry-after": "Thu, 01 Jan 1970 00:17:00 GMT"}, 20),
        ({"retry-after": "Thursday, 01-Jan-70 00:17:00 GMT"}, 20),
        ({"retry-after": "Thu Jan  1 00:00:01 1970"}, 0),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:30 GMT", "date": "Mon, 01 Jan 2001 00:00:00 GMT"}, 30),
        *(({"retry-after": value}, None) for value in ("", "-1", "soon", "nan", "\xb2", "1 Jan 99999 0:0")),
    ],
)
def test_retry_after(headers, expected):
    assert retry_after(headers, 1000) == expected


def test_back_off_doubles_up_to_a_minute_with_jitter():
    for attempts, least in (1, 0.5), (2, 1), (3, 2), (101, 60):
        pauses = {back_off(attempts) for _ in range(20)}
        assert len(pauses) > 1 and least <= min(pauses) <= max(pauses) <= 1.5 * least


def test_the_lease_runs_from_the_start_of_a_commit_that_recorded_it():
    lease = Lease()
    assert not lease.held(100) and lease.lacking(100) and lease.before_commit(100)
    assert not lease.held(101)  # the commit has not ended
    lease.after_commit(100)
    assert lease.held(102.9) and lease.needs_commit(102.9) and not lease.held(103)
    assert lease.needs_commit(110) and not lease.before_commit(110) and not lease.needs_commit(111)


@pytest.mark.parametrize("seed", range(10))
def test_permits_are_never_overspent_and_never_stranded(seed):
    dice, totals, budget = random.Random(seed), Totals(b"job"), 1 + 13 * seed
    shares = [Share(Purse(), 0) for _ in range(4)]
    for now in range(5000):
        number = dice.randrange(4)
        share, has_work = shares[number], number == 0 or now < 20
        if has_work and (wanted := share.wanted()):
            totals.permits_wanted[number] = wanted
        if has_work and share.available:
            share.reserve(now)
            if dice.random() < 0.8:
                share.spend()
                totals.pages += 1
            share.release()
        totals.permits_out -= share.give_back(now, needed=has_work)
        for number, count in grant(totals, budget, 4).items():
            shares[number].receive(count, now)
    assert totals.pages == budget and all(share.purse.spent for share in shares)
