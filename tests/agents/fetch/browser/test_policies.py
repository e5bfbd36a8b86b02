"""The decisions that need no browser."""

import random
from dataclasses import replace

import pytest

from crawlstream.agents.fetch.browser.answers import Answer, RefusedError, subrequest_of
from crawlstream.agents.fetch.browser.cache import CACHE_SECONDS, AssetCache, may_keep
from crawlstream.agents.fetch.browser.hosts import LOOK_EVERY, MISSES, HostMemory
from crawlstream.agents.fetch.browser.settling import Look, Settling
from crawlstream.agents.fetch.browser.shells import Shape, adds_content, shape_of
from crawlstream.schemas.http import Response

SHELL, BORDERLINE, FULL = Shape.SHELL, Shape.BORDERLINE, Shape.FULL
APP = '<script defer src="/static/js/main.3f2a.js"></script>'
NAV = "<nav><a href=/>Home</a> <a href='/about'>About</a></nav>"
SENTENCE = "<p>The kettle holds a litre and boils it in 3 min.</p>"
TRACKER = (
    '<script async src="https://www.googletagmanager.com/gtag/js?id=G-1"></script>'
    "<script>window.dataLayer = []; document.head.appendChild(document.createElement('script'))</script>"
)
SHAPES = {
    "react": (f'{APP}<noscript>You need to enable JavaScript.</noscript><div id="root"></div>', SHELL),
    "vue": ('<script type="module" crossorigin src="/a.js"></script><body><div id="app">\n</div>', SHELL),
    "angular": (f"<body>{NAV}<app-root></app-root>{APP}", SHELL),
    "angularjs": (f"{NAV}<div ng-app><h1>{{{{ item.name }}}}</h1></div>{APP}", SHELL),
    "next with no markup": (f'{NAV}<div id="__next"></div><script type="application/json">{{}}</script>{APP}', SHELL),
    "loading": (f"{NAV}<div class=spinner>Loading…</div>{APP}", SHELL),
    "notice": (f"{NAV}<noscript><b>This shop needs JavaScript</b></noscript>{APP}", SHELL),
    "heading alone": (f"<h1>Catalogue</h1><ul id=items></ul>{APP}", SHELL),
    "empty list": (f"<h1>Catalogue</h1>{NAV}<ul id=items></ul>{APP}", SHELL),
    "written inline": (f"<h1>Quotes</h1>{NAV}<script>for (q of all) document.write(q)</script>", SHELL),
    "long, links in script": (SENTENCE * 40 + "<script>list.innerHTML = '<a href=/a>a</a>'</script>", SHELL),
    "upper case": ("<BODY><DIV ID=ROOT></DIV><SCRIPT SRC=A.JS></SCRIPT>", SHELL),
    "onload": ("<body onload=\"location = '/home'\">", SHELL),
    "heavy head": (f"<style>{'a{b:c}' * 9999}</style><svg><text>{'x ' * 999}</text></svg><!-- {NAV} -->{APP}", SHELL),
    "links that lead nowhere": (f"<a href=#>Menu</a><a href='javascript:go()'>Go</a>{APP}", SHELL),
    "short with a script": (f"{NAV}{SENTENCE}{APP}", BORDERLINE),
    "furniture round a hole": (f'{NAV}<div id="root"></div><footer>{SENTENCE * 40}</footer>{APP}', BORDERLINE),
    "short, no script": ("<h1>It works</h1>", FULL),
    "empty root, no script": ('<div id="root"></div>', FULL),
    "short with a tracker": (f"{TRACKER}<h1>Thanks</h1>", FULL),
    "short with data": ('<h1>Kettle</h1><script type="application/ld+json">{"a": 1}</script>', FULL),
    "script in a comment": (f"<h1>Hello</h1><!-- {APP} -->", FULL),
    "server-rendered": (f'<div id="__next">{NAV}{SENTENCE * 40}</div><noscript>No JavaScript</noscript>{APP}', FULL),
    "about loading": (
        f"{NAV}<p>Loading a dishwasher well takes some thought and more practice.{SENTENCE * 40}{APP}",
        FULL,
    ),
    "long": (f'<div id="root"></div>{SENTENCE * 999}{APP}', FULL),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name):
    html, shape = SHAPES[name]
    body = f"<!doctype html><title>A title</title>{html}\n".encode()
    assert shape_of(body) is shape
    assert (shape_of(body, thorough=False) is SHELL) == (shape is SHELL)


def test_no_markup_makes_the_survey_fail_or_run_away():
    pieces = [
        b"<",
        b"<a ",
        b"<!--",
        b"<script",
        b"<svg>",
        b'"',
        b"'",
        b"<body ",
        b" ",
        b"-",
        b"<p>",
        b"</",
        b"\xff",
        b">",
    ]
    for piece in pieces:  # anything quadratic would take hours
        for start in (b"", b"<a ", b"<p>"):
            assert shape_of(b"<script src=a></script>" + start + piece * 300_000) in Shape
    chance = random.Random(1)
    for _ in range(500):
        html = b"".join(chance.choices(pieces, k=30))
        assert shape_of(html) in Shape and not adds_content(html, html)


@pytest.mark.parametrize(
    ("served", "rendered", "added"),
    [
        ("<p>Loading", "<p>Kettle", True),
        (NAV, NAV + "<a href=/new></a>", True),
        (NAV, NAV.replace("'", '"'), False),
        ("<p>" + " ".join(map(str, range(40))), "<p>12:00 " + " ".join(map(str, range(40))), False),
        (APP, f"<html><head>{APP}</head><body></body></html>", False),
    ],
)
def test_what_counts_as_added(served, rendered, added):
    assert adds_content(served.encode(), rendered.encode()) is added


def test_a_host_where_rendering_adds_nothing_is_left_alone_but_for_a_look_now_and_then():
    memory, host = HostMemory(), (b"job", "a.test")
    for _ in range(MISSES):
        assert memory.wants(host, SHELL) and not memory.wants(host, BORDERLINE)
        memory.learn(host, False)
    assert sum(memory.wants(host, SHELL) for _ in range(3 * LOOK_EVERY)) == 3
    memory.learn(host, True)
    assert [memory.wants(host, shape) for shape in (SHELL, BORDERLINE, FULL)] == [True, True, False]
    for _ in range(MISSES):
        memory.learn(host, False)
    assert [memory.wants(host, shape) for shape in (SHELL, BORDERLINE)] == [True, False]


def test_the_host_that_was_used_least_recently_is_forgotten():
    memory, (a, b, c) = HostMemory(2), ((b"job", name) for name in "abc")
    memory.learn(a, True)
    memory.learn(b, True)
    memory.wants(a, SHELL)
    memory.learn(c, True)
    assert [memory.wants(host, BORDERLINE) for host in (a, b, c)] == [True, False, True]


RESTING = Look(loaded=True, matched=True, elements=10, text=500, busy=False, awaited=0, answered=0)
COURSES = {
    "at rest": (lambda now: {}, 0.125),
    "loads late": (lambda now: {"loaded": now >= 20}, 20.125),
    "matches late": (lambda now: {"matched": now >= 20}, 20.125),
    "slow data": (lambda now: {"busy": now < 6, "awaited": int(now < 6)}, 6.125),
    "slower data, nothing to show yet": (lambda now: {"text": 0, "busy": now < 25, "awaited": int(now < 25)}, 25.125),
    "polls": (lambda now: {"busy": True}, 2.5),
    "a clock": (lambda now: {"text": 500 + int(now * 8) % 2}, 2.5),
    "grows for a while": (lambda now: {"busy": True, "elements": min(int(now), 4)}, 6.5),
    "grows for ever": (lambda now: {"busy": True, "elements": int(now)}, 10),
    "a long poll": (lambda now: {"busy": True, "awaited": 1}, 10),
}


@pytest.mark.parametrize("name", COURSES)
def test_when_a_page_is_done(name):
    (course, end), settling = COURSES[name], Settling()
    moments = (step / 8 for step in range(400))
    assert next(now for now in moments if settling.done(replace(RESTING, **course(now)), now)) == end
    assert settling.impatient == (end == 10)


def test_the_cache_is_bounded_in_size_and_age():
    cache, answer = AssetCache(25_000), Answer(200, b"", bytes(10_000))
    a, b, c = ((b"job", "", "", name) for name in "abc")
    for key in (a, a, b):
        cache.put(key, answer, 0)
    assert cache.get(a, 1) is answer
    cache.put(c, answer, 2)
    assert [cache.get(key, 3) for key in (a, b, c)] == [answer, None, answer]
    assert [cache.get(key, CACHE_SECONDS + 1) for key in (a, c)] == [None, answer]


@pytest.mark.parametrize(
    ("status", "headers", "kept"),
    [
        (200, {"vary": "Accept-Encoding"}, True),
        (200, {"cache-control": "max-age=5\nNo-Store"}, False),
        (200, {"cache-control": "no-cache"}, False),
        (200, {"vary": "Cookie"}, False),
        (302, {}, False),
        (503, {}, False),
    ],
)
def test_what_is_kept(status, headers, kept):
    assert may_keep(Response(status, headers)) is kept


def test_only_plain_headers_and_web_urls_are_passed_on():
    headers = {"X-Key": "k", "Host": "b", "Sec-CH-UA": "c", "Proxy-Authorization": "d", "X-Bad": "a\r\nb", "a b": "c"}
    request = {"url": "HTTP://A.test:80/a#b", "method": "GET", "headers": headers}
    passed = subrequest_of(request)
    assert (passed.url, passed.headers) == ("http://a.test/a", (("x-key", "k"),))
    for change in ({"url": "file:///a"}, {"url": "http://a.test/" + "a" * 99_999}, {"hasPostData": True}):
        with pytest.raises(RefusedError):
            subrequest_of(request | change)
