"""How likely a page is to have changed since its last visit, so that a budget is spent on the likeliest first.

Changes are taken to be a Poisson process. A visit shows only whether there was at least one, so the rate follows from
the share of visits that found none (Cho and Garcia-Molina's estimator, with half a visit of each kind added).
"""

import math

from msgspec.structs import replace

from crawlstream.schemas.messages import UNDATED, ChangeHistory

FIRST_RANK = 0
_DECAY = 0.9  # so that a page whose habits change is judged by about its last ten visits
_RANKS_PER_HALVING = 8
_FAVOUR = 8
_LONGEST_WAIT = 2.0**24  # half a year
_UNKNOWN_CHANCE = 0.5


def after_visit(history: ChangeHistory | None, changed: bool | None, now: float) -> ChangeHistory:
    """`changed` is None if the visit could not tell."""
    if history is None:
        return ChangeHistory(now)
    if changed is None:
        return replace(history, failures=history.failures + 1)
    return ChangeHistory(
        now,
        visits=_DECAY * history.visits + 1,
        changes=_DECAY * history.changes + changed,
        seconds=_DECAY * history.seconds + max(0.0, now - history.checked_at),
    )


def chance_of_change(history: ChangeHistory | None, now: float) -> float:
    """That a visit now finds a change. A page that keeps failing is ever less likely to show one."""
    if history is None:
        return _UNKNOWN_CHANCE
    chance = _UNKNOWN_CHANCE
    if history.seconds:
        unchanged_share = (history.visits - history.changes + 0.5) / (history.visits + 1)
        usual_interval = history.seconds / history.visits
        chance = 1 - math.pow(unchanged_share, max(0.0, now - history.checked_at) / usual_interval)
    return chance / max(1, history.failures)


def rank_by_chance(history: ChangeHistory | None, now: float) -> int:
    """A `Task.staleness` after FIRST_RANK: the likelier a change, the less.

    The chance is weighed by the root of the wait. Otherwise pages that always change would take all of a small budget.
    """
    wait = now - history.checked_at if history else _LONGEST_WAIT
    urgency = chance_of_change(history, now) * math.sqrt(min(max(wait, 1.0) / _LONGEST_WAIT, 1.0))
    halvings = -math.log2(max(urgency, 1e-9))
    return min(UNDATED, FIRST_RANK + 1 + int(_RANKS_PER_HALVING * halvings))


def favoured(rank: int) -> int:
    """Far ahead of that rank. The favoured keep their order, so that they take turns when they exceed a budget."""
    return rank // _FAVOUR
