"""What the summary and `status` say of a crawl that ended small."""

import pytest

from crawlstream.jobs.display import summarize
from crawlstream.jobs.formatting import status_lines
from crawlstream.jobs.status import status_of
from tests.support.simulation import JOB
from tests.support.sites import Reply, page, redirect, text

A = "http://a.test"
MANY = [f"/page/{number}" for number in range(12)]
ANCHORS = page(*MANY).body
OUTSIDE = [f"http://site{number}.test/" for number in range(30)]


def status(sim):
    return status_of(sim.catalog.current[JOB], sim.totals())


@pytest.mark.parametrize(
    ("home", "options", "kind", "option"),
    [
        (Reply('<meta name="robots" content="noindex,nofollow">' + ANCHORS), {}, "nofollow", "--ignore-nofollow"),
        (Reply(ANCHORS, headers={"X-Robots-Tag": "none"}), {}, "nofollow", "--ignore-nofollow"),
        (Reply('<a rel="nofollow" href="/?p=repo">repo</a>'), {}, "nofollow", "--ignore-nofollow"),
        (page("http://docs.a.test/", *OUTSIDE), {}, "scope", "--scope"),
        (page(*OUTSIDE), {}, "other_sites", "--scope"),
        (page(*MANY), {"include": ["/pages/"]}, "include", "--include"),
        (page("/about", *MANY), {"exclude": ["/page"]}, "exclude", "--exclude"),
        (page("/list"), {"max_depth": 1}, "max_depth", "--max-depth"),
        (page("/closed/1", "/closed/2"), {}, "robots_disallowed", None),
        (page("/logout"), {"cookies": {"session": "k"}}, "action_link", "--follow-actions"),
        (Reply(f"<h1>Ferries</h1><p>{'We sail daily. ' * 60}<script src=menu.js></script>"), {}, "scripts", "--render"),
        (Reply('<div id="root"></div><script src="/static/js/main.js"></script>'), {}, "needs_js", "--render"),
        (redirect("http://b.test/"), {}, "left_scope", None),
    ],
)
def test_a_small_crawl_says_why_and_names_the_option(sim, capsys, home, options, kind, option):
    robots = text("User-agent: *\nDisallow: /closed")
    sim.web.routes = {f"{A}/": home, f"{A}/robots.txt": robots, f"{A}/list": page(*MANY), "*": page()}
    sim.crawl(f"{A}/", **options)
    [remark] = status(sim)["why_small"]
    assert (remark["kind"], remark["option"]) == (kind, option)
    assert f"  {remark['message']}" in status_lines(status(sim), 5)
    summarize("Finished.", sim.totals(), {}, sim.catalog.current[JOB].options)
    assert (option or remark["message"]) in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"max_depth": 1}, {"max_depth": 0}, {"max_pages": 1}, {"exclude": ["/1$"]}])
def test_an_ordinary_crawl_gets_no_remark(sim, options):
    def answer(request):
        replies = "".join(f'<a rel="nofollow" href="?reply={number}">Reply</a>' for number in range(9))
        return Reply(page("/", *MANY, *OUTSIDE, "http://shop.a.test/", "/closed").body + replies)

    sim.web.routes = {f"{A}/robots.txt": text("User-agent: *\nDisallow: /closed"), "*": answer}
    sim.crawl(f"{A}/", **options)
    assert (status(sim)["why_small"], status(sim)["inferred"]) == ([], [])


def test_what_was_inferred_is_said(sim, capsys):
    sim.web.routes = {
        f"{A}/docs": redirect("http://b.test/docs", 301),
        "http://b.test/docs": page("http://www.b.test/docs/a"),
        "http://b.test/sitemap.xml": text("<urlset></urlset>"),
    }
    sim.crawl(f"{A}/docs", scope="prefix")
    summarize("Finished.", sim.totals(), {})
    assert capsys.readouterr().err.splitlines()[1:5] == [
        "1 seed had moved to another domain, so the scope moved too (b.test/docs).",
        "1 seed linked to pages below, and so counted as a folder (b.test/docs/).",
        "A host with and without www. counted as one, for 1 link (http://www.b.test/docs/a).",
        "Read 1 sitemap that robots.txt does not name (http://b.test/sitemap.xml). --no-sitemaps leaves sitemaps out.",
    ]
