"""--max-pages and --max-pages-per-domain, with and without pages that plugins drop."""

import pytest

from crawlstream.jobs.display import summarize
from crawlstream.plugins import Drop
from tests.support.sites import page

HOMES = [f"http://site{number}.test/" for number in range(4)]


def endless(request):
    """Each page leads to three more."""
    name = request.url.rpartition("/")[2]
    return None if name == "robots.txt" else page(*(name + letter for letter in "abc"))


async def drop_all(page):
    raise Drop("no")


async def fail_on_all(page):
    raise KeyError


async def drop_two_in_three(page):
    if not page.url.endswith("a"):
        raise Drop("no")


@pytest.mark.parametrize("budget", [1, 7, 60])
def test_the_budget_is_exact_across_partitions_and_no_request_is_wasted(sim, budget):
    sim.web.routes = {"*": endless}
    result = sim.crawl(*HOMES, max_pages=budget)
    assert len(result.pages) == len(sim.web.pages) == budget
    assert {each["detail"] for each in result.unfetched} == {f"the job has its {budget} pages"}


def test_the_budget_of_a_domain_is_exact(sim):
    sim.web.routes = {"*": endless}
    result = sim.crawl(*HOMES, max_pages_per_domain=6)
    assert [sum(url.startswith(home) for url in result.urls) for home in HOMES] == [6] * 4 and len(sim.web.pages) == 24


@pytest.mark.parametrize("option", ["max_pages", "max_pages_per_domain"])
def test_dropped_pages_do_not_use_up_the_budget(simulate, option, capsys):
    sim = simulate(process_page=drop_two_in_three)
    sim.web.routes = {"*": endless}
    assert len(sim.crawl(HOMES[0], **{option: 10}).pages) == 10
    summarize("", sim.totals(), {})
    assert "stopped short" not in capsys.readouterr().err


@pytest.mark.parametrize("hook", [drop_all, fail_on_all])
def test_a_job_that_writes_nothing_ends_at_ten_times_its_budget_and_says_so(simulate, hook, capsys):
    sim = simulate(process_page=hook)
    sim.web.routes = {"*": endless}
    result = sim.crawl(*HOMES, max_pages=3)
    assert (len(result.pages), len(sim.web.pages)) == (0, 30)
    details = {each["detail"] for each in result.unfetched if each["reason"] == "over_budget"}
    assert details == {"the job has fetched 10 times its budget, and dropped most"}
    summarize("", sim.totals(), {})
    assert "stopped short of --max-pages" in (summary := capsys.readouterr().err) and "30 were dropped" in summary


def test_so_does_a_domain_even_across_a_restart(simulate):
    sim = simulate(process_page=drop_all)
    sim.web.routes = {"*": endless}
    sim.start(HOMES[0], max_pages_per_domain=2, delay=1)
    sim.run_until(lambda: len(sim.result().unfetched) == 9)
    sim.kill_and_restart()
    result = sim.finish()
    assert sum(reason == "dropped" for _, reason in result.reasons) == 20
    assert "20 of those pages were dropped" in result.unfetched[-1]["detail"]
