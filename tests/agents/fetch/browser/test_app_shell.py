"""Which pages look as if their scripts have yet to fill them."""

import random

import pytest

from crawlstream.agents.fetch.browser.app_shell import PageKind, adds_content, classify_page

SHELL = PageKind.SHELL
BORDERLINE = PageKind.BORDERLINE
FULL = PageKind.FULL
APP = '<script defer src="/static/js/main.3f2a.js"></script>'
NAV = "<nav><a href=/>Home</a> <a href='/about'>About</a></nav>"
SENTENCE = "<p>The kettle holds a litre and boils it in 3 min.</p>"
TRACKER = (
    '<script async src="https://www.googletagmanager.com/gtag/js?id=G-1"></script>'
    "<script>window.dataLayer = []; document.head.appendChild(document.createElement('script'))</script>"
)
PAGES = {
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


@pytest.mark.parametrize("name", PAGES)
def test_kinds_of_page(name):
    html, kind = PAGES[name]
    body = f"<!doctype html><title>A title</title>{html}\n".encode()
    assert classify_page(body) is kind
    assert (classify_page(body, thorough=False) is SHELL) == (kind is SHELL)


def test_no_markup_makes_the_scan_fail_or_run_away():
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
            assert classify_page(b"<script src=a></script>" + start + piece * 300_000) in PageKind
    chance = random.Random(1)
    for _ in range(500):
        html = b"".join(chance.choices(pieces, k=30))
        assert classify_page(html) in PageKind and not adds_content(html, html)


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
