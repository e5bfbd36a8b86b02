"""Scopes as users mean them: www., moved seeds, feeds' entries, folders, the unnamed sitemap and cookie-setters."""

import pytest
from msgspec.structs import replace

from crawlstream.schemas.http import FetchError
from crawlstream.schemas.messages import Retry
from tests.support.simulation import JOB
from tests.support.sites import Reply, in_turn, page, redirect, text

A = "http://a.test"
WWW = "http://www.a.test"
B = "http://b.test"


def refresh(target, seconds=0, more=""):
    return Reply(f'<meta http-equiv="refresh" content="{seconds}; url={target}">{more}')


def feed(*urls):
    items = "".join(f"<item><link>{url}</link></item>" for url in urls)
    return text(f"<rss><channel>{items}</channel></rss>", "application/rss+xml")


def urlset(*urls, root="urlset", item="url"):
    return text(f"<{root}>{''.join(f'<{item}><loc>{url}</loc></{item}>' for url in urls)}</{root}>", "text/xml")


def article(*links):
    anchors = "".join(f'<a href="{link}">Read on</a>' for link in links)
    return Reply(f"<title>Dues</title><p>The harbour dues rise in April, for all boats over six metres.</p>{anchors}")


def read(result):
    return sorted(each["url"] for each in result.pages if each["status"] == 200)


@pytest.mark.parametrize("scope", ["host", "prefix"])
@pytest.mark.parametrize(("seed", "linked"), [(A, WWW), (WWW, A)])
def test_www_and_the_bare_name_are_one_host(sim, seed, linked, scope):
    sim.web.routes = {f"{seed}/": page(f"{linked}/x", "http://shop.a.test/"), f"{linked}/x": page("y"), "*": page()}
    assert sim.crawl(f"{seed}/", scope=scope).urls == sorted([f"{seed}/", f"{linked}/x", f"{linked}/y"])
    assert sim.explain(f"{linked}/unlinked").state == "unknown"
    assert sim.explain("http://shop.a.test/").state == "out_of_scope"


@pytest.mark.parametrize("delay", [0, 1])
def test_a_site_that_serves_both_is_crawled_once(sim, delay):
    paths = [f"/{number}" for number in range(20)]
    sim.web.routes = {"*": page(*paths, *(WWW + path for path in paths), f"{WWW}/")}
    result = sim.crawl(f"{A}/", delay=delay)
    assert sorted(url.partition(".test")[2] for url in sim.web.pages) == sorted(["/", *paths])
    assert {reason for _, reason in result.reasons} == {"duplicate"}


@pytest.mark.parametrize("bare", [Reply("", 404), redirect(f"{WWW}/x", 301)])
def test_a_twin_that_gives_no_page_costs_none(sim, bare):
    sim.web.routes = {f"{WWW}/": page(f"{A}/x", "/x"), f"{A}/x": bare, f"{WWW}/x": page()}
    assert read(sim.crawl(f"{WWW}/")) == [f"{WWW}/", f"{WWW}/x"]


def test_twins_that_are_both_seeds_stay_apart(sim):
    sim.web.routes = {"*": page("/x")}
    assert len(sim.crawl(f"{A}/", f"{WWW}/").pages) == 4


def test_a_tracked_document_keeps_its_spelling_until_that_redirects(sim):
    sim.web.routes = {f"{A}/": article(f"{WWW}/x"), "*": article()}
    sim.crawl(f"{A}/", track=True)
    sim.web.routes[f"{A}/"] = article("/x")
    assert read(sim.crawl_afresh(f"{A}/", track=True)) == [f"{A}/", f"{WWW}/x"]
    sim.web.routes[f"{WWW}/x"] = Reply("", 301, {"Location": f"{A}/x"}, after=5)
    assert read(sim.crawl_afresh(f"{A}/", track=True)) == [f"{A}/", f"{A}/x"]


@pytest.mark.parametrize(
    ("seed", "scope", "move", "reached"),
    [
        ("/", "host", redirect(f"{B}/", 301), "/ /shop /shop/x /shops /v2/x"),
        ("/", "domain", redirect(f"{B}/?from=a", 308), "/?from=a /shop /shop/x /shops /v2/x"),
        ("/", "host", refresh(f"{B}/index.html"), "/index.html /shop /shop/x /shops /v2/x"),
        ("/", "host", Reply(headers={"Refresh": f"0;url={B}/shop"}), "/shop /shop/x"),
        ("/", "host", redirect(f"{B}/shop", 301), "/shop /shop/x"),
        ("/", "domain", redirect(f"{B}/shop/", 301), "/shop/ /shop/x"),
        ("/", "host", redirect(f"{B}/v2/start.html", 301), "/v2/start.html /v2/x"),
        ("/", "host", redirect(f"{B}/v2/cedar", 301), "/v2/cedar"),
        ("/v2/intro", "prefix", redirect(f"{B}/v2/intro", 301), "/v2/intro /v2/x"),
        ("/", "host", redirect(f"{B}/", 302), "/"),
        ("/", "host", refresh(f"{B}/", seconds=10), ""),
        ("/", "host", Reply(f'<p><noscript><meta http-equiv="refresh" content="0;url={B}/"></noscript>'), ""),
    ],
)
def test_a_seed_that_has_moved_takes_its_scope_along(sim, seed, scope, move, reached):
    sim.web.routes = {A + seed: move, "*": page("/shop", "/shop/x", "/shops", "/v2/x", "http://c.test/")}
    assert sim.crawl(A + seed, scope=scope).urls == [A + seed, *(B + path for path in reached.split())]
    assert sim.explain("http://c.test/").state == "out_of_scope"


def test_a_moved_seed_keeps_its_scope_through_the_new_sites_own_redirects(sim):
    sim.web.routes = {f"{A}/": redirect(f"{B}/", 301), f"{B}/": redirect("/en/"), "*": page("/about")}
    assert read(sim.crawl(f"{A}/")) == [f"{B}/about", f"{B}/en/"]
    assert sim.explain(f"{B}/unlinked").state == "unknown"


def test_credentials_do_not_move(sim):
    sim.web.routes = {f"{A}/": redirect(f"{B}/", 301), "*": page("/x")}
    assert f"{B}/x" in sim.crawl(f"{A}/", cookies={"session": "k3v9"}).urls
    assert {sent.url[:13] for sent in sim.web.log + sim.web.sitemap_guesses if "cookie" in sent.headers} == {A}


def test_a_move_to_part_of_a_site_does_not_cost_that_sites_seed_the_rest(sim):
    sim.web.routes = {f"{A}/": redirect(f"{B}/shop", 301), "*": page("/shop", "/about")}
    sim.crawl(f"{A}/")
    assert f"{B}/about" in sim.crawl(f"{B}/shop").urls


def test_a_refresh_moves_a_prefix_and_the_sitemap_is_read_for_the_new_one(sim):
    sim.web.routes = {
        f"{A}/latest": refresh("/v3/", more='<a href="/v3/">here</a><a href="/blog">blog</a>'),
        f"{A}/robots.txt": text("Sitemap: /map"),
        f"{A}/map": urlset(f"{A}/v3/listed", f"{A}/v2/old"),
        "*": page("/v3/install", "/blog"),
    }
    result = sim.crawl(f"{A}/latest", scope="prefix")
    assert result.urls == [f"{A}/latest", f"{A}/v3/", f"{A}/v3/install", f"{A}/v3/listed"]


def test_seeds_that_refresh_to_each_other_end(sim):
    sim.web.routes = {f"{A}/": refresh(f"{B}/"), f"{B}/": refresh(f"{A}/")}
    assert [reason for _, reason in sim.crawl(f"{A}/").reasons] == ["too_many_redirects"]


@pytest.mark.parametrize(
    ("seed", "links", "reached"),
    [
        ("/docs", "/docs/a /docs?page=2 /docs-old /pricing", "/docs/a /docs?page=2 /docs/listed"),
        ("/v2/intro", "/v2/next /v2/intro/figure.png /pricing", "/v2/next /v2/intro/figure.png /v2/listed"),
    ],
)
def test_a_prefix_seed_that_links_below_itself_is_a_folder(sim, seed, links, reached):
    listed = urlset(f"{A}/docs/listed", f"{A}/v2/listed")
    sim.web.routes = {A + seed: page(*links.split()), f"{A}/sitemap.xml": listed, "*": page()}
    assert sim.crawl(A + seed, scope="prefix").urls == sorted(A + path for path in (seed, *reached.split()))
    assert sim.explain(f"{A}/pricing").reason == "scope"


def test_a_folder_stays_one_when_its_seed_is_unchanged_the_next_night(sim):
    docs = article("/docs/a", "/pricing")
    docs.headers |= {"ETag": "1"}
    sim.web.routes = {f"{A}/docs": in_turn(docs, Reply("", 304)), "*": article("/pricing")}
    sim.crawl(f"{A}/docs", scope="prefix", track=True)
    assert sim.crawl_afresh(f"{A}/docs", scope="prefix", track=True).urls == [f"{A}/docs", f"{A}/docs/a"]


def test_a_seed_feeds_entries_are_fetched_wherever_they_are_but_not_their_links(sim):
    sim.web.routes = {
        f"{A}/feed": feed(f"{B}/flood", f"{A}/click/1", f"{B}/skip"),
        f"{A}/click/1": redirect("http://c.test/fair"),
        "*": page("/more"),
    }
    assert read(sim.crawl(f"{A}/feed", exclude=["skip"])) == [f"{A}/feed", f"{B}/flood", "http://c.test/fair"]
    assert not sim.web.sitemap_guesses


def test_so_are_those_of_a_seed_index_but_not_those_of_a_linked_feed(sim):
    index = urlset(f"{B}/map", root="sitemapindex", item="sitemap")
    sim.web.routes = {f"{A}/index": index, f"{B}/map": urlset(f"{B}/x"), f"{A}/": page("/index"), "*": page()}
    assert sim.crawl(f"{A}/index").urls == [f"{A}/index", f"{B}/x"]
    assert sim.crawl(f"{A}/", job="site").urls == [f"{A}/", f"{A}/index"]


def test_an_entry_elsewhere_is_retried_and_rechecked(sim):
    sim.web.routes = {
        f"{A}/feed": in_turn(feed(f"{B}/x"), feed()),
        f"{B}/x": in_turn(Reply("", 403), article("/more")),
    }
    sim.crawl(f"{A}/feed", track=True)
    sim.send(Retry(sim.catalog.current[JOB].id, f"{B}/x", f"{A}/feed", None, 1, f"{A}/feed", status=403))
    assert read(sim.finish(run=2)) == [f"{A}/feed", f"{B}/x"]
    assert sim.crawl_afresh(f"{A}/feed", track=True).urls == [f"{A}/feed", f"{B}/x"]


@pytest.mark.parametrize("there", [urlset(f"{A}/unlinked"), redirect("/sitemap_index.xml", 301)])
def test_a_sitemap_that_robots_txt_does_not_name_is_found(sim, there):
    sim.web.routes = {f"{A}/sitemap.xml": there, f"{A}/sitemap_index.xml": urlset(f"{A}/unlinked"), "*": page()}
    assert sim.crawl(f"{A}/").urls == [f"{A}/", f"{A}/unlinked"]


@pytest.mark.parametrize(
    "absent", [Reply("", 404), Reply("", 503), page("/x"), redirect("/x"), text(""), FetchError("timeout", "", True)]
)
def test_it_is_asked_for_once_and_its_absence_leaves_no_record(sim, absent):
    sim.web.routes = {f"{A}/": page(), f"{A}/sitemap.xml": absent}
    result = sim.crawl(f"{A}/", revisit="10s")
    sim.run_for(60)
    assert (result.urls, result.unfetched) == ([f"{A}/"], [])
    assert [url for url in sim.web.pages if url != f"{A}/"] == [f"{A}/sitemap.xml"]


def test_many_prefixes_of_one_host_ask_once(sim):
    sim.web.routes = {"*": page()}
    assert not sim.crawl(*(f"{A}/{number}/" for number in range(5)), scope="prefix", delay=1).unfetched
    assert len(sim.web.sitemap_guesses) == 1


@pytest.mark.parametrize(
    ("options", "robots"),
    [
        ({"max_depth": 0}, ""),
        ({"follow_links": False}, ""),
        ({"sitemaps": False}, ""),
        ({}, "User-agent: *\nDisallow: /sitemap"),
        ({}, "Sitemap: /map"),
    ],
)
def test_when_it_is_not_asked_for(sim, options, robots):
    sim.web.routes = {f"{A}/": page(), f"{A}/robots.txt": text(robots), f"{A}/map": urlset()}
    assert not sim.crawl(f"{A}/", **options).unfetched
    assert not sim.web.sitemap_guesses


@pytest.mark.parametrize(("scope", "free"), [("host", ()), ("prefix", ()), ("host", ("/docs/",))])
def test_a_site_that_bounces_every_page_through_one_cookie_setter_is_crawled(sim, scope, free):
    paths = ["/docs/", *(f"/docs/{number}" for number in range(10))]

    def answer(request):
        path = request.url.removeprefix(A)
        cookies = dict(pair.split("=") for pair in request.headers.get("cookie", "=").split("; "))
        if path == "/renew":
            return redirect(cookies["back"], Set_Cookie=f"pass={cookies['back']}; Path=/")
        if path in free or cookies.get("pass") == path:
            return page(*paths)
        return redirect("/renew", Set_Cookie=f"back={path}; Path=/") if path in paths else None

    sim.web.routes = {"*": answer}
    result = sim.crawl(f"{A}/docs/", scope=scope)
    assert (read(result), result.unfetched) == (sorted(A + path for path in paths), [])


def test_a_page_that_many_redirect_to_with_a_cookie_is_fetched_once(sim):
    sim.web.routes = {f"{A}/": page("1", "2", "3", "login"), f"{A}/login": page()}
    sim.web.routes |= {f"{A}/{number}": redirect("/login", Set_Cookie=f"back={number}") for number in "123"}
    assert read(sim.crawl(f"{A}/")) == [f"{A}/", f"{A}/login"]


def test_a_job_of_an_earlier_release_keeps_its_scope(sim):
    sim.catalog.define(replace(sim.define("other", scope="prefix"), name=JOB, infers_scope=False))
    sim.web.routes = {
        f"{A}/docs": page("/docs/a", "/pricing", f"{WWW}/x"),
        f"{A}/moved": redirect(f"{B}/", 301),
        f"{A}/feed": feed(f"{B}/entry"),
        f"{B}/": page("/more"),
    }
    result = sim.crawl(f"{A}/docs", f"{A}/moved", f"{A}/feed")
    assert result.urls == [*(f"{A}/{path}" for path in ("docs", "docs/a", "feed", "moved", "pricing")), f"{B}/"]
    assert not sim.web.sitemap_guesses
