import pytest

from tests.support.sites import Reply, in_turn, page

A = "http://a.test"
LINKS = '<a href="/plain">plain</a><a rel="nofollow" href="/marked">marked</a>'
ARTICLE = "<title>Dues</title><p>The harbour dues rise in April, for all boats over six metres.</p>"
NOINDEX = '<meta name="robots" content="noindex">'


@pytest.mark.parametrize(
    ("home", "obeyed"),
    [
        (Reply(LINKS), ["/", "/plain"]),
        (Reply('<meta name="robots" content="none">' + LINKS), ["/"]),
        (Reply(LINKS, headers={"Content-Type": "text/html", "X-Robots-Tag": "nofollow"}), ["/"]),
    ],
)
def test_ignore_nofollow_follows_links_that_a_tag_a_header_or_rel_keeps_out(sim, home, obeyed):
    sim.web.routes = {f"{A}/": home, f"{A}/plain": page(), f"{A}/marked": page()}
    assert sim.crawl(f"{A}/").urls == [A + path for path in obeyed]
    assert sim.crawl(f"{A}/", job="own", ignore_nofollow=True).urls == [f"{A}/", f"{A}/marked", f"{A}/plain"]


def test_skip_noindex_writes_no_such_page_but_follows_its_links_and_spends_no_budget_on_it(sim):
    sim.web.routes = {f"{A}/": Reply(NOINDEX + LINKS), f"{A}/plain": page()}
    result = sim.crawl(f"{A}/", skip_noindex=True, max_pages=1)
    assert result.urls == [f"{A}/plain"]
    assert result.reasons == [(f"{A}/", "noindex")]


def test_a_skipped_page_still_loses_its_tracked_document(sim):
    sim.web.routes[f"{A}/"] = in_turn(Reply(ARTICLE), Reply(NOINDEX + ARTICLE))
    sim.crawl(f"{A}/", track=True, skip_noindex=True)
    assert sim.crawl_afresh(f"{A}/", track=True, skip_noindex=True).reasons == [(f"{A}/", "noindex")]
    assert sim.totals().change_reasons == {"noindex": 1}
