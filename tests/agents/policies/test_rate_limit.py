import pytest

from crawlstream.agents.policies.rate_limit import RateLimiter


@pytest.mark.parametrize(
    ("usual", "latency", "expected"), [(0.002, 0.002, 0.002), (0.1, 0.1, 0.03), (0.002, 0.08, 0.08), (0.1, 9, 0.28)]
)
def test_the_gap_runs_from_when_the_request_can_have_arrived(usual, latency, expected):
    limiter = RateLimiter(0)
    limiter.sent(10, 1)
    limiter.answered(10 + usual, 10, 1)
    limiter.sent(20, 1)
    assert limiter.next_send(1) == pytest.approx(21.03)
    limiter.answered(20 + latency, 20, 1)
    assert limiter.next_send(1) == pytest.approx(21 + expected)


def test_the_answer_to_an_earlier_request_does_not_move_the_time():
    limiter = RateLimiter(0)
    limiter.sent(10, 1)
    limiter.sent(12, 1)
    limiter.answered(12.001, 10, 1)
    limiter.reserve(15)
    assert (limiter.next_send(1), limiter.next_start(1)) == (pytest.approx(13.03), 16)
