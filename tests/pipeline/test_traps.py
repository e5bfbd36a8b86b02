import pytest

from tests.agents.policies.traps.sites import loop, paginated, sessions
from tests.support.sites import Reply, page


@pytest.mark.parametrize("keep", [["body", "text", "links"], ["body"]], ids=["all", "body"])
def test_a_crawl_ends_on_traps_and_gets_the_real_pages(pipeline, site, keep):
    webs = {
        "session id": sessions("/{id}/p/{page}", 20, echo=True),
        "repeating segments": loop("a/b/"),
        "endless list": paginated("/l?page={}", 3, items=2, endless="No results"),
    }
    sites = {
        rule: site(lambda request, web=web: (html := web.answer(request.target)) and Reply(html))
        for rule, web in webs.items()
    }
    result = pipeline.crawl(*(each / "" for each in sites.values()), keep=keep)
    assert {record["reason"] for record in result.unfetched} == {"trap"}
    for rule, served in sites.items():
        assert webs[rule].real <= set(map(webs[rule].plain, served.targets)) and len(served.log) < 100
        cut = [record for record in result.unfetched if record["url"].startswith(served / "")]
        assert cut and all(record["detail"].startswith(rule) and "--no-traps" in record["detail"] for record in cut)
        assert not {record["url"] for record in cut} & {request.url for request in served.log}


def test_the_rules_can_be_turned_off(pipeline, site):
    web = site(lambda request: page("a/") if request.target.count("a/") < 12 else page())
    assert len(pipeline.crawl(web / "").pages) == 5
    assert len(pipeline.crawl(web / "", traps=False).pages) == 13
