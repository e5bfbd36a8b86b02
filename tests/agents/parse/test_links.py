from dataclasses import replace

import pytest
from hypothesis import given

from crawlstream.schemas.urls import canonical
from tests.agents.parse.pages import SEEDED, SITE, URL, followed, read, soup
from tests.support.documents import read_document


@pytest.mark.parametrize(
    ("html", "targets"),
    [
        ("<a href=a>", ["/dir/a"]),
        ("<A\nHREF = '/a' href=/b>", ["/a"]),
        ('<a title="x>y"href="/a"/>', ["/a"]),
        ('<a data-href="/a" name="b"><a href><div href=/c>', []),
        ("<map><area href=/a></map>", ["/a"]),
        ("<svg><a href=/a /><a xlink:href=/b /><a xlink:href=/x href=/c /><use href=/y /></svg>", ["/a", "/b", "/c"]),
        ("<frameset><frame src=a><frameset><frame src=/b></frameset></frameset>", ["/dir/a", "/b"]),
        ("<p><frame src=/a>", []),
        ("<iframe src=/a><a href=/b></iframe><iframe src=/c srcdoc=x></iframe><iframe src=''></iframe>", ["/a"]),
        ("<object data=/a type='text/html; x=y'></object><embed src=/b.HTM?x>", ["/a", "/b.HTM?x"]),
        ("<object data=/a.swf><a href=/b></object><embed src=/c.html type=image/png>", ["/b"]),
        ("<link rel=next href=/a><link rel='ALTERNATE' hreflang=de href=/b>", ["/a", "/b"]),
        ("<link rel=alternate type=application/rss+xml href=/a><link rel=alternate type=text/css href=/b>", ["/a"]),
        ("<link rel='alternate stylesheet' href=/a><link rel=icon href=/b><link href=/c><link rel=next>", []),
        ("<img src=/a><script src=/b></script><video src=/c></video><form action=/d></form>", []),
        ("<noscript><a href=/a></noscript><p hidden><a href=/b><video><a href=/c>", ["/a", "/b", "/c"]),
        ("<body></body></html><a href=/a>", ["/a"]),
        ("<a href=/a><p>1<p>2", ["/a"]),
        ("<a href=/a><a href='/b", ["/a"]),
        ("<!-- <a href=/x> --><!--><a href=/a><!-- --!><a href=/b><? <a href=/y>", ["/a", "/b"]),
        ("<script>'<a href=/x>'</scripts></script ><style><a href=/y></style><a href=/a>", ["/a"]),
        ("<script><!-- <script></script><a href=/x> --></script><a href=/a>", ["/a"]),
        ("<textarea><a href=/x></textarea><template><a href=/y></template><title><a href=/z></title>", []),
        ("<p title='<a href=/x>'><plaintext></plaintext><a href=/y>", []),
    ],
)
def test_elements_that_navigate(html, targets):
    assert followed(html) == targets


@pytest.mark.parametrize(
    ("hrefs", "targets"),
    [
        (["\n\t /first\n ", "/sec\r\nond", "/th ird"], ["/first", "/second", "/th%20ird"]),
        (
            ["mailto:a@b.example", "TEL:0", " JavaScript:void(0)", "java\nscript:x", "data:,hi", "ftp://b/", "/a"],
            ["/a"],
        ),
        (["/a", "http://[name]/", "http://", "http://b.example:port/", "//b c/", "/b"], ["/a", "/b"]),
        (["../guide", "../../../guide", f"{SITE}/x/../guide", "/./guide", "/x/%2e%2E/guide", "\\guide"], ["/guide"]),
        (["#top", "#", "", " ", " #a", "page?x=1#b", "/faq#1", "/faq#2", "/faq?p=2#1"], ["/faq", "/faq?p=2"]),
        (["/a #b", "/a ", "?", "?y"], ["/a%20", "/a", "/dir/page?", "/dir/page?y"]),
        (["/p:2", "/p%3A2", "/go?to=%2Fa&q=a+b%2Cc"], ["/p:2", "/p%3A2", "/go?to=%2Fa&q=a+b%2Cc"]),
        (["//grüße.example", "//www..example"], ["http://xn--gre-6ka8l.example/", "http://www..example/"]),
        ([f"//{'a' * 70}.example", f"//{'é' * 9000}", "//u:p@a.example/a"], [f"http://{'a' * 70}.example/", "/a"]),
        (["/?a&amp;b&#38;c&#x26d;", "/?a&copy=1&region=2&lt"], ["/?a&b&c%C9%AD", "/?a&copy=1&region=2%3C"]),
        (["/&eacute;&#128;&#0;&#1;x", "/a&#35;b", "/é\0"], ["/%C3%A9%E2%82%AC%EF%BF%BD%01x", "/a", "/%C3%A9%EF%BF%BD"]),
    ],
    ids=lambda value: ascii(value[0][:20]),
)
def test_hrefs(hrefs, targets):
    assert followed("\ufeff" + "".join(f'<a href="{href}">x</a>' for href in hrefs)) == targets


@pytest.mark.parametrize(
    ("html", "targets"),
    [
        ("<!-- <base href=/old/> --><base href=/board/><a href=a>", ["/board/a"]),
        ("<base href=../up/x><a href=a><a href=?q>", ["/up/a", "/up/x?q"]),
        ("<a href=a></a><base href=//b.example>", ["http://b.example/a"]),
        ("<base target=_top><base href=/1/><base href=/2/><a href=a>", ["/1/a"]),
        ("<base href><base href=/2/><a href=a>", ["/dir/a"]),
        ('<base href=/b/><a href="#top">', ["/b/"]),
        ('<base href=/b/><a href="">', ["/b/"]),
        ("<base href='http://['><a href=a>", ["/dir/a"]),
        ("<base href=javascript:x><a href=a>", ["/dir/a"]),
        ("<template><base href=/b/></template><a href=a>", ["/dir/a"]),
        ("<base href=/b/><meta http-equiv=refresh content='0;r'><iframe src=f></iframe>", ["/b/r", "/b/f"]),
    ],
)
def test_base(html, targets):
    assert followed(html) == targets


@pytest.mark.parametrize(
    ("content", "target"),
    [
        *((content, "/a") for content in ("0;url=/a", "0; URL =\n /a ", " 5 , /a", "1.5 /a", ".5;/a")),
        *((content, "/a") for content in ("0;url='/a'x", "0;url='/a", "0;'/a'")),
        ("0;url=/a;b", "/a;b"),
        ("0;urls", "/dir/urls"),
        *((content, None) for content in ("", "30", "0;", "0;url=", "url=/a", "-1;url=/a", "0x;url=/a", "0;url=tel:1")),
    ],
)
def test_refresh(content, target):
    expected = [target] if target else []
    assert followed(f'<META HTTP-EQUIV=Refresh CONTENT="{content}">') == expected
    assert followed("<p>", refresh=content.replace("\n", " ")) == expected


def test_first_valid_refresh_counts_and_the_header_is_first():
    html = "".join(f"<meta http-equiv=refresh content='{content}'>" for content in ("x", "0;/a", "0;/b"))
    assert followed(html) == ["/a"]
    assert followed(html, refresh="0;/cr\xc3\xa8me") == ["/cr%C3%A8me"]
    assert followed(html, refresh="soon") == ["/a"]


@pytest.mark.parametrize(
    ("rel", "follows"),
    [("nofollow", False), ("noopener\tNoFollow", False), ("ugc,nofollow", False), ("nofollower", True), ("ugc", True)],
)
def test_nofollow_link_is_recorded_and_not_followed(rel, follows):
    page = read(f'<a rel="{rel}" href="/a">1</a><a href="/b" rel="{rel}">2</a>')
    assert page.follow == [SITE + "/a", SITE + "/b"] * follows
    assert [link["url"] for link in page.links] == [SITE + "/a", SITE + "/b"]


def test_one_plain_link_is_enough_to_follow():
    assert followed("<a rel=nofollow href=/a></a><a href=/a>") == ["/a"]


@pytest.mark.parametrize(
    ("html", "header", "robots", "follows"),
    [
        ("<meta name=robots content='noindex, follow'>", "", ["noindex", "follow"], True),
        ("<p><META NAME=' Robots' CONTENT='NOINDEX NOFOLLOW'>", "", ["noindex", "nofollow"], False),
        ("<meta name=CrawlStream content=none>", "", ["none"], False),
        ("<meta name=otherbot content=none><meta name=crawl content=none>", "", [], True),
        ("<meta name=robots content=all><meta name=robots content=nofollow>", "", ["all", "nofollow"], False),
        ("<meta name=robots content='max-image-preview: none'>", "", ["max-image-preview:none"], True),
        ("", "NoFollow", ["nofollow"], False),
        ("", "otherbot: noindex, nofollow", [], True),
        ("", "otherbot: noindex\nnofollow", ["nofollow"], False),
        ("", "otherbot: noindex, CrawlStream: noarchive, none", ["noarchive", "none"], False),
        ("", "max-snippet: 20, nofollow", ["max-snippet:20", "nofollow"], False),
        (
            "",
            "unavailable_after: Fri, 25 Jun 2027 15:00:00 GMT",
            ["unavailable_after:Fri, 25 Jun 2027 15:00:00 GMT"],
            True,
        ),
        ("<meta name=robots content='follow,noindex'>", "noindex,nofollow", ["noindex", "nofollow", "follow"], False),
    ],
)
def test_robots_directives(html, header, robots, follows):
    page = read(html + "<a href=/a>", x_robots_tag=header)
    assert (page.robots, page.follow, len(page.links)) == (robots, [SITE + "/a"] * follows, 1)


def test_headers_speak_for_any_type():
    page = read(b"GIF89a", "image/gif", x_robots_tag="noindex", link="</a>; rel=canonical")
    assert (page.robots, page.canonical, page.follow) == (["noindex"], SITE + "/a", [SITE + "/a"])


@pytest.mark.parametrize(
    ("html", "header", "expected"),
    [
        ("<link rel=Canonical href=a#b><link rel=canonical href=/b>", "", SITE + "/dir/a"),
        ("<base href=/b/><link rel='canonical home' href=a>", "", SITE + "/b/a"),
        ("<link rel=canonical href='page?x=1'>", "", URL),
        ("<link rel=canonical href=/a>", "</b>; rel=canonical", SITE + "/a"),
        ("<base href=/b/>", '<a>; REL="canonical"', SITE + "/dir/a"),
        ("<link rel=canonical href=mailto:a><a rel=canonical href=/a>", "", None),
        ("<p>", '</a>; rel=canonical; anchor="/other"', None),
    ],
)
def test_canonical(html, header, expected):
    assert read(html, link=header).canonical == expected


@pytest.mark.parametrize(
    ("header", "targets"),
    [
        ('</a,b>; title="x, <y>; rel=z"; rel=next, </c>;rel="prev first"\n</d>; rel=up', ["/a,b", "/c", "/d"]),
        ("</a>; rel=preload; as=style, </b>, </c>; rel=alternate; type=application/json", []),
        ("</caf\xe9>; rel=next; rel=preload", ["/caf%E9"]),
    ],
)
def test_link_header(header, targets):
    assert followed("<p>", link=header) == targets


@pytest.mark.parametrize(
    ("html", "described"),
    [
        ("<a href=/a rel='Next  UGC'> one\n<b>t</b>wo </a>", [("one two", "next ugc")]),
        ("<a href=/a><div>one</div>two<br>three<script>x</script></a>", [("one two three", None)]),
        ("<a href=/a>x</a><a href=/a#b>x</a><a href=/a>y</a>", [("x", None), ("y", None)]),
        ("<a href=/a><img alt=Logo></a><a href=/a aria-label=Close></a>", [("Logo", None), ("Close", None)]),
        ("<a href=/a title=Tip></a><area href=/a alt=North>", [("Tip", None), ("North", None)]),
        ("<link rel=next href=/a><iframe src=/a></iframe>", [(None, "next"), (None, None)]),
        ("<a href=/a>out<object><a href=/a>in</a></object></a>", [("out", None), ("in", None)]),
    ],
)
def test_link_text_and_rel(html, described):
    assert read(html).links == [{"url": SITE + "/a", "text": text, "rel": rel} for text, rel in described]


@pytest.mark.parametrize("content_type", ["application/xhtml+xml", "application/xml"])
def test_xhtml_closes_its_own_tags(content_type):
    body = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script src="s"/></head><a href="/a"/></html>'
    assert followed(body, content_type) == ["/a"]


@pytest.mark.parametrize("content_type", ["text/plain", "application/json", "application/xml", "image/svg+xml"])
def test_other_types_have_no_links(content_type):
    assert followed("<a href='/a'>x</a>", content_type) == []


@SEEDED
@given(soup([*"/\\.?#: \ta", "..", "http:", "https:", "HTTP:", "é", "//b.example"], 5))
def test_pages_of_one_directory_each_resolve_by_their_own_url(href):
    for url in (f"{SITE}/d/one?a", f"{SITE}/d/two?b/c", f"{SITE}/d/", f"{SITE}/d", "https://a.example/d/one"):
        for encoding in ("utf-8", "windows-1252"):
            page = read(f'<a href="{href}">'.encode(encoding), f"text/html;charset={encoding}", url=url)
            assert set(page.follow) == {canonical(href, url, encoding)} - {url, None}


@pytest.mark.parametrize("want_text", [False, True])
@pytest.mark.parametrize("want_link_text", [False, True])
def test_anchors_are_read_only_when_wanted_and_change_nothing_else(want_text, want_link_text):
    body = (
        b"<link rel=next href=/2><a href=/a#b>One</a><a href=/a data-method=Delete rel=nofollow></a><a href=/a>One</a>"
    )
    wanted = {"token": "a", "want_text": want_text, "want_link_text": want_link_text}
    without = read_document(URL, {"content-type": "text/html"}, body, **wanted)
    document = read_document(URL, {"content-type": "text/html"}, body, **wanted, want_anchors=True)
    assert document.anchors == [(SITE + "/a", "One", None), (SITE + "/a", None, "delete")]
    assert replace(document, anchors=[]) == without
