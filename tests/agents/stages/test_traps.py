"""URL shapes that give no content, through the whole pipeline with four requests open at once."""

import pytest

from crawlstream.schemas.messages import Retry
from tests.agents.stages.test_changes import with_etag
from tests.support.simulation import JOB
from tests.support.sites import Reply, page, redirect

SITE = "http://a.test"
HOME = SITE + "/"
DEAD_END = '<meta name="robots" content="noindex,nofollow">'
NOINDEX = '<meta name="robots" content="noindex,follow">'


def reply(title, *links, head=""):
    return Reply(head + page(*links, title=title).body + f"<p>All about {title}.</p>")


def canonical(target):
    return f'<link rel="canonical" href="{target}">'


def wiki(sim, view, spelling="/w?title=T{}&do=edit", count=60, head=""):
    """Each article links to one view, for which `view(n)` gives the reply. Returns the views' URLs."""
    views = [SITE + spelling.format(n) for n in range(count)]
    sim.web.routes[HOME] = reply("Home", *(f"/wiki/T{n}" for n in range(count)), head=head)
    for n, url in enumerate(views):
        sim.web.routes[f"{SITE}/wiki/T{n}"] = reply(f"T{n}", url, head=head)
        sim.web.routes[url] = view(n)
    return views


def edit_form(n):
    return reply(f"Editing T{n}", "/", head=DEAD_END)


def folders(sim, count=15, served=lambda reply: reply):
    """Directory indexes whose columns sort."""
    sim.web.routes[HOME] = served(reply("Home", *(f"/pub/d{n}/" for n in range(count))))
    for n in range(count):
        files = [f"{SITE}/pub/d{n}/{name}.html" for name in "ab"]
        sim.web.routes |= {file: served(reply(file)) for file in files}
        for query in "", "?C=N;O=D", "?C=M;O=D":
            listed = reversed(files) if query else files
            sim.web.routes[f"{SITE}/pub/d{n}/{query}"] = served(reply(f"d{n}", "?C=N;O=D", "?C=M;O=D", *listed))


def cut(result):
    return {record["url"]: record["detail"] for record in result.unfetched if record["reason"] == "trap"}


@pytest.mark.parametrize(
    ("view", "spelling", "most", "detail"),
    [
        (edit_form, "/w?title=T{}&do=edit", 14, "/w?title=*&do=edit were noindex"),
        (edit_form, "/edit/T{}", 40, "/edit/* were noindex"),
        (lambda n: reply(f"Print {n}", head=canonical(f"/wiki/T{n}")), "/wiki/T{}?print", 40, "canonical elsewhere"),
        (lambda n: reply(f"T{n}", f"{SITE}/wiki/T{n}?from=top"), "/wiki/T{}?from=top", 14, "were duplicates"),
        (edit_form, "/w?title=Other{0}&diff=7{0}&old=1", 24, "/w?title=*&diff=#&old=# were noindex"),
    ],
)
def test_a_shape_without_content_is_cut_with_its_evidence(sim, view, spelling, most, detail):
    views = wiki(sim, view, spelling)
    details = cut(sim.crawl(HOME))
    fetched = set(views) & set(sim.web.pages)
    assert 5 <= len(fetched) <= most
    assert set(details) == set(views) - fetched
    assert all(detail in each and "--no-traps" in each for each in details.values())


def test_the_sort_links_of_a_directory_index_are_cut(sim):
    folders(sim)
    details = cut(sim.crawl(HOME))
    assert len(details) >= 14
    assert all("?C=" in url for url in details)


SPARED = {
    "the first is real": lambda n: edit_form(n) if n else reply("Notes"),
    "every fourth is real": lambda n: edit_form(n) if n % 4 < 3 else reply(f"Notes {n}"),
    "they lead to new pages": lambda n: reply(f"Archive {n}", f"/story/{n}", head=NOINDEX),
    "few lead to new pages": lambda n: reply(f"Archive {n}", f"/story/{n // 20}", head=NOINDEX),
    "canonical, with new pages": lambda n: reply(f"Red {n}", f"/story/{n}", head=canonical(f"/wiki/T{n}")),
    "canonical on another host": lambda n: reply(f"Notes {n}", head=canonical(f"http://b.test/{n}")),
    "they lead on through a view": lambda n: reply(f"Archive {n}", f"/w?title=T{n}&do=read", head=NOINDEX),
    "some redirect to new pages": lambda n: edit_form(n) if n % 3 else redirect(f"/story/{n}"),
    "downloads": lambda n: Reply(f"File {n}", headers={"Content-Type": "text/plain", "X-Robots-Tag": "noindex"}),
}


@pytest.mark.parametrize("name", SPARED)
def test_a_shape_that_gives_something_is_not_cut(sim, name):
    wiki(sim, SPARED[name], count=45)
    assert not cut(sim.crawl(HOME))


def test_later_pages_of_lists_are_not_cut(sim):
    wiki(sim, edit_form, "/wiki/T{}?page=2", 20)
    assert not cut(sim.crawl(HOME))


def test_a_site_that_is_noindex_throughout_is_not_cut(sim):
    wiki(sim, edit_form, count=20, head=NOINDEX)
    assert not cut(sim.crawl(HOME))


@pytest.mark.parametrize("is_seed", [True, False])
def test_what_a_sitemap_lists_is_not_cut(sim, is_seed):
    urls = [f"{SITE}/w?a=1&b=2&c={n}" for n in range(30)]
    entries = "".join(f"<url><loc>{url.replace('&', '&amp;')}</loc></url>" for url in urls)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    sim.web.routes |= {url: edit_form(url) for url in urls}
    sim.web.routes[HOME] = reply("Home")
    sim.web.routes[HOME + "map.xml"] = Reply(sitemap, headers={"Content-Type": "application/xml"})
    if not is_seed:
        sim.web.routes[HOME + "robots.txt"] = Reply(f"Sitemap: {HOME}map.xml")
    sim.crawl(HOME + "map.xml" if is_seed else HOME)
    assert set(urls) <= set(sim.web.pages)


def test_a_real_page_in_the_sample_brings_back_what_was_cut(sim):
    views = wiki(sim, lambda n: edit_form(n) if n < 20 else reply(f"Notes {n}"))
    result = sim.crawl(HOME)
    assert cut(result)
    assert sorted(url for url in sim.web.pages if url in views) == sorted(views)


def test_what_was_learnt_survives_a_restart(sim):
    views = wiki(sim, edit_form)
    sim.start(HOME, delay=1)
    sim.run_until(lambda: len(set(views) & set(sim.web.pages)) == 4)
    sim.run_for(0.5)
    sim.kill_and_restart()
    restarted = cut(sim.finish())
    assert restarted.keys() == cut(sim.crawl(HOME, job="other", delay=1)).keys() != set()


def test_no_traps_and_retry_undo_it(sim):
    wiki(sim, edit_form, count=20)
    assert not cut(sim.crawl(HOME, job="all", traps=False))
    url = min(cut(sim.crawl(HOME)))
    job = sim.catalog.current[JOB].id
    sim.send(Retry(job=job, url=url, seed=HOME, meta=None, depth=2, parent=HOME, reason="trap", status=0))
    sim.run_for(5)
    assert url in {record["url"] for record in sim.result().pages}


@pytest.mark.parametrize("served", [with_etag, lambda reply: reply], ids=["with 304", "whole"])
def test_a_tracked_site_that_stands_still_gives_no_change(sim, served):
    folders(sim, served=served)
    first = cut(sim.crawl_afresh(HOME, track=True))
    changes = len(sim.worker.records(sim.names.changes))
    for _ in range(3):
        assert cut(sim.crawl_afresh(HOME, track=True)).keys() == first.keys() != set()
    assert len(sim.worker.records(sim.names.changes)) == changes > 0


def test_a_tracked_shape_that_becomes_real_is_fetched_again(sim):
    wiki(sim, edit_form, count=20)
    assert cut(sim.crawl_afresh(HOME, track=True))
    views = wiki(sim, lambda n: reply(f"Notes {n}"), count=20)
    sim.crawl_afresh(HOME, track=True)
    assert set(views) <= {change["url"] for change in sim.worker.records(sim.names.changes)}
