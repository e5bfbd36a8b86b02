"""When a page counts as loaded."""

from dataclasses import replace

import pytest

from crawlstream.agents.fetch.browser.readiness import PageState, ReadinessDetector

IDLE = PageState(loaded=True, matched=True, elements=10, text=500, busy=False, open_requests=0, finished_requests=0)
COURSES = {
    "at rest": (lambda now: {}, 0.125),
    "loads late": (lambda now: {"loaded": now >= 20}, 20.125),
    "matches late": (lambda now: {"matched": now >= 20}, 20.125),
    "slow data": (lambda now: {"busy": now < 6, "open_requests": int(now < 6)}, 6.125),
    "slower data, nothing to show yet": (
        lambda now: {"text": 0, "busy": now < 25, "open_requests": int(now < 25)},
        25.125,
    ),
    "polls": (lambda now: {"busy": True}, 2.5),
    "a clock": (lambda now: {"text": 500 + int(now * 8) % 2}, 2.5),
    "grows for a while": (lambda now: {"busy": True, "elements": min(int(now), 4)}, 6.5),
    "grows for ever": (lambda now: {"busy": True, "elements": int(now)}, 10),
    "a long poll": (lambda now: {"busy": True, "open_requests": 1}, 10),
}


@pytest.mark.parametrize("name", COURSES)
def test_when_a_page_is_done(name):
    (course, end), readiness = COURSES[name], ReadinessDetector()
    moments = (step / 8 for step in range(400))
    assert next(now for now in moments if readiness.done(replace(IDLE, **course(now)), now)) == end
    assert readiness.ended_while_busy == (end == 10)
