"""Status lines, headers, framing and Location, as sites send them."""

import pytest

from tests.agents.fetch.site import chunk, closing, head, response

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = head(b"Transfer-Encoding: chunked")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (b"HTTP/1.1 200 OK", 200),
        (b"HTTP/1.0 404 Not Found", 404),
        (b"HTTP/1.1 404", 404),
        (b"HTTP/1.1 404 ", 404),
        (b"HTTP/1.1 404Not Found", 404),
        (b"HTTP/1.1   404   Not Found", 404),
        (b"HTTP/1.1\t404\tNot Found", 404),
        (b"http/1.1 404 not found", 404),
        (b"HTTP/2 404", 404),
        (b"HTTP/2.0 404", 404),
        (b"HTTP 404", 404),
        (b"HTTP/1.x 404", 404),
        (b"HTTP/1.1 404 Non trouv\xe9", 404),
        (b"HTTP/1.1 403.14 Forbidden", 403),
        (b"HTTP/1.1 999 Request denied", 999),
        (b"HTTP/1.1 OK", 200),
        (b"HTTP/1.1", 200),
        (b"\r\n\r\nHTTP/1.1 404 X", 404),
        (b"\xef\xbb\xbfHTTP/1.1 404 X", 404),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 X", 404),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 102 X\n\nHTTP/1.1 404 X", 404),
    ],
)
async def test_status_lines(net, line, status):
    site = await net.serve(line + b"\r\nContent-Length: 4\r\n\r\npage")
    result = await net.fetch(site.url)
    assert (result.status, result.headers, result.body) == (status, {"content-length": "4"}, b"page")
    assert result.address == "127.0.0.1"


@pytest.mark.parametrize(
    ("lines", "headers"),
    [
        (b"A: 1\r\nB: 2\r\n\r\n", {"a": "1", "b": "2"}),
        (b"A: 1\nB: 2\n\n", {"a": "1", "b": "2"}),
        (b"A: 1\nB: 2\r\n\n", {"a": "1", "b": "2"}),
        (b"A: 1\rB: 2\n\r\n", {"a": "1", "b": "2"}),
        (b"A:1\r\nB: \t2\t \r\n\r\n", {"a": "1", "b": "2"}),
        (b"A : 1\r\n\r\n", {"a": "1"}),
        (b"A:\r\n\r\n", {"a": ""}),
        (b"A: x: y\r\n\r\n", {"a": "x: y"}),
        (b"A: 1\r\nB: 2\r\na: 3\r\n\r\n", {"a": "1\n3", "b": "2"}),
        (b"A: 1\r\nA: 1\r\n\r\n", {"a": "1\n1"}),
        (b"A: 1\r\n  2\r\n\t3: 4\r\n\r\n", {"a": "1 2 3: 4"}),
        (b"A:\r\n 1\r\n\r\n", {"a": "1"}),
        (b" A: 1\r\nB: 2\r\n\r\n", {"b": "2"}),
        (b"cache/index.php: miss\r\nB: 2\r\n\r\n", {"b": "2"}),
        (b"A: 1\r\nTwo words: x\r\n folded\r\n\r\n", {"a": "1"}),
        (b"PHP Warning\r\n: x\r\nB: 2\r\n\r\n", {"b": "2"}),
        (b"N\xe4me: 1\r\nB: 2\r\n\r\n", {"b": "2"}),
        (b"HTTP/1.1 200 OK\r\nB: 2\r\n\r\n", {"b": "2"}),
        (b"A: \xa0caf\xc3\xa9\x85\r\n\r\n", {"a": "\xa0caf\xc3\xa9\x85"}),
        (b"A: 1\x002\x0b\x0c3\r\n\r\n", {"a": "1 2\x0b\x0c3"}),
        pytest.param(b"A: " + b"x" * 100_000 + b"\r\n\r\n", {"a": "x" * 100_000}, id="long value"),
        pytest.param(b"A" * 200 + b": 1\r\n\r\n", {"a" * 200: "1"}, id="long name"),
        (b"\r\n", {}),
    ],
)
async def test_headers(net, lines, headers):
    site = await net.serve(closing(OK + lines + b"page"))
    for _ in range(2):  # the second time, from what the parser has remembered
        result = await net.fetch(site.url)
        assert (result.headers, result.body, result.note) == (headers, b"page", None)


async def test_cookies_are_kept_apart_from_the_headers(net):
    site = await net.serve(response(b"", b"Set-Cookie: a=1; Expires=Fri, 1 Jan 2100", b"set-cookie: b=2;", b" Path=/"))
    result = await net.fetch(site.url)
    assert result.set_cookies == ["a=1; Expires=Fri, 1 Jan 2100", "b=2; Path=/"]
    assert result.headers == {"content-length": "0"}


@pytest.mark.parametrize(
    ("sent", "body"),
    [
        (head(b"Content-Length: 4", b"Content-Length: 4") + b"page", b"page"),
        (head(b"Content-Length: 4, 4") + b"page", b"page"),
        (head(b"Content-Length: 004") + b"page", b"page"),
        (head(b"Content-Length: 4") + b"page and more", b"page"),
        (head(b"Content-Length: 0"), b""),
        (head(status=204), b""),
        (head(b"Content-Length: 9", status=304), b""),
        (head(b"Transfer-Encoding: chunked", status=304), b""),
        (CHUNKED + b"2\r\npa\r\n2\r\nge\r\n0\r\n\r\n", b"page"),
        (CHUNKED + b"2\npa\n2\nge\n0\n\n", b"page"),
        (CHUNKED + b"A\r\n0123456789\r\na\r\n0123456789\r\n0\r\n\r\n", b"0123456789" * 2),
        (CHUNKED + b'4;a=b;c="d"\r\npage\r\n0;e\r\n\r\n', b"page"),
        (CHUNKED + b"00000004   \r\npage\r\n000\r\n\r\n", b"page"),
        (CHUNKED + b"0x4\r\npage\r\n0\r\n\r\n", b"page"),
        (CHUNKED + b"4\r\npage\r\n0\r\nDigest: x\r\nB: y\r\n\r\n", b"page"),
        (CHUNKED + b"4\r\n\r\n\r\n\r\n0\r\n\r\n", b"\r\n\r\n"),
        (CHUNKED + b"0\r\n\r\n", b""),
        (head(b"Transfer-Encoding: Chunked", b"Content-Length: 2") + b"4\r\npage\r\n0\r\n\r\n", b"page"),
        (head(b"Transfer-Encoding: chunked", b"Transfer-Encoding: chunked") + b"4\r\npage\r\n0\r\n\r\n", b"page"),
        (head(b"Transfer-Encoding: identity", b"Content-Length: 4") + b"page", b"page"),
    ],
)
async def test_a_framed_body_ends_while_the_connection_stays_open(net, sent, body):
    result = await net.fetch((await net.serve(sent)).url)
    assert (result.body, result.cut, result.note) == (body, False, None)


@pytest.mark.parametrize(
    "sent",
    [
        head() + b"page",
        head(b"Content-Length: ") + b"page",
        head(b"Content-Length: -1") + b"page",
        head(b"Content-Length: +2") + b"page",
        head(b"Content-Length: 2 bytes") + b"page",
        head(b"Content-Length: \xb2") + b"page",
        pytest.param(head(b"Content-Length: " + b"9" * 5000) + b"page", id="huge length"),
        b"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\npage",
        CHUNKED + b"4\r\npage\r\n0\r\n",
    ],
)
async def test_other_bodies_end_with_the_connection(net, sent):
    result = await net.fetch((await net.serve(closing(sent))).url)
    assert (result.body, result.cut) == (b"page", False)


@pytest.mark.parametrize("sent", [b"<p>", b"\xef\xbb\xbf\n<html>" + b"x" * 100, b"<a>HTTP/1.1 404 X\r\n\r\n"])
async def test_markup_with_no_head_is_a_page(net, sent):
    result = await net.fetch((await net.serve(closing(sent))).url)
    assert (result.status, result.body, result.note) == (200, sent, "the response has no status line or headers")


@pytest.mark.parametrize(
    ("sent", "detail", "retryable", "partial"),
    [
        (b"SSH-2.0-Server\r\n", "not HTTP: it starts 'SSH-2.0", False, None),
        (b"\x15\x03\x03\x00\x02\x02\x50", "not HTTP", False, None),
        (b"HTTP/1.1 42 X\r\n\r\n", "42 is not an HTTP status", False, None),
        (b"HTTP/1.1 2000 X\r\n\r\n", "2000 is not an HTTP status", False, None),
        (b"HT", "closed in the headers", True, None),
        (OK + b"A: 1\r\n", "closed in the headers", True, None),
        (b"HTTP/1.1 301 X\r\nLocation: /half", "closed in the headers", True, None),
        (b"HTTP/1.1 100 Continue\r\n\r\n", "closed in the headers", True, None),
        (head(b"Content-Length: 4", b"Content-Length: 5") + b"page", "Content-Length headers disagree", False, None),
        (head(b"Content-Length: 9") + b"page", "broke in the body", True, b"page"),
        (CHUNKED + chunk(b"page"), "broke in the body", True, b"page"),
        (CHUNKED + b"9\r\npage", "broke in the body", True, b"page"),
        (CHUNKED + chunk(b"page") + b"-1\r\n", "no valid size", True, b"page"),
        (CHUNKED + b"<html>\n", "no valid size", True, b""),
    ],
)
async def test_what_is_no_response(net, sent, detail, retryable, partial):
    error = await net.failure((await net.serve(closing(sent))).url)
    assert (error.reason, error.retryable) == ("bad_response", retryable)
    assert detail in error.detail
    assert (error.partial and error.partial.body) == partial


@pytest.mark.parametrize(
    ("sent", "location"),
    [
        (b"/x", "{origin}/x"),
        (b"x", "{origin}/dir/x"),
        (b"../../x", "{origin}/x"),
        (b"?v=2", "{origin}/dir/page?v=2"),
        (b"#top", "{origin}/dir/page?q"),
        (b"/x#top", "{origin}/x"),
        (b"//other.test", "http://other.test/"),
        (b"\\\\other.test\\x", "http://other.test/x"),
        (b"HTTPS://Other.Test:443/X", "https://other.test/X"),
        (b"https://user:secret@other.test/", "https://other.test/"),
        (b"/two words?a b", "{origin}/two%20words?a%20b"),
        ("/crème?é".encode(), "{origin}/cr%C3%A8me?%C3%A9"),
        ("/crème?é".encode("latin-1"), "{origin}/cr%E8me?%E9"),
        ("/à".encode(), "{origin}/%C3%A0"),
        (b"/cr%C3%A8me%2f%zz", "{origin}/cr%C3%A8me%2f%zz"),
        ("http://grüße.test/".encode(), "http://xn--gre-6ka8l.test/"),
        (b"/a,b", "{origin}/a,b"),
        (b"/x\r\nLocation: /x", "{origin}/x"),
        (b"\r\nLocation: /x", "{origin}/x"),
    ],
)
async def test_location(net, sent, location):
    site = await net.serve(response(b"", b"Location: " + sent, status=302))
    result = await net.fetch(site.url + "dir/page?q")
    assert (result.location, result.note) == (location.format(origin=site.url[:-1]), None)
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("sent", "note"),
    [
        (b"", None),
        (b"/x\r\nLocation: /y", "the Location headers disagree"),
        (b"ftp://other.test/", "the Location is not a valid http or https URL"),
        (b"javascript:go()", "the Location is not a valid http or https URL"),
        (b"http://[", "the Location is not a valid http or https URL"),
        (b"http://gr\xfc\xdfe.test/", "the Location is not a valid http or https URL"),
    ],
)
async def test_a_redirect_that_leads_nowhere_is_still_a_response(net, sent, note):
    result = await net.fetch((await net.serve(response(b"moved", b"Location: " + sent, status=301))).url)
    assert (result.status, result.location, result.body, result.note) == (301, None, b"moved", note)


@pytest.mark.parametrize("status", [200, 201, 300, 301, 302, 303, 304, 305, 307, 308, 404])
async def test_which_statuses_redirect(net, status):
    site = await net.serve(response(b"", b"Location: /x", status=status))
    assert (await net.fetch(site.url)).location == (site.url + "x" if status in (301, 302, 303, 307, 308) else None)


@pytest.mark.parametrize(
    "rest", [b"", b"Content-Length: 9\r\n\r\nmov", b"Content-Encoding: gzip\r\n\r\n\x1f\x8b\x08" + b"\xff" * 20]
)
async def test_a_redirect_needs_no_sound_body(net, rest):
    site = await net.serve(closing(b"HTTP/1.1 302 X\r\nLocation: /x\r\n" + rest))
    result = await net.fetch(site.url)
    assert result.location == site.url + "x"
    assert result.note


@pytest.mark.parametrize(
    ("content_type", "read"),
    [
        (b"Content-Type: text/html", True),
        (b"Content-Type: TEXT/HTML; charset=utf-8", True),
        (b"Content-Type: image/png", True),
        (b"Content-Type: application/pdf", False),
        (b"Content-Type: text/html-sandboxed", False),
        (b"Content-Type: application/pdf, text/html", True),
        (b"Content-Type: text/html\r\nContent-Type: application/pdf", False),
        (b'Content-Type: application/pdf; name="a, text/html"', False),
        (b"Content-Type: nonsense", True),
        (b"Other: header", True),
    ],
)
async def test_only_wanted_types_are_read(net, content_type, read):
    site = await net.serve(response(b"page", content_type))
    result = await net.fetch(site.url, content_types=("text/html", "image/*"))
    assert (result.body, result.skipped) == ((b"page", False) if read else (b"", True))


async def test_an_unwanted_body_is_not_waited_for(net):
    site = await net.serve(head(b"Content-Type: video/mp4", b"Content-Length: 9"), response())
    assert (await net.fetch(site.url, content_types=("text/html",))).skipped
    assert (await net.fetch(site.url)).body == b"page"
    assert site.connections == 2
