import pytest

from bench.revisits import by_chance, in_turn, simulate
from crawlstream.agents.policies.change_rate import FIRST_RANK, after_visit, chance_of_change, rank_by_chance
from crawlstream.agents.policies.revisit import plan_revisit
from crawlstream.schemas.messages import UNDATED, LastVisit, Task
from crawlstream.schemas.options import JobOptions

DAY = 86400


def history_of(*nights):
    history = after_visit(None, None, 0)
    for night, changed in enumerate(nights, 1):
        history = after_visit(history, changed, night * DAY)
    return history


def test_the_chance_grows_with_past_changes_and_with_the_wait():
    assert chance_of_change(history_of(True), 2 * DAY) == pytest.approx(0.75)
    assert chance_of_change(history_of(False), 2 * DAY) == pytest.approx(0.25)
    assert chance_of_change(history_of(False), 3 * DAY) == pytest.approx(1 - 0.75**2)


def test_recent_visits_count_for_more_and_failures_count_against_a_page():
    def chance(*nights):
        return chance_of_change(history_of(*nights), 20 * DAY)

    assert chance(*[False] * 5, *[True] * 5) > chance(*[True] * 5, *[False] * 5)
    assert chance(True, None, None, None) == pytest.approx(chance(True) / 3)


@pytest.mark.parametrize("now", [-DAY, 0, DAY, 1e12])
def test_a_rank_fits_the_frontier_s_key_whatever_the_clock_says(now):
    for history in None, history_of(), history_of(True), history_of(*[False] * 99):
        assert FIRST_RANK < rank_by_chance(history, now) <= UNDATED


def test_revisits_are_ranked_only_under_a_budget():
    def rank(history, **options):
        task = Task(b"job", "http://a.test/", last_visit=LastVisit(b"", history=history))
        return plan_revisit(JobOptions(revisit=DAY, **options), task, None, 2 * DAY).staleness

    assert rank(history_of(True, True), max_pages=9) < rank(history_of(False, False), max_pages=9)
    assert rank(history_of(True, True)) == UNDATED


def test_a_budget_finds_more_changes_by_chance_than_in_turn():
    found = {order: simulate(order, pages=100, nights=60, share=0.25, seed=1)[0] for order in (by_chance, in_turn)}
    assert found[by_chance] > 1.3 * found[in_turn]
