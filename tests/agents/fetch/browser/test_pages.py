"""What a rendered page holds, and when it is taken."""

import threading

from crawlstream.agents.fetch.browser import readiness
from tests.agents.fetch.browser.harness import is_rendered, said, script, scripted
from tests.support.documents import read_document
from tests.support.sites import Reply, page, text


def read(url, response):
    return read_document(url, response.headers, response.body, token="tester", want_text=True, want_link_text=True)


def test_the_body_becomes_the_dom_in_utf8_with_no_second_request(harness, site):
    markup = (
        "<meta charset=koi8-r><noscript><a href=/nojs>No</a></noscript><script>document.write('<p>Цена ✓')</script>"
    )
    web = site({"/": Reply(markup.replace("✓", r"\u2713\ud800").encode("koi8-r"), 203)})
    response = harness.render(web / "")
    assert said(response) == ["Цена ✓\ufffd"]
    assert b'<meta charset="utf-8">' in response.body and b"nojs" not in response.body
    assert (response.status, response.headers["content-type"], response.note) == (203, "text/html; charset=utf-8", None)
    assert is_rendered(response) and web.targets == ["/"]


def test_only_whole_successful_html_is_rendered_and_a_site_cannot_claim_it(harness, site):
    reservation = {"Content-Type": "text/html", "X-Crawlstream-Rendered": "chromium"}
    routes = {
        "/missing": scripted("say(1)", status=404, headers=reservation),
        "/part": scripted("say(1)", status=206),
        "/text": text(scripted("say(1)").body),
        "/empty": Reply(""),
        "/cut": Reply(raw=b"HTTP/1.1 200 X\r\nContent-Type: text/html\r\n\r\n" + b" " * (11 << 20)),
    }
    web = site(routes)
    for target in routes:
        response = harness.render(web.origin + target)
        assert not is_rendered(response) and not said(response), target


def test_a_large_dom_is_cut_between_characters(harness, site):
    response = harness.render(
        site({"/": Reply("<script>document.write('€'.repeat(9999))</script>")}) / "", max_body=2001
    )
    assert response.cut and 1998 < len(response.body) <= 2001 and response.body.decode().endswith("€")


def test_it_waits_for_modules_slow_data_frames_timers_and_workers(harness, site):
    app = """
        const sleep = ms => new Promise(go => setTimeout(go, ms));
        say((await import('/part.js')).default);
        say(await (await fetch('/slow')).text());
        await sleep(600);
        await new Promise(requestAnimationFrame);
        say(await new Promise(go => new Worker('/worker.js').onmessage = event => go(event.data)));
    """
    routes = {
        "/": scripted("setTimeout(() => say('late'), 60000)", "<script type=module src=/app.js></script>"),
        "/app.js": script(app),
        "/part.js": script("export default 'module'"),
        "/worker.js": script("fetch('/work').then(r => r.text()).then(postMessage)"),
        "/slow": Reply("slow", after=0.4),
        "/work": text("worker"),
    }
    response = harness.render(site(routes) / "")
    assert (said(response), response.note) == (["module", "slow", "worker"], None)


def test_pages_that_never_rest_end(harness, site, monkeypatch):
    monkeypatch.setattr(readiness, "STALL_SECONDS", 0.7)
    monkeypatch.setattr(readiness, "MAX_BUSY_SECONDS", 1.0)
    poll = "say('ready'); setInterval(() => fetch('/poll?' + Date.now()), 300)"
    held = Reply(after=threading.Event())
    web = site({"/": scripted(poll), "/held": scripted("say('words '.repeat(50)); fetch('/long')"), "/long": held})
    polling, holding = harness.begin(web / ""), harness.begin(web / "held")
    assert said(polling.result()) == ["ready"] and "60 s" not in (polling.result().note or "")
    assert is_rendered(holding.result()) and holding.result().note.endswith("the page was still busy")
    held.after.set()


def test_a_selector_is_waited_for_and_a_timeout_keeps_the_dom(harness, site):
    web = site({"/": scripted("say('early'); setTimeout(() => say('late'), 2100)"), "/never": scripted("say(1)")})
    waiting = harness.begin(web / "", wait='p:not([title="\'\\"`"]) + p')
    never, unknown = (harness.begin(web / "never", wait=each, timeout=3) for each in ("#price", "p:lexbor-contains(a)"))
    assert (said(waiting.result()), waiting.result().note) == (["early", "late"], None)
    assert said(never.result()) == ["1"]
    assert never.result().note == "rendering was ended after 3 s, with no match for #price"
    assert unknown.result().note == "not rendered: Chromium does not know the selector in render_wait"


def test_navigation_is_left_to_the_crawler(harness, site):
    routes = {
        "/script": scripted("say('after')", "<script>location.replace('/next?a#b')</script>"),
        "/meta": scripted("setTimeout(say, 300, 'after')", "<meta http-equiv=refresh content='0;url=/next'>"),
        "/others": scripted(
            "history.back(); close(); document.forms[0].submit(); location.reload(); location = 'about:blank';"
            "location = 'file:///'; location = 'mailto:a@shop.test'; setTimeout(say, 200, 'after')",
            "<form method=post action=/buy></form>",
        ),
    }
    web = site(routes)
    by_script, by_meta, others = (each.result() for each in [harness.begin(web.origin + target) for target in routes])
    assert (said(by_script), by_script.location) == (["after"], web / "next?a")
    assert (said(by_meta), by_meta.location, read(web / "meta", by_meta).follow) == (["after"], None, [web / "next"])
    assert (said(others), others.location) == (["after"], None)
    assert sorted(web.targets) == sorted(routes)


def test_dialogs_shadow_trees_and_a_moved_address(harness, site):
    source = """
        alert(1); print(); say(confirm('?') + ' ' + prompt('?')); onbeforeunload = () => 'stay';
        card.attachShadow({mode: 'open'}).innerHTML = '<p>shadow <slot></slot></p><a href=item>Item</a>';
        history.replaceState(null, '', '/en/shop/');
        Object.defineProperty(Element.prototype, 'outerHTML', {get: () => 'forged'}); JSON.stringify = null;
    """
    web = site({"/": scripted(source, "<x-card id=card>light</x-card>")})
    response = harness.render(web / "")
    assert said(response) == ["shadow light", "false null"]
    assert (read(web / "", response).follow, response.location) == ([web / "en/shop/item"], None)


def test_xhtml_is_rendered_unless_it_is_broken(harness, site):
    good = (
        '<html xmlns="http://www.w3.org/1999/xhtml"><body><p id="a"/><p>b</p>'
        "<script>document.querySelector('p').textContent = 1 + 1</script></body></html>"
    )
    kind = {"Content-Type": "application/xhtml+xml"}
    web = site({"/": Reply(good, headers=kind), "/broken": Reply(good[:-3], headers=kind)})
    assert said(harness.render(web / "")) == ["2", "b"]
    broken = harness.render(web / "broken")
    assert broken.body == good[:-3].encode() and broken.note.startswith("not rendered")


def test_auto_renders_borderline_pages_once_a_shell_of_the_host_was_filled(harness, site):
    routes = {
        "/plain": page("/a"),
        "/shell": scripted("say('Kettles and pots')"),
        "/half": scripted("say('Price: 5')", "<a href=/>Home</a>" + "Some words. " * 40),
    }
    web, other = site(routes), site(routes)
    urls = [web / "half", web / "shell", web / "half", web / "plain", other / "half"]
    assert [is_rendered(harness.render(url, mode="auto", job=b"auto")) for url in urls] == [0, 1, 1, 0, 0]
