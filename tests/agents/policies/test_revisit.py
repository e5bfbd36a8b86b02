import pytest

from crawlstream.agents.policies.revisit import (
    compare_visits,
    conditional_headers,
    next_interval,
    should_revisit,
    staleness,
)
from crawlstream.schemas.http import Response
from crawlstream.schemas.messages import SITEMAP, UNDATED, Task
from crawlstream.schemas.options import JobOptions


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
    assert should_revisit(JobOptions(revisit=1), Task(b"", "url", **fields), status, None) == expected


def test_what_counts_as_a_change():
    visit, seen = None, []
    replies = [(200, b"a"), (200, b"a"), (503, b"x"), (304, b""), (200, b"b"), (404, b"1"), (404, b"2"), (200, b"b")]
    for status, digest in replies:
        visit, changed = compare_visits(visit, Response(status, {"etag": '"e"'}), digest, keep_validators=True)
        seen.append((changed, bool(conditional_headers(visit))))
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
