import itertools
import time
from collections import Counter

import pytest

from crawlstream.schemas.records import Seed
from tests.support.sites import Reply, in_turn, page, redirect, text

HTML = {"Content-Type": "text/html"}
DATE = "Mon, 01 Jan 2024 00:00:00 GMT"


@pytest.fixture
def watch(pipeline):
    """Starts a job that would never end, and cancels it after the test."""
    jobs = []
    yield lambda *seeds, **options: jobs.append(pipeline.start(*seeds, **options)) or pipeline.tail.of(jobs[-1])
    for job in jobs:
        pipeline.submitter.catalog.set_state(pipeline.submitter.catalog.current[job], "cancelled")


def pages_of(result, url):
    return [found for found in result.pages if found["url"] == url]


def test_revisits_are_conditional_and_their_interval_follows_the_changes(pipeline, site, watch):
    def tagged(request):
        same = (request.headers.get("if-none-match"), request.headers.get("if-modified-since")) == ('"v1"', DATE)
        return Reply("", 304) if same else Reply("still", headers=HTML | {"ETag": '"v1"', "Last-Modified": DATE})

    count = itertools.count()
    web = site({"/": page("/tagged", "/busy", "/gone", "/never"), "/tagged": tagged})
    web.routes |= {"/busy": lambda request: page(title=next(count)), "/gone": in_turn(page(), Reply("", 410))}
    result = watch(web / "", revisit=0.4)
    pipeline.wait_until(lambda: len(pages_of(result, web / "tagged")) >= 5)
    result.check_schemas()

    def summary(path):
        return [(found["status"], found["changed"], bool(found["body"])) for found in pages_of(result, web / path)]

    assert summary("tagged")[:3] == [(200, None, True), (304, False, False), (304, False, False)]
    assert summary("")[:2] == [(200, None, True), (200, False, True)]
    assert summary("busy")[:3] == [(200, None, True), (200, True, True), (200, True, True)]
    assert (summary("gone"), summary("never")) == ([(200, None, True), (410, True, False)], [(404, None, False)])
    times = [request.at for request in web.log if request.target == "/tagged"]
    assert all(later - earlier >= 0.4 * 1.5**n for n, (earlier, later) in enumerate(itertools.pairwise(times)))
    assert web.targets.count("/busy") > len(times) and not result.unfetched


def test_watching_sources_fetches_each_new_article_once_even_after_a_failure(pipeline, site, watch):
    web, issues = site(lambda request: routes.get(request.target, page)(request.target)), Counter()

    def listing(form, whole):
        def answer(target):
            issues[target] += 1
            entries = "".join(form.format(f"{web.origin}{target}/{n}") for n in range(min(issues[target], 4)))
            return Reply("", 500) if issues[target] == 2 else whole(entries)

        return answer

    routes = {
        "/robots.txt": lambda target: text(f"Sitemap: {web / 'map'}"),
        "/": lambda target: redirect("/front"),
        "/front": listing('<a href="{}">a</a>', lambda links: Reply(f'<a href="/feed">feed</a>{links}')),
        "/feed": listing(
            "<item><link>{}</link></item>", lambda x: text(f"<rss><channel>{x}</channel></rss>", "text/xml")
        ),
        "/map": listing("<url><loc>{}</loc></url>", lambda x: text(f"<urlset>{x}</urlset>", "text/xml")),
    }
    result = watch(web / "", revisit=0.3, revisit_max=0.3, revisit_only="sources", retries=0, sitemaps=True)
    pipeline.wait_until(lambda: len(issues) == 3 and min(issues.values()) > 6)
    articles = Counter(target for target in web.targets if target[-1].isdigit())
    assert articles == {f"/{source}/{n}": 1 for source in ("front", "feed", "map") for n in range(4)}
    assert [reason for _, reason in result.reasons] == ["bad_sitemap"]


def test_sources_that_are_always_due_do_not_starve_new_urls(pipeline, site, watch):
    web = site(lambda request: page(*(f"/article/{n}" for n in range(5))))
    watch(web / "a", web / "b", web / "c", revisit=0.01, revisit_max=0.01, revisit_only="sources", delay=0.05)
    pipeline.wait_until(lambda: sum("article" in target for target in web.targets) == 5)
    assert "article" not in "".join(web.targets[16:])


def test_a_forced_refetch_says_whether_the_page_changed_and_leaves_one_schedule(pipeline, site, watch):
    web = site({"/": in_turn(page(title="old"), page(title="new"))})
    job = pipeline.start(web / "")
    for run in 1, 2:
        pipeline.result(job, run)
        pipeline.start(Seed(web / "", refetch=True), job=job)
    assert [found["changed"] for found in pipeline.result(job, 3).pages] == [None, True, False]

    web.log.clear()
    watch(*[Seed(web / "", refetch=True)] * 3, job=job, revisit=0.5, revisit_max=0.5)
    pipeline.wait_until(lambda: len(web.log) >= 6)
    assert all(later.at - earlier.at >= 0.5 for earlier, later in itertools.pairwise(web.log[2:]))


def test_a_seed_that_a_link_reached_first_is_watched_too(pipeline, site, watch):
    web = site({"/": page("/news/"), "/news": redirect("/news/"), "/news/": page()})
    result = watch(web / "", revisit=0.2, revisit_max=0.2, revisit_only="sources")
    pipeline.wait_until(lambda: pages_of(result, web / "news/"))
    pipeline.start(web / "news", job=result.pages[0]["job"])
    pipeline.wait_until(lambda: len(pages_of(result, web / "news/")) >= 4)
    assert not result.unfetched


def test_a_spent_budget_ends_the_revisits_and_takes_back_no_page(pipeline, site, watch):
    web = site(lambda request: page("/1", "/2"))
    result = watch(web / "", revisit=0.2, max_pages=7)
    pipeline.wait_until(lambda: result.finished and result.finished[-1]["pages"] == 7)
    time.sleep(1.5)
    pipeline.tail.poll()
    assert (len(result.pages), len(web.log), result.unfetched) == (7, 8, [])


def test_a_forgotten_url_counts_as_unseen(pipeline, site):
    web = site({"/": page("/linked")})
    job = pipeline.start(web / "", web / "", forget_after=1.5)
    assert pipeline.result(job).reasons == [(web / "", "duplicate")]
    time.sleep(1.7)
    pipeline.start(web / "", job=job)
    assert pipeline.result(job, 2).urls == [web / ""] * 2 + [web / "linked"] * 2
