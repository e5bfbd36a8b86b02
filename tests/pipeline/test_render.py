"""A site that needs JavaScript, crawled by real workers."""

import itertools

from tests.agents.fetch.browser.harness import script, scripted
from tests.support.sites import Reply, Site, page, text

APP = """
    fetch('/api' + location.pathname).then(r => r.json()).then(({name, links}) => {
        root.innerHTML = `<h1>${name}</h1>` + links.map(link => `<a href="${link}">more</a>`).join('');
    });
"""
SHELL = Reply('<!doctype html><title>Shop</title><div id="root"></div><script src="/app.js"></script>')


def test_a_site_that_builds_its_links_in_script_is_crawled_whole_and_politely(pipeline, site):
    shop = site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "/": SHELL,
            "/kettle": SHELL,
            "/old": scripted("location.replace('/plain')"),
            "/plain": page("/"),
            "/app.js": script(APP),
            "/api/": text('{"name": "All", "links": ["/kettle", "/old", "/private"]}'),
            "/api/kettle": text('{"name": "Kettle", "links": ["/", "/kettle"]}'),
        }
    )
    result = pipeline.crawl(shop / "", render="auto", delay=0.4, extract=["name=h1"])
    pages = {each["url"].removeprefix(shop.origin): each for each in result.pages}
    rendered = {path for path, each in pages.items() if "x-crawlstream-rendered" in each["headers"]}
    assert (sorted(pages), rendered) == (["/", "/kettle", "/old", "/plain"], {"/", "/kettle", "/old"})
    assert (pages["/kettle"]["fields"], pages["/kettle"]["errors"]) == ({"name": "Kettle"}, None)
    assert pages["/old"]["redirect_to"] == shop / "plain"
    assert [(each["url"], each["reason"]) for each in result.unfetched] == [(shop / "private", "robots_disallowed")]
    assert sorted(shop.targets) == sorted(shop.routes)
    times = [request.at for request in shop.log if request.target in pages]
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 0.39


def test_a_pages_requests_obey_the_guard_and_robots_txt(pipeline, site):
    with Site(address="127.0.0.1") as inside:
        source = f"for (const url of ['{inside / 'a'}', '/private']) fetch(url).catch(() => say('refused'))"
        web = site({"/robots.txt": text("User-agent: *\nDisallow: /private"), "/": scripted(source)})
        [record] = pipeline.crawl(web / "", render="always").pages
    assert record["text"].split() == ["refused", "refused"]
    assert record["errors"][0].startswith("2 of the page's requests failed")
    assert (inside.accepted, web.targets) == (0, ["/robots.txt", "/"])
