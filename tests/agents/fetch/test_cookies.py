"""The cookie jar's rules and limits."""

from datetime import UTC, datetime

import pytest

from crawlstream.agents.fetch.cookies import MAX_AGE, MAX_COOKIES, MAX_HEADER, MAX_JAR, CookieJar
from tests.agents.fetch.site import response

NOW = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
PAGE = "https://www.site.test/dir/page?a/b"


def jar_with(*lines, url=PAGE):
    jar = CookieJar("site.test")
    jar.update(url, list(lines), NOW)
    return jar


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        (["a=1", "b=2"], "a=1; b=2"),
        (["a=1", "b=2", "a=3"], "b=2; a=3"),
        (["a=1", "b=2", "a=1"], "a=1; b=2"),
        (["a=1", "A=2"], "a=1; A=2"),
        (["a=1; Path=/", "a=2"], "a=2; a=1"),
        ([" a \t= x y ; HttpOnly; SameSite=Strict; odd"], "a=x y"),
        (['a="x;y"'], 'a="x'),
        (["a[0]={b=c,d}\xe9"], "a[0]={b=c,d}\xe9"),
        (["a="], "a="),
        (["bare"], "bare"),
        (["", "=", ";a=1", "=a=1"], None),
        (["a=1\x7f", "b=\r\n"], None),
        (["a=" + "x" * 4096], None),
        (["a=1", "a=; Max-Age=0"], None),
        (["a=1", "a=; Max-Age=-1"], None),
        (["a=1", "a=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], None),
        (["a=1; Max-Age=soon", "b=2; Expires=never", "c=3; Expires=31 Feb 2001 00:00:00"], "a=1; b=2; c=3"),
        (["a=1; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], "a=1"),
        (["a=1; Domain=other.test", "b=2; Domain=test", "c=3; Domain=x.www.site.test", "d=4; Domain=ite.test"], None),
        (["__Secure-a=1", "__Host-b=2; Secure", "__host-c=3; Secure; Path=/; Domain=site.test"], None),
        (["__Secure-a=1; Secure", "__Host-b=2; Secure; Path=/"], "__Secure-a=1; __Host-b=2"),
        (["a=1" + "; x" * 30 + "; Max-Age=0"], None),
        (["a=1" + "; x" * 32 + "; Max-Age=0"], "a=1"),
    ],
)
def test_what_is_sent_back(lines, header):
    assert jar_with(*lines).header(PAGE, NOW) == header


@pytest.mark.parametrize(
    ("attributes", "url", "sent"),
    [
        ("", "http://www.site.test:8080/dir", True),
        ("", "https://www.site.test./dir/other", True),
        ("", "https://www.site.test/dirty", False),
        ("", "https://www.site.test/", False),
        ("", "https://site.test/dir/", False),
        ("", "https://a.www.site.test/dir/", False),
        ("Path=/", "https://www.site.test/?x", True),
        ("Path=/x/", "https://www.site.test/x", False),
        ("Path=/X", "https://www.site.test/x", False),
        ("Path=relative", "https://www.site.test/dir/", True),
        ("Domain=", "https://a.www.site.test/dir/", False),
        ("Domain=.SITE.test", "https://site.test/dir/", True),
        ("Domain=site.test", "https://a.b.site.test/dir/", True),
        ("Domain=site.test", "https://website.test/dir/", False),
        ("secure", "http://www.site.test/dir/", False),
        ("secure", "https://www.site.test/dir/", True),
    ],
)
def test_where_it_is_sent(attributes, url, sent):
    assert jar_with(f"a=1; {attributes}").header(url, NOW) == ("a=1" if sent else None)


@pytest.mark.parametrize(
    ("attribute", "seconds"),
    [
        ("Max-Age=60", 60),
        ("max-age=" + "0" * 99 + "60", 60),
        ("Max-Age=" + "9" * 99, MAX_AGE),
        ("Expires=Tue, 01 Jan 2030 00:01:00 GMT", 60),
        ("Expires=Tuesday, 01-Jan-30 00:01:00 GMT", 60),
        ("Expires=Tue Jan  1 00:01:00 2030", 60),
        ("expires=Tue Jan 01 2030 0:1:0 GMT+0000 (Coordinated Universal Time)", 60),
        ("Expires=Fri, 31 Dec 9999 23:59:59 GMT", MAX_AGE),
    ],
)
def test_when_it_expires(attribute, seconds):
    jar = jar_with(f"a=1; {attribute}")
    assert (jar.header(PAGE, NOW + seconds - 1), jar.header(PAGE, NOW + seconds)) == ("a=1", None)


def test_plain_http_neither_sets_nor_replaces_a_secure_cookie():
    jar = jar_with("a=1; Secure")
    assert not jar.update(PAGE.replace("https", "http"), ["a=2", "b=3; Secure"], NOW)
    assert jar.header(PAGE, NOW) == "a=1"


def test_a_jar_takes_nothing_from_another_domain():
    assert jar_with("a=1", "b=2; Domain=site.test", url="https://other.test/").dumps() == b"[]"


def test_an_address_is_its_own_domain():
    jar = CookieJar("127.0.0.1")
    jar.update("http://127.0.0.1:8080/", ["a=1", "b=2; Domain=127.0.0.1", "c=3; Domain=0.0.1"], NOW)
    assert jar.header("http://127.0.0.1/", NOW) == "a=1; b=2"


def test_update_says_whether_there_is_anything_to_store():
    jar = CookieJar("site.test")
    steps = [[], ["a=1"], ["a=1"], ["a=2"], ["b=; Max-Age=0"], ["a=; Max-Age=0"]]
    assert [jar.update(PAGE, lines, NOW) for lines in steps] == [False, True, False, True, False, True]


def test_the_oldest_cookies_make_room():
    jar = jar_with("first=1")
    jar.update(PAGE, [f"c{number}=1" for number in range(MAX_COOKIES)], NOW)
    assert jar.header(PAGE, NOW) == "; ".join(f"c{number}=1" for number in range(MAX_COOKIES))


def test_large_cookies_fit_the_jar_and_the_newest_fit_the_header():
    jar = jar_with(*(f"c{number}={'x' * 3000}" for number in range(50)))
    header = jar.header(PAGE, NOW)
    assert len(jar.dumps()) <= MAX_JAR
    assert len(header) <= MAX_HEADER
    assert [pair.partition("=")[0] for pair in header.split("; ")] == ["c48", "c49"]


def test_a_cookie_that_was_just_set_again_is_not_the_one_left_out():
    jar = jar_with("wanted=1", *(f"c{number}={'x' * 3995}" for number in range(2)))
    jar.update(PAGE, ["wanted=2"], NOW)
    assert "wanted=2" in jar.header(PAGE, NOW)


async def test_a_redirect_that_sets_a_cookie_and_returns_gets_its_page(net):
    async def reply(writer):
        if b"\r\nCookie: seen=\xc3\xa9\r\n" in site.requests[-1]:
            writer.write(response())
        else:
            writer.write(response(b"", b"Set-Cookie: seen=\xc3\xa9", b"Location: /", status=302))

    site, jar = await net.serve(reply), CookieJar("127.0.0.1")
    first = await net.fetch(site.url)
    jar.update(site.url, first.set_cookies, NOW)
    cookie = CookieJar("127.0.0.1", jar.dumps()).header(first.location, NOW)
    assert (await net.fetch(first.location, cookie=cookie)).body == b"page"
    assert (await net.fetch(site.url)).status == 302  # the fetcher itself remembers none
