"""A page's own requests: all go through the fetcher, and the browser has no other way out."""

import contextlib
import select
import socket
import threading

import pytest

from crawlstream.agents.fetch.browser import subrequests
from tests.agents.fetch.browser.harness import is_rendered, said, script, scripted
from tests.support.processes import until
from tests.support.sites import Reply, most_open, redirect, text

TRY = "const attempt = (...what) => fetch(...what).then(r => r.text(), () => 'failed').then(say);"

ESCAPES = """
    const ways = [
        () => new WebSocket(`ws://${AT}/socket`),
        () => new WebSocket(`wss://${AT}/socket`),
        () => new WebSocket(`ws://localhost:${PORT}/socket`),
        () => new WebTransport(`https://${AT}/transport`),
        () => new EventSource(`http://${AT}/events`),
        () => navigator.sendBeacon(`http://${AT}/beacon`, 'x'),
        () => fetch(`http://${AT}/kept`, {keepalive: true}),
        () => fetch('/bounce'),
        () => import(`http://${AT}/module.js`),
        () => open(`http://${AT}/popup`),
        () => new Worker('/worker.js'),
        () => new SharedWorker('/worker.js'),
        () => navigator.serviceWorker.register('/worker.js'),
        () => new FontFace('a', `url(http://${AT}/font)`).load(),
        () => document.querySelectorAll('a').forEach(link => link.click()),
        () => addEventListener('pagehide', () => navigator.sendBeacon(`http://${AT}/bye`)),
        async () => {
            const relay = {urls: [`turn:${AT}`, `turn:${AT}?transport=tcp`], username: 'a', credential: 'b'};
            const peer = window.peer = new RTCPeerConnection({iceServers: [{urls: `stun:${AT}`}, relay]});
            peer.createDataChannel('a');
            await peer.setLocalDescription();
        },
    ];
    ways.forEach(async way => way());
    fetch('file://FILE').then(r => r.text()).then(say);
    setTimeout(say, 1000, 'tried');
"""
ESCAPING_MARKUP = """
    <link rel=preconnect href=http://AT><link rel=prefetch href=http://AT/a><link rel=prerender href=http://AT/b>
    <link rel=stylesheet href=http://AT/c><link rel=icon href=http://AT/d><link rel=manifest href=http://AT/e>
    <script type=speculationrules>{"prefetch": [{"urls": ["http://AT/f"]}], "prerender": [{"urls": ["http://AT/g"]}]}
    </script><script src=/bounce></script><iframe src=http://AT/h></iframe><iframe src=file://FILE></iframe>
    <iframe sandbox=allow-scripts srcdoc="<script>fetch('http://AT/i'); new WebSocket('ws://AT/j')</script>"></iframe>
    <img src=http://AT/k><video autoplay src=http://AT/l></video><object data=http://AT/m></object>
    <a href=http://AT/n target=_blank ping=http://AT/o></a><a href=/bounce download></a>
"""


@contextlib.contextmanager
def listeners():
    """TCP and UDP on one port, at an address that the guard refuses."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                udp.bind(tcp.getsockname())
            except OSError:
                continue
            yield tcp, udp
            return


def test_the_browser_has_no_way_to_the_network_or_to_files(harness, site, tmp_path):
    (private := tmp_path / "private.txt").write_text("the file's words")
    with listeners() as (tcp, udp):
        port = tcp.getsockname()[1]
        at = f"127.0.0.1:{port}"
        source = f"const AT = '{at}', PORT = {port};" + ESCAPES.replace("FILE", str(private))
        routes = {
            "/": scripted(source, ESCAPING_MARKUP.replace("AT", at).replace("FILE", str(private))),
            "/bounce": redirect("/again"),
            "/again": redirect(f"http://{at}/redirected", 307),
            "/worker.js": script(f"fetch('http://{at}/worker'); new WebSocket('ws://{at}/worker')"),
        }
        routes["/"].headers |= {"Http2Connection": f"<http://{at}>; rel=preconnect"}
        web = site(routes)
        response = harness.render(web / "")
        assert said(response) == ["tried"] and "/again" in web.targets and "/worker.js" in web.targets
        assert "(private_address: " in response.note and len(response.note) < 300
        assert select.select([tcp, udp], [], [], 0.2)[0] == []


def test_what_shows_no_text_is_not_loaded(harness, site):
    markup = """<img src=/i onerror="this.src = '/other'"><iframe src=/frame></iframe><video autoplay src=/v></video>
        <link rel=stylesheet href=/style><link rel=prefetch href=/next><link rel=manifest href=/m>"""
    style = text("@font-face {font-family: a; src: url(/font)} p {font-family: a; background: url(/b)}", "text/css")
    source = "say(1); navigator.sendBeacon('/beacon'); new EventSource('/events')"
    web = site({"/": scripted(source, markup), "/style": style})
    response = harness.render(web / "")
    assert (web.targets, response.note) == (["/", "/style"], None) and b'<img src="/i"' in response.body


def test_methods_redirects_and_cors(harness, site):
    allowing = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "content-type, x-key"}
    api = site(
        {
            "/graphql": lambda request: Reply(request.body, headers=allowing),
            "/moved": lambda request: Reply(
                status=204 if request.method == "OPTIONS" else 307, headers=allowing | {"Location": "/graphql"}
            ),
            "/closed": text("private"),
        }
    )
    source = f"""{TRY} (async () => {{
        const query = {{method: 'POST', body: '{{"q": "é"}}', headers: {{'Content-Type': 'text/json', 'X-Key': 'k'}}}};
        await attempt('{api / "moved"}', query);
        await attempt('{api / "closed"}');
        await attempt('{api / "closed"}', query);
        await attempt('/item?key=secret', {{method: 'DELETE'}});
        await attempt('/item', {{method: 'POST', body: 'x'.repeat(2 << 20)}});
        await attempt('/odd');
    }})()"""
    web = site({"/": scripted(source), "/odd": Reply("odd", 599, {"X-Name": "caf\xe9"})})
    response = harness.render(web / "")
    assert said(response) == ['{"q": "é"}', "failed", "failed", "failed", "failed", "odd"]
    assert [f"{each.method} {each.target}" for each in api.log] == [
        *("OPTIONS /moved", "POST /moved", "OPTIONS /graphql", "POST /graphql", "GET /closed", "OPTIONS /closed")
    ]
    assert (api.log[3].headers["x-key"], api.log[3].headers["origin"]) == ("k", web.origin)
    assert web.targets == ["/", "/odd"]
    assert response.note == f"3 of the page's requests failed, first {web / 'item'} (the method DELETE is not sent)"


def test_cookies_reach_scripts_and_requests_but_not_the_next_page(harness, site):
    first = scripted("document.cookie = 'own=3'; localStorage.a = 1; say(document.cookie); fetch('/api')")
    first.headers |= {"Set-Cookie": "session=2; HttpOnly"}
    second = scripted("say(`${document.cookie}|${localStorage.length}|${navigator.userAgent}`)")
    web = site({"/": first, "/second": second})
    assert said(harness.render(web / "", cookies="given=1; session=2; __Host-refused=0")) == ["given=1; own=3"]
    assert sorted(web.log[1].headers["cookie"].split("; ")) == ["given=1", "own=3", "session=2"]
    assert said(harness.render(web / "second")) == ["|0|tester/1"]


def test_a_bundle_is_fetched_once_for_a_job_unless_it_forbids_that(harness, site):
    shell = scripted("", "<script defer src=/app.js></script><script defer src=/fresh.js></script>")
    fresh = script("say('fresh')", Cache_Control="private, no-store")
    web = site({"/": shell, "/app.js": script("say('app')"), "/fresh.js": fresh})
    pages = [harness.begin(web / "", job=job) for job in (b"one", b"one", b"one", b"two")]
    assert [said(each.result()) for each in pages] == [["app", "fresh"]] * 4
    assert (web.targets.count("/app.js"), web.targets.count("/fresh.js")) == (2, 4)


def test_requests_are_bounded_in_number_at_once_and_in_bytes(harness, site, monkeypatch):
    monkeypatch.setattr(subrequests, "MAX_REQUESTS", 20)
    monkeypatch.setattr(subrequests, "MAX_BYTES", 1 << 20)
    many = scripted(TRY + "for (let n = 0; n < 30; n++) attempt('/' + n)")
    large = scripted(TRY + "(async () => { for (let n = 0; n < 4; n++) await attempt('/big') })()")
    web = site(lambda request: many if request.target == "/" else Reply("ok", after=0.1))
    heavy = site({"/": large, "/big": text("x" * 600_000)})
    counted, weighed = harness.begin(web / ""), harness.begin(heavy / "")
    assert (
        sorted(said(counted.result())) == ["failed"] * 10 + ["ok"] * 20 and most_open(web) <= subrequests.MAX_CONCURRENT
    )
    assert "over 20 requests" in counted.result().note
    assert said(weighed.result())[1:] == ["failed"] * 3 and heavy.targets.count("/big") == 2


@pytest.mark.parametrize("error", [LookupError, TimeoutError])
def test_what_load_raises_is_raised(harness, site, error):
    async def load(request):
        raise error("the job is paused")

    with pytest.raises(error, match="paused"):
        harness.render(site({"/": scripted("fetch('/a'); fetch('/b')")}) / "", load=load)


def test_a_cancelled_page_closes_its_tab(harness, site):
    held = Reply(after=threading.Event())
    web = site({"/": scripted("fetch('/held')"), "/held": held, "/next": scripted("")})
    rendering = harness.begin(web / "")
    until(lambda: "/held" in web.targets, "the request")
    [browser] = harness.renderer._pool._browsers
    rendering.cancel()
    until(lambda: len(browser._connection.contexts) == 1, "only the browser's own context")
    assert is_rendered(harness.render(web / "next"))
    held.after.set()
