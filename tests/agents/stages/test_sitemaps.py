from tests.support.sites import Reply, page, text

A = "http://a.test/"


def xml(kind, *entries):
    root = "urlset" if kind == "url" else "sitemapindex"
    body = "".join(f"<{kind}><loc>{A}{path}</loc><lastmod>{date}</lastmod></{kind}>" for path, date in entries)
    return text(f"<{root}>{body}</{root}>", "application/xml")


def test_robots_txt_leads_through_an_index_to_pages_and_the_freshest_goes_first(sim):
    sim.web.routes = {
        A + "robots.txt": text("Sitemap: /index.xml"),
        A: page(),
        A + "index.xml": xml("sitemap", ("one.xml", "")),
        A + "one.xml": xml("url", ("undated", ""), ("old", "2001-01-01"), ("new", "2027-01-14")),
    }
    assert sim.crawl(A, concurrency=1).urls == [A, A + "new", A + "old", A + "undated"]
    assert sim.web.pages[-3:] == [A + "new", A + "old", A + "undated"]


def test_a_seed_may_be_a_sitemap_and_old_entries_can_be_skipped(sim):
    sim.web.routes = {A + "map": xml("url", ("old", "2001-01-01"), ("new", "2027-01-14"))}
    assert sim.crawl(A + "map", newer_than="30d").urls == [A + "map", A + "new"]


def test_a_sitemap_that_fails_has_a_reason(sim):
    sim.web.routes = {A + "robots.txt": text("Sitemap: /gone.xml"), A: page(), A + "gone.xml": Reply("", 410)}
    assert sim.crawl(A).reasons == [(A + "gone.xml", "bad_sitemap")]


def test_a_json_feed_is_followed_and_its_dates_may_have_any_form(sim):
    items = '{"url": "/old", "date_published": "Aug 15, 2019"}, {"url": "/new", "date_published": "2027/1/14 8:00"}'
    sim.web.routes = {A + "feed": text(f'{{"items": [{items}]}}', "application/feed+json")}
    assert sim.crawl(A + "feed", newer_than="30d").urls == [A + "feed", A + "new"]
