import asyncio

from tests.support.sites import page

A = "http://a.test/"


def test_filters_refuse_and_scores_set_the_order(simulate):
    async def filter_url(candidate):
        return not candidate.url.endswith("no")

    async def score_url(candidate):
        return 5 if candidate.url.endswith("best") else None

    sim = simulate(filter_url=filter_url, score_url=score_url)
    sim.web.routes = {A: page("plain", "no", "best")}
    assert sim.crawl(A, concurrency=1).reasons == [(A + "no", "filtered")]
    assert sim.web.pages == [A, A + "best", A + "plain"]


def test_urls_wait_on_disk_for_a_slow_hook_and_a_cancel_ends_the_wait(simulate):
    async def filter_url(candidate):
        await asyncio.sleep(100 * candidate.depth)
        return True

    sim = simulate(filter_url=filter_url)
    sim.web.routes = {A: page("1", "2")}
    sim.start(A)
    sim.run_for(5)
    sim.kill_and_restart()
    assert sim.explain(A + "1").reason == "judging"
    sim.order("cancelled")
    assert sim.finish().reasons == [(A + "1", "cancelled"), (A + "2", "cancelled")] and sim.loop.time() < 10
