"""Scrolling, clicking, and what scripts do to cookies and to the address."""

from crawlstream.agents.fetch.browser import subrequests
from tests.agents.fetch.browser.harness import said, scripted
from tests.agents.fetch.browser.lists import CLICKED, ROWS, SCROLLED
from tests.support.sites import text


def test_every_row_arrives_once_and_in_order(harness, site):
    web = site({f"/{name}": reply for name, reply in (SCROLLED | CLICKED).items()} | {"/data": text("")})
    pages = {name: harness.begin(web / name, scroll=True) for name in SCROLLED}
    pages |= {name: harness.begin(web / name, click="#more", mode="auto") for name in CLICKED}
    for name, rendering in pages.items():
        response = rendering.result()
        shown = response.body.decode().partition("<script>")[0]
        assert (said(response), response.note) == (ROWS, None), name
        assert max(map(shown.count, ("Stock", "The end", "Showing", "More"))) == 1, name


def test_a_limit_is_noted_and_what_was_gained_is_kept(harness, site, monkeypatch):
    monkeypatch.setattr(subrequests, "MAX_REQUESTS", 3)
    loading = scripted("more.onclick = () => fetch('/data').then(() => say('row'))", "<button id=more>More</button>")
    growing = scripted("(onscroll = () => say('row '.repeat(3000)))()")
    web = site({"/loading": loading, "/growing": growing, "/data": text("")})
    by_requests = harness.begin(web / "loading", click="#more")
    by_size = harness.begin(web / "growing", scroll=True, max_body=20_000)
    assert said(by_requests.result()) == ["row"] * 3
    assert by_requests.result().note.startswith(
        "clicking stopped at the limit of 3 requests, so the page may have more"
    )
    assert by_size.result().note == "scrolling stopped at --max-body, so the page may have more"


def test_a_click_gets_no_further_than_a_script(harness, site):
    markup = """<a class=go href=/next>Next</a><a class=go href=/popup target=_blank ping=/ping>Open</a>
    <a class=go href=/file download>Save</a><form method=post action=/buy><button class=go>Buy</button></form>
    <button class=go onclick="say('clicked'); this.remove(); fetch('/item', {method: 'DELETE'})">Delete</button>"""
    web = site({"/": scripted("", markup)})
    response = harness.render(web / "", click=".go")
    assert (said(response), response.location, web.targets) == (["clicked"], None, ["/"])
    assert "the method DELETE is not sent" in response.note


def test_a_route_is_shown_and_a_scripts_cookie_and_reload_are_reported(harness, site):
    reply = scripted("say(location.hash); document.cookie = 'zone=é; path=/; max-age=60'; location.reload()")
    reply.headers |= {"Set-Cookie": "served=1"}
    response = harness.render(site({"/": reply}) / "#!/knots", cookies="given=1")
    assert (said(response), response.location, response.wants_reload) == (["#!/knots"], None, True)
    assert [line.partition("; Max-Age=")[0] for line in response.set_cookies] == ["served=1", "zone=Ã©; Path=/"]
    assert b"<base" not in response.body
