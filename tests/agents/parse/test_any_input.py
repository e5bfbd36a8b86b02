"""Seeded properties of the HTML and header readers."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlstream.agents.parse.charsets import html_encoding
from crawlstream.schemas.urls import canonical
from tests.agents.parse.pages import SEEDED, URL, read, soup
from tests.support.documents import read_document

# Each "@" becomes a number of its own, so that every link can be told from the others.
LINKS = """<a href="@">|<a href=@>|<A HREF='@'>|<a class="x" href="@#y" id="z">|<a href="@" rel="nofollow">|<a href="">
|<a href="@" href="x">|<a/href=@>|<area href=@>|<a href="#">|<link rel=next href=@>|<base href=/@/>|<iframe src=@>
|<a href="@&#35;x#y">|<a href="@?a&amp;b#&#35;">|<a rel href=@ rel=nofollow>|<a REL = 'nofollow' href=@>|<a href rel=@>
|<a hrefs=x title=' href=x'href = @ rel=n&#111;follow>|<a id="x">|<a href=@/>|<link href=@ rel=canonical>|<a |href=@
|<embed src=@.html>|<object data=@.html>|<frame src=@>|<meta name=robots content=@>|<a href="@|<a href=@|<p id="""
NAMES = """a b p div table tr td caption colgroup col select option script style title textarea xmp iframe noembed
noframes noscript head body html svg g desc foreignObject form object button br li em span image SCRIPT scripts"""
RARE = "<math>|<mi>|<template>|</template>|<frameset>|<plaintext>|<![CDATA[|]]>|\0"
SCRAPS = """<|>|</|/>|"|'|=| |\n|\r|\f|x|é|#|-|--|<!--|-->|--!>|<!|<?|<!doctype html>|&|&amp;|&amp|&notin|&#|&#x|65|;
|<p class="|<p title='|<svg/>|<svg><g/></svg>|<title>@</title>|<script>@</script>|<script |</script |<desc>x</desc>"""
TAGS = [f"<{slash}{name}>" for name in NAMES.split() for slash in ("", "/")]
PIECES = [*LINKS.split("|") * 3, *TAGS, *SCRAPS.split("|") * 2, *RARE.split("|")]


def tag_soup(random):
    pieces = random.choices(PIECES, k=random.randint(1, 14))
    html = "".join(piece.replace("@", str(place)) for place, piece in enumerate(pieces)).encode()
    return html.replace(b"\xa9", b"") if random.random() < 0.1 else html


def facts(html, wanted):
    headers = {"content-type": "text/html;charset=utf-8"}
    page = read_document(URL, headers, html, token="bot", want_text=wanted, want_link_text=wanted)
    return page.title, page.canonical, page.robots, page.follow, page.errors


@pytest.mark.parametrize("seed", range(3))
def test_reading_the_text_changes_no_link(seed):
    random = Random(seed)
    for html in (tag_soup(random) for _ in range(1500)):
        assert facts(html, False) == facts(html, True), html
        links = [
            read_document(URL, {"content-type": "text/html"}, html, token="", want_text=text, want_link_text=True).links
            for text in (True, False)
        ]
        assert links[0] == links[1], html


def test_threads_do_not_share_a_tree():
    random = Random(0)
    pages = [b"<p>words " * 500 + tag_soup(random) for _ in range(100)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(facts, pages, [True] * len(pages))) == [facts(html, True) for html in pages]


@SEEDED
@given(
    soup(PIECES), st.binary(max_size=8), st.sampled_from([None, "text/html", "application/xhtml+xml"]), st.booleans()
)
def test_any_body_gives_text_that_can_be_stored_and_canonical_links(html, noise, content_type, cut):
    headers = {"content-type": content_type} if content_type else {}
    page = read_document(
        URL, headers, noise + html.encode() + noise, token="bot", want_text=True, want_link_text=True, cut=cut
    )
    assert page.errors == []
    for text in (page.title, page.text, *(link["text"] for link in page.links)):
        assert b"\0" not in (text or "").encode()
    assert set(page.follow) <= {link["url"] for link in page.links}
    assert all(canonical(link["url"]) == link["url"] for link in page.links)


@SEEDED
@given(soup(["<!-- <meta charset=gbk> -->", "<p id='<meta charset=gbk>'>", "<meta charset=x>", "<?a>", "< ", "é", ">"]))
def test_prescan_passes_over_what_declares_nothing(before):
    assert html_encoding(before.encode()) != "gbk"
    assert html_encoding(before.encode() + b"<meta charset=big5><meta charset=gbk>") == "big5"


WORDS = ["text/html", "charset", "gbk", "</a>", "rel", "next", "canonical", "url", "nofollow", "crawlstream"]


@SEEDED
@given(soup([*WORDS, *" \t\n;,=:\"'\\<>/0\xe9"]))
def test_any_header_is_read_without_error(value):
    page = read("<p>", value, link=value, refresh=value, x_robots_tag=value)
    assert all(canonical(url) == url for url in page.follow)
    assert all(directive and "\n" not in directive for directive in page.robots)
