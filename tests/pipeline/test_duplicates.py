import pytest

from tests.agents.policies.duplicates.pages import html, links, prose, words
from tests.support.sites import Reply, page


def article(banner, *targets):
    return Reply(html(f"<p>{words(banner, 10)}</p>", prose("article", 300), links(*targets)))


def labels(result):
    return {found["url"]: found["duplicate_of"] for found in result.pages if found["duplicate_of"]}


@pytest.mark.parametrize(("options", "marked"), [({}, ["same", "near"]), ({"keep": "body"}, ["same"])])
def test_duplicates_within_a_domain_name_the_first_page(pipeline, site, options, marked):
    web = site(
        {"/": article(0, "same", "near", "other", "lost", "missing"), "/other": Reply(html(prose("other", 300)))}
    )
    web.routes |= {"/same": web.routes["/"], "/near": article(1, "same", "near", "other", "lost", "missing")}
    web.routes |= dict.fromkeys(("/lost", "/missing"), Reply(html(prose("sorry", 50)), 404))
    result = pipeline.crawl(web / "", **options)
    assert len(result.pages) == 6
    assert labels(result) == {web / path: web / "" for path in marked}


@pytest.mark.parametrize("follow", [True, False])
def test_a_job_can_leave_the_links_of_duplicates(pipeline, site, follow):
    web = site({"/": article(0, "leaf", "/copy/"), "/copy/": article(1, "leaf", "/copy/")})
    web.routes |= {"/leaf": page(title="One"), "/copy/leaf": page(title="Two")}
    result = pipeline.crawl(web / "", follow_duplicates=follow)
    assert labels(result) == {web / "copy/": web / ""}
    assert ("/copy/leaf" in web.targets) == follow and "/leaf" in web.targets


def test_across_domains_it_is_only_a_label(pipeline, apart):
    first, second = apart
    first.routes |= {"/": page("story"), "/story": article(0, "leaf"), "/leaf": page(title="One")}
    second.routes |= {"/": page("copy"), "/copy": article(1, "leaf"), "/leaf": page(title="Two")}
    job = pipeline.start(first / "", follow_duplicates=False)
    pipeline.result(job)
    result = pipeline.result(pipeline.start(second / "", job=job, follow_duplicates=False), run=2)
    assert labels(result) == {second / "copy": first / "story"}
    assert second / "leaf" in result.urls
