"""Simulates nightly crawls under a page budget, by chance of change and in turn: python -m bench.revisits

Pages change as Poisson processes, at rates spread evenly in their logarithm from twice a day to once in three years.
The order is the product's own. Nothing is fetched.
"""

import argparse
import math
import random
from statistics import mean

from crawlstream.agents.policies.change_rate import after_visit, rank_by_chance

DAY = 86400.0


def by_chance(histories, now):
    return sorted(range(len(histories)), key=lambda page: rank_by_chance(histories[page], now))


def in_turn(histories, now):
    return sorted(range(len(histories)), key=lambda page: histories[page].checked_at)


def simulate(order, pages, nights, share, seed):
    """Returns the changes found, the mean share of pages that were up to date, and the longest wait in days."""
    dice = random.Random(seed)
    chances = [1 - math.exp(-math.exp(dice.uniform(math.log(1 / 1095), math.log(2)))) for _ in range(pages)]
    histories = [after_visit(None, None, 0.0)] * pages
    is_stale = [False] * pages
    found = 0
    fresh = []
    longest = 0.0
    for night in range(1, nights + 1):
        now = night * DAY
        is_stale = [dice.random() < chance or stale for chance, stale in zip(chances, is_stale, strict=True)]
        for page in order(histories, now)[: int(share * pages)]:
            found += is_stale[page]
            histories[page] = after_visit(histories[page], is_stale[page], now)
            is_stale[page] = False
        fresh.append(1 - sum(is_stale) / pages)
        longest = max(longest, now - min(history.checked_at for history in histories))
    return found, mean(fresh), longest / DAY


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    parser.add_argument("--nights", type=int, default=180)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for share in (0.05, 0.1, 0.25, 0.5):
        for order in (in_turn, by_chance):
            found, fresh, longest = simulate(order, arguments.pages, arguments.nights, share, arguments.seed)
            figures = f"{found:,} changes found, {fresh:.1%} up to date, longest wait {longest:.0f} days"
            print(f"{share:.0%} a night, {order.__name__}: {figures}")


if __name__ == "__main__":
    main()
