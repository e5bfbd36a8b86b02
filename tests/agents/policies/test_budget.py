import random

import pytest

from crawlstream.agents.policies.budget import PermitPool, PermitsRow, grant_permits
from crawlstream.schemas.jobs import Totals


@pytest.mark.parametrize("seed", range(10))
def test_permits_are_never_overspent_and_never_stranded(seed):
    dice, totals, budget = random.Random(seed), Totals(b"job"), 1 + 13 * seed
    pools = [PermitPool(PermitsRow(), 0) for _ in range(4)]
    for now in range(5000):
        number = dice.randrange(4)
        pool, has_work = pools[number], number == 0 or now < 20
        if has_work and (wanted := pool.ask()):
            totals.permits_wanted[number] = wanted
        if has_work and pool.available:
            pool.reserve(now)
            if dice.random() < 0.8:
                pool.spend()
                totals.pages += 1
            pool.release()
        totals.permits_out -= pool.give_back(now, has_work=has_work)
        for number, permits in grant_permits(totals, budget, 4).items():
            pools[number].receive(permits, now)
    assert totals.pages == budget and all(pool.row.budget_spent for pool in pools)
