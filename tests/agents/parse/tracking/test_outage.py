import pytest

from crawlstream.agents.parse.reading import read_request
from crawlstream.agents.parse.request import ReadOptions, ReadRequest

MENU = "<nav>" + "<a href=/a>Section</a>" * 30 + "</nav>"
PROSE = "<p>" + "A chain lasts longer when it is cleaned and oiled after every wet ride. " * 15 + "</p>"
FRAMES = "".join(f"#{number} /var/www/lib/db.php(12): connect()\n" for number in range(60))
PYTHON_TRACE = 'Traceback (most recent call last):\n  File "app.py", line 3, in <module>\nKeyError: 1'

OUTAGES = [
    "<title>Maintenance</title><h1>We'll be right back</h1><p>We are updating the shop.</p>",
    "<title>Site Maintenance</title><h1>We&rsquo;ll be back soon!</h1><p>Sorry for the inconvenience but we're"
    " performing some maintenance at the moment. If you need to you can always <a href=/c>contact us</a>.</p>",
    f"<title>Acme</title>{MENU}<main><h1>Down for maintenance</h1><p>Back at 10:00 UTC.</p></main>",
    "<title>Acme</title><h1>Acme</h1><p>Our site is temporarily unavailable. Please try again later.</p>",
    "<title>Acme</title><h1>Scheduled maintenance</h1><p>Acme is down for maintenance until 06:00.</p>",
    "<p>Briefly unavailable for scheduled maintenance. Check back in a minute.</p>",
    "<title>Database Error</title><h1>Error establishing a database connection</h1>",
    "<title>503 Service Temporarily Unavailable</title><h1>503 Service Temporarily Unavailable</h1><hr>server",
    "<title>Blog › Error</title><p>There has been a critical error on this website.</p>",
    "Could not connect to the database: Access denied for user 'shop'",
    f"<br><b>Fatal error</b>:  Uncaught PDOException: gone in /var/www/db.php:12\nStack trace:\n{FRAMES}",
    f"<title>Shop</title>{MENU}<b>Fatal error</b>: Call to undefined function f() in <b>/a.php</b> on line <b>3</b>",
    f"<pre>{PYTHON_TRACE}</pre>",
    f"<h1>Internal Server Error</h1><pre>{PYTHON_TRACE}</pre>",
    "<pre>java.lang.NullPointerException\n\tat com.shop.Cart.total(Cart.java:42)</pre>",
    f"<title>Runtime Error</title><h1>Server Error in '/' Application.</h1>{PROSE}",
    "<h1>Wartungsarbeiten</h1><p>Wir sind bald wieder für Sie da.</p>",
    "<h1>Site en maintenance</h1><p>Merci de revenir plus tard.</p>",
    "<h1>Estamos en mantenimiento</h1>",
    "<h1>На сайте ведутся технические работы</h1>",
    "<h1>系统维护中</h1><p>请稍后再试。</p>",
    "<p>ただいまメンテナンス中です。</p>",
    "",
]
PAGES = [
    f"<title>Maintenance</title><h1>Maintenance</h1>{PROSE}",
    "<title>Maintenance</title><h1>Maintenance</h1><p>We service boilers from $80.</p>",
    f"<h1>503 Service Unavailable</h1>{PROSE}",
    "<h1>503 Service Unavailable</h1><p>The status of a busy server.</p><pre>HTTP/1.1 503</pre>",
    f"<h1>Error establishing a database connection</h1><p>My blog says so.</p>{PROSE}",
    f"<title>Why this error?</title><h1>Why this error?</h1><pre>{PYTHON_TRACE}</pre>",
    f"<b>Warning</b>: Undefined index in /a.php on line 3<h1>Chains</h1>{PROSE}",
    "<p>We are currently performing maintenance on payments.</p><h1>Kettle</h1><p>$25</p>",
    "<h1>Kettle</h1><p>Temporarily unavailable</p>",
    "<h1>Kettle</h1><p>$25</p><p>Back soon</p>",
    "<h1>Pool</h1><p>The pool will be closed for maintenance on Monday.</p>",
    "<h1>Pool</h1><p>The pool is closed for maintenance.</p>",
    "<h1>Status</h1><p>All systems are operational.</p>",
]


def read(body, content_type="text/html", status=200, track=True):
    headers = {"content-type": f"{content_type}; charset=utf-8"}
    document = read_request(ReadRequest("http://a.test/", status, headers, body.encode(), ReadOptions(track=track)))
    assert not document.errors
    return document


@pytest.mark.parametrize("html", OUTAGES, ids=lambda html: html[:50])
def test_a_notice_or_a_trace_alone_is_an_outage(html):
    assert read(html).is_outage


@pytest.mark.parametrize("html", PAGES, ids=lambda html: html[:50])
def test_a_page_that_mentions_one_is_not(html):
    assert not read(html).is_outage


@pytest.mark.parametrize(
    ("text", "expected"), [("Service Unavailable\n", True), (PYTHON_TRACE, True), ("1.2.3\n", False), ("", False)]
)
def test_plain_text(text, expected):
    assert read(text, "text/plain").is_outage is expected


def test_only_a_tracked_success_is_judged():
    assert not read(OUTAGES[0], track=False).is_outage
    assert not read(OUTAGES[0], status=503).is_outage
