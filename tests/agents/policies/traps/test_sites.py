"""Simulated crawls of the sites in cases.py: each trap ends, and no real page is lost."""

import pytest

from tests.agents.policies.traps.cases import REAL, TRAPS
from tests.agents.policies.traps.simulator import crawl, new_job
from tests.agents.policies.traps.sites import Web, html

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_and_its_real_pages_are_fetched(name, table):
    rule, max_requests, make = TRAPS[name]
    web = make()
    outcome = crawl(web, table, new_job(), max_requests)
    assert len(outcome.fetched) <= max_requests, outcome.fetched[-5:]
    assert not outcome.lost(web)
    assert any(detail.startswith(rule) for _, detail in outcome.cut)
    assert all("--no-traps" in detail for _, detail in outcome.cut)


@pytest.mark.parametrize("name", REAL)
def test_a_real_site_loses_nothing(name, table):
    web = REAL[name]()
    outcome = crawl(web, table, new_job())
    assert not outcome.cut and not outcome.lost(web)


def test_endless_subdomains(table):
    def answer(target):
        number = int(target.removeprefix("http://h").partition(".")[0]) if target != "/" else 0
        return html(f"Host {number}", [f"http://h{number * 2 + n}.site.test/" for n in (1, 2)])

    outcome = crawl(Web(answer, set()), table, new_job(), 1200)
    assert len(outcome.fetched) <= 1200 and outcome.cut[0][1].startswith("endless subdomains")
