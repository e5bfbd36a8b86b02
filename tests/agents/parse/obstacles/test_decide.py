"""Pages of each kind of obstacle, and pages that only look like one. The pages are model-written and model-labelled."""

from pathlib import Path

import pytest

from crawlstream.agents.parse.dom import parse_html
from crawlstream.agents.parse.obstacles import find_obstacle

MENU = '<div class="navbar">' + '<a href="/x">Kettles</a>' * 30 + '<input name="q"></div>'
FOOTER = "<footer><p>" + "All rights are reserved by the company. " * 20 + "</p></footer>"
PROSE = "<p>" + "Servers answer in many ways, and a reader has to tell them apart. " * 30 + "</p>"
LOGIN_FORM = '<form><label>Name</label><input name="user"><input type="password"><button>Sign in</button></form>'
CAPTCHA = '<div class="g-recaptcha"></div>'
BUNDLE = '<script src="/main.4f2a.js"></script>'
CARDS = '<div><a href="/k"><img src="k.jpg">Kettle</a><p>$20</p></div>' * 12


def label(title, body, status=200, url="http://a.test/page"):
    tree = parse_html(f"<!doctype html><title>{title}</title><body>{body}")
    before = tree.html
    found = find_obstacle(tree, status, {}, url, title or None)
    assert tree.html == before
    return found


def in_site(content):
    return f"{MENU}<main>{content}</main>{FOOTER}{BUNDLE}"


@pytest.mark.parametrize("status", [200, 403, 429, 503])
@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Just a moment...", "<h1>a.test</h1><p>Verifying you are human. This may take a few seconds.</p>"),
        ("Just a moment...", f"<noscript>Enable JavaScript and cookies to continue</noscript>{BUNDLE}"),
        ("Un instant…", "<script>window._cf_chl_opt = {};</script>"),
        ("Attention Required! | Cloudflare", "<h1>Sorry, you have been blocked</h1>"),
        ("a.test", '<p>Please enable JS</p><script src="https://ct.captcha-delivery.com/c.js"></script>'),
        ("", '<iframe src="/_Incapsula_Resource?x=1">Request unsuccessful.</iframe>'),
        ("", '<script src="/_Incapsula_Resource?x=1"></script>'),
        ("Shop", '<div id="px-captcha"></div>'),
        ("Access Denied", "<h1>Access Denied</h1>You don't have permission.<p>Reference #18.2d3f.1700000000.1a</p>"),
        ("Request Rejected", "The requested URL was rejected. Please consult with your administrator."),
        ("", '<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2F">'),
        ("", '<script>document.cookie = "ok=1"; location.reload();</script>'),
        ("Shop", in_site(f"<h1>Are you a robot?</h1><form>{CAPTCHA}</form>")),
        ("Shop", f"<form>{CAPTCHA}<button>Go</button></form>"),
        ("Shop", "<p>Our systems have detected unusual traffic from your network.</p>"),
        ("Shop", "<h1>Hold on</h1><p>We need to check that you are not a robot before you go on.</p>"),
        ("Shop", "<h1>Bitte bestätigen Sie, dass Sie kein Roboter sind</h1>"),
        ("Ой!", "<h1>Подтвердите, что запросы отправляли вы, а не робот</h1>"),
        ("安全验证", "<p>请完成下方验证后继续操作</p>"),
    ],
)
def test_challenges(title, body, status):
    assert label(title, body, status) == "challenge"


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Sign in | Shop", in_site(f"<h1>Sign in to continue</h1>{LOGIN_FORM}")),
        ("Shop", LOGIN_FORM),
        ("My account", in_site(f"<h1>My account</h1><h2>Login</h2>{LOGIN_FORM}<p>Lost your password?</p>")),
        ("Shop", in_site(f"<h1>Welcome back</h1><p>Enter your details below.</p>{LOGIN_FORM}")),
        ("Sign in", in_site(f"<h1>Sign in</h1>{LOGIN_FORM}<p>Please verify you are human.</p>{CAPTCHA}")),
        ("Sign in - Accounts", '<form><input type="email"><button>Next</button></form>'),
        ("May's report", in_site('<h1>May\'s report</h1><p>You must be <a href="/in">logged in</a> to view this.</p>')),
        ("Access denied", in_site("<h1>Access denied</h1><p>You are not authorized to access this page.</p>")),
        ("Boutique", in_site("<h1>Connectez-vous pour continuer</h1>")),
        ("ログイン｜店", in_site(LOGIN_FORM)),
    ],
)
def test_login_walls(title, body):
    assert label(title, body) == label(title, body, 403) == "login"


@pytest.mark.parametrize(
    "heading",
    [
        *("404", "Error 404 (Not Found)", "404 - Page not found", "Oops! That page can’t be found."),
        *("Sorry, we couldn't find that page", "The page you are looking for doesn't exist", "Product not found"),
        *("Seite nicht gefunden", "Cette page n’existe pas", "Página no encontrada", "Página não encontrada"),
        *("Pagina non trovata", "Pagina niet gevonden", "Nie znaleziono strony", "Sayfa bulunamadı"),
        *("Страница не найдена", "抱歉，您访问的页面不存在", "お探しのページは見つかりませんでした"),
        *("페이지를 찾을 수 없습니다", "الصفحة غير موجودة", "पेज नहीं मिला"),
    ],
)
def test_soft_404s(heading):
    body = in_site(f"<h1>{heading}</h1>{CARDS}")
    assert label("Shop", body) == "soft_404"
    assert label("Shop", in_site(f"<h2>{heading}</h2>")) == "soft_404"
    assert label(f"{heading} | Shop", in_site("<p>Try the search.</p>")) == "soft_404"
    assert label("Shop", body, 404) is label("Shop", body, 410) is label("Shop", body, 500) is None


@pytest.mark.parametrize(
    "body",
    [
        f'<noscript>You need to enable JavaScript to run this app.</noscript><div id="root"></div>{BUNDLE}',
        f"<app-root></app-root>{BUNDLE}",
        f'<div id="app"><div class="spinner"></div><p>Loading…</p></div>{BUNDLE}',
        f'<h1>Timetable</h1><div id="app">Wird geladen …</div>{BUNDLE}',
        f'<div id="x"><p>{{{{ product.name }}}}</p></div>{BUNDLE}',
        f"<p>Для работы сайта включите JavaScript</p>{BUNDLE}",
        '<div id="__next"></div><script type="application/json">{}</script><script src="/_app.js"></script>',
        in_site(""),
        BUNDLE,
    ],
)
def test_empty_shells(body):
    assert label("Timetable", body) == "needs_js"
    assert label("Timetable", body, 500) is None


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Just a moment...", in_site(f"<h1>Just a moment...</h1><p>Verify you are human.</p>{PROSE}")),
        ("404 Not Found - HTTP", in_site(f"<h1>404 Not Found</h1>{PROSE}")),
        ("404 Not Found - HTTP", in_site("<h1>404 Not Found</h1><pre>HTTP/1.1 404</pre>")),
        ("Page not found: a design guide", in_site("<h1>Page not found: a design guide</h1><p>Be brief.</p>")),
        ("On bots", in_site('<h1>On bots</h1><p>Sites say "verify you are human" and <code>_cf_chl_opt</code>.</p>')),
        ("Just a moment", in_site("<h1>Just a moment</h1><p>A poem of one line.</p>")),
        ("How to sign in", in_site("<h1>How to sign in</h1><p>Use the button at the top.</p>")),
        ("Hours", f"<header>{LOGIN_FORM}</header><h1>Hours</h1><p>Nine to five.</p>"),
        ("Hours", f'<div class="box">{LOGIN_FORM}</div><h1>Hours</h1><p>Nine to five.</p>'),
        ("Hours", f'<div class="box"><h3>Login</h3>{LOGIN_FORM}</div><h1>Hours</h1><p>Nine to five.</p>'),
        ("Note", in_site("<h1>Note</h1><p>We moved.</p><p>You must be logged in to post a comment.</p>")),
        ("Join", in_site('<h1>Join</h1><form><input type="password"><input type="password"></form>')),
        ("Contact", in_site(f"<form><textarea></textarea><p>Please verify you are human.</p>{CAPTCHA}</form>")),
        ("Search", in_site("<h1>Search</h1><p>No kettles match.</p><p hidden>Page not found</p>")),
        ("Hours", '<p>Nine to five.</p><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>'),
        ("Hours", '<p>Nine to five.</p><script src="/_Incapsula_Resource?x=1"></script>'),
        ("Hours", f'<noscript>Enable JavaScript for comments.</noscript><div id="root"><p>Closed.</p></div>{BUNDLE}'),
        ("Hours", f'<div id="root"><h1>Closed today</h1></div>{BUNDLE}'),
        ("Shadow", f'<my-app><template shadowrootmode="open"><p>Nine to five.</p></template></my-app>{BUNDLE}'),
        ("Streamed", f'<main><template id="B:0"></template>Loading…</main><div hidden id="S:0">Open.</div>{BUNDLE}'),
        ("Forum", f'<div id="app"></div><noscript>{PROSE} Best with JavaScript enabled.</noscript>{BUNDLE}'),
        ("Photos", f'<img src="a.jpg">{BUNDLE}'),
        ("Video", f'<iframe src="/player"></iframe>{BUNDLE}'),
        ("Index", f'<a href="/a">a</a>{BUNDLE}'),
        ("Moved", f'<meta http-equiv="refresh" content="0;/new">{BUNDLE}'),
        ("Moved", '<script>location.replace("/new")</script>'),
        ("Blank", '<script src="/analytics.js"></script>'),
        ("Blank", ""),
    ],
)
def test_pages_that_only_look_like_one(title, body):
    assert label(title, body) is None


def test_a_refusal_needs_only_to_mention_bots():
    body = "<h1>Slow down</h1><p>This site is closed to automated clients.</p>"
    assert label("Shop", body, 403) == "challenge"
    assert label("Shop", body, 200) is None


def test_a_frameset_is_no_shell():
    tree = parse_html(f'<head>{BUNDLE}</head><frameset><frame src="a"></frameset>')
    assert find_obstacle(tree, 200, {}, "http://a.test/", None) is None


@pytest.mark.parametrize(
    ("status", "title"), [(403, "403 Forbidden"), (429, "Too Many Requests"), (503, "Down for maintenance")]
)
def test_a_plain_error_is_no_challenge(status, title):
    assert label(title, f"<h1>{title}</h1><hr>nginx", status) is None


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (403, {"cf-mitigated": "challenge"}, "challenge"),
        (202, {"x-amzn-waf-action": "challenge"}, "challenge"),
        (200, {"x-datadome": "protected", "cf-ray": "1"}, None),
        (401, {}, "login"),
        (302, {"location": "/login"}, None),
    ],
)
def test_a_body_that_is_not_html(status, headers, expected):
    assert find_obstacle(None, status, headers, "http://a.test/", None) == expected


@pytest.mark.parametrize("piece", ["<div>", "oops ", "<p> ", "<template>", "<h1><b>"])
def test_a_page_that_repeats_one_thing_has_none(piece):
    assert label("x" * 5000, piece * 2000) is None


@pytest.mark.parametrize("folder", ["/usr/share/doc/postgresql-doc-15/html", "/usr/share/doc/python3.11/html"])
def test_the_short_pages_of_a_manual_have_none(folder):
    paths = sorted(Path(folder).rglob("*.html"), key=lambda path: path.stat().st_size)[:100]
    if not paths:
        pytest.skip("the manual is not installed")
    for path in paths:
        tree = parse_html(path.read_text())
        assert find_obstacle(tree, 200, {}, f"http://a.test/{path.name}", tree.find("title").text) is None, path
