from collections import Counter

import pytest

from crawlstream.agents.policies.ready_queue import ReadyQueue, Timer
from crawlstream.agents.policies.throttle import AutoThrottle


def after(*answers):
    """Each is a status and a latency, a second after the last."""
    throttle = AutoThrottle()
    for now, (status, latency) in enumerate(answers, 1):
        throttle.answered(now, status, now, latency, 0, first_try=True)
    return throttle


def test_turns_are_shared_by_weight_latency_and_success_and_nobody_starves():
    throttles = {
        "usual": AutoThrottle(),
        "heavy": AutoThrottle(),
        "slow": after(*[(200, 1)] * 50),
        "refusing": after(*[(403, 0)] * 50),
    }
    queue, served = ReadyQueue(), Counter()
    for name, throttle in throttles.items():
        timer = Timer(name)
        timer.cost = throttle.cost(4 if name == "heavy" else 1)
        queue.add_ready(timer)
    for _ in range(5600):
        served[(timer := queue.pop(0)).callback] += 1
        queue.add_ready(timer)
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
    throttle = AutoThrottle()
    for now, written, first in (2, 1, True), (2.1, 1, True), (2.2, 1, True), (5, 4, False):
        throttle.answered(now, 429, written, 0, 1, first_try=first)
    assert throttle.penalty == 2


def test_a_domain_that_only_refuses_is_given_up_but_tried_again_later():
    throttle = after(*[(429, 0)] * 30)
    assert throttle.gave_up(29, seeded_at=0, now=30) and not throttle.gave_up(30, seeded_at=0, now=30)
    assert not throttle.gave_up(29, seeded_at=31, now=32) and not throttle.gave_up(29, seeded_at=0, now=91)
    assert not after(*[(429, 0)] * 30, (200, 0), (429, 0)).gave_up(0, seeded_at=0, now=32)


def test_a_few_broken_pages_and_their_retries_do_not_condemn_a_domain():
    throttle = AutoThrottle()
    for now in range(0, 6000, 60):
        throttle.answered(now, 503, now, 0, 1, first_try=now % 240 == 0)
    assert throttle.penalty == 20 and not throttle.gave_up(300, seeded_at=0, now=6000)


def test_the_throttle_fades_while_a_domain_has_no_work():
    throttle = after(*[(429, 2)] * 30)
    throttle.idled(60)
    assert throttle.penalty == 2.5
    throttle.idled(86400)
    assert (throttle.delay(4), throttle.cost(1), throttle.overloads) == (0, AutoThrottle().cost(1), 0)
