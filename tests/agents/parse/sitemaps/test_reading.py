import gzip
from contextlib import suppress
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.agents.parse.sitemaps import SitemapEntry, SitemapError, decoding, looks_like_sitemap, read_sitemap
from crawlstream.schemas.urls import canonical

SITE = "https://a.example"
HERE = SITE + "/maps/sitemap.xml"
ATOM = '<feed xmlns="http://www.w3.org/2005/Atom"'
ONE = f"<urlset><url><loc>{SITE}/1</loc></url></urlset>"
WARNING = "<br />\n<b>Warning</b>: oops in <b>/x.php</b><br />\n<?xml version='1.0'?>"
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def encoded(document):
    return document.replace("@", SITE).encode(errors="surrogateescape") if isinstance(document, str) else document


def targets(document):
    return [entry.url.removeprefix(SITE) for entry in read_sitemap(encoded(document), HERE)]


@pytest.fixture(params=[2**16, 67], ids=["whole", "chunked"])
def _chunks(request, monkeypatch):
    monkeypatch.setattr(decoding, "_CHUNK", request.param)


@pytest.mark.usefixtures("_chunks")
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<loc>\n @/a?b=1&amp;c=2&#38;d=&#xE9;#top\n</loc>", "/a?b=1&c=2&d=%C3%A9"),
        ("<loc>@/a?b=1&c=2&copy=3&d;e</loc>", "/a?b=1&c=2&copy=3&d;e"),
        ("<loc> <![CDATA[ @/a?b=&amp;]]>&amp;<![CDATA[<c>]]> </loc>", "/a?b=&amp;&%3Cc%3E"),
        ("<loc>@/a<!-- </loc> -->b</loc>", "/ab"),
        ("<loc>@/&#0;&#xD800;&#9999999;</loc>", "/" + "%EF%BF%BD" * 3),
        ("<loc>@/caf\udce9</loc>", "/caf%E9"),
        ("<LOC >a b</Loc>", "/maps/a%20b"),
        ("<loc>@/a", "/a"),
        ("@/a", "/a"),
        ("<image:image><image:loc>@/i</image:loc></image:image><loc>@/a</loc>", "/a"),
        ("<image xmlns='i'><loc>@/i</loc></image><image:loc>@/i</image:loc><loc>@/a</loc><loc>@/b</loc>", "/a"),
        ("<xhtml:link title='a>b' href='@/de'/><t>a < b \x01 &nbsp;</t><loc>@/a</loc>", "/a"),
        ("<video:video><video:content_loc>@/v</video:content_loc></video:video>", None),
        ("<loc> </loc>", None),
        ("<loc/>", None),
        ("no address", None),
        ("<loc>ftp://a.example/</loc>", None),
        ("<loc>http://[</loc>", None),
    ],
    ids=ascii,
)
def test_entry(content, expected):
    document = f"<urlset><url>{content}</url><url><loc>@/last</loc></url></urlset>"
    assert targets(document) == [expected, "/last"][expected is None :]


@pytest.mark.usefixtures("_chunks")
@pytest.mark.parametrize(
    "document",
    [
        "\n\n <?xml version='1.0'?><?xml-stylesheet href='a.xsl'?><!-- <html> -->" + ONE + "<!-- cached -->junk",
        "\ufeff\n\ufeff" + ONE,
        "Notice: oops\n" + ONE,
        WARNING + ONE,
        "<sm:urlset xmlns:sm='x'><sm:url><sm:loc>@/1</sm:loc></sm:url></sm:urlset>",
        "<urlset><loc>@/1</loc></urlset>",
        "<urlset><!-- <url><loc>@/old</loc></url> --><url/><url><loc>@/1</loc>",
        "<urlset><url><url><loc>@/1</loc><url></urlset>",
        "<rss><channel><link>@/</link><image><url>@/i</url></image><item><link>@/1</link><guid>@/g</guid></item>",
        "<rss><item><description><br><link>@/x</link></description><atom:link href='@/y'/><guid>@/1</guid></item>",
        "<rss><item><guid isPermaLink='false'>@/g</guid></item><item><guid>7</guid></item><item><link>/1</link></item>",
        "<rdf:RDF><channel><items><rdf:li resource='@/x'/></items></channel><item rdf:about='@/g'><link>@/1</link>",
        "<rdf:RDF><item rdf:about='@/1'><title>a</title></item></rdf:RDF>",
        ATOM + "><link href='@/'/><entry><link rel='edit' href='@/e'/><link href='@/1'/><link href='@/2'/></entry>",
        ATOM + '><entry><source><link href="@/s"/></source><link title="a>b" rel="alternate" href="/&#49;"></link>',
        ATOM + " xml:base='/a/b/'><entry xml:base='../'><link xml:base='../' href='1'/></entry></feed>",
        "@/1",
        "\ufeff# pages\r\n\r\n  @/1 \rnot a URL\n/relative\nftp://a.example/\n",
        "@/1\t2024-01-01\n",
    ],
    ids=lambda document: ascii(document[:60]),
)
def test_formats_and_slips(document):
    assert list(read_sitemap(encoded(document), HERE)) == [SitemapEntry(SITE + "/1", False, None)]


@pytest.mark.parametrize(("root", "tag"), [("sitemapindex", "sitemap"), ("sitemapindex", "url"), ("urlset", "sitemap")])
def test_index(root, tag):
    document = f"<{root}><{tag}><lastmod>1970-01-02</lastmod><loc>@/a.gz</loc></{tag}></{root}>"
    assert list(read_sitemap(encoded(document), HERE)) == [SitemapEntry(SITE + "/a.gz", True, 86_400)]


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("ISO-8859-1", "cp1252", "é€"),
        ("windows-1251", "cp1251", "я"),
        ("gb2312", "gb18030", "圖😀"),
        ("Shift_JIS", "cp932", "表"),
        ("UTF-16", "utf-16", "é"),
        ("UTF-16", "utf-16-be", "é"),
        ("UTF-16", "utf-8", "é"),
        ("ISO-8859-1", "utf-8-sig", "é"),
        ("zlib", "utf-8", "é"),
    ],
)
def test_encoding(declared, codec, text):
    body = f'<?xml version="1.0" encoding="{declared}"?>{ONE.replace("/1", "/" + text)}'.encode(codec)
    assert [entry.url for entry in read_sitemap(body, HERE)] == [canonical(f"{SITE}/{text}")]
    assert looks_like_sitemap(body, None, allow_text=False)


@pytest.mark.parametrize(
    ("element", "moment"),
    [
        ("<lastmod>2024</lastmod>", (2024, 1, 1)),
        ("<lastmod> 2024-05 </lastmod>", (2024, 5, 1)),
        ("<lastmod>2024-05-06T07:08+02:00</lastmod>", (2024, 5, 6, 5, 8)),
        ("<lastmod>2024-05-06t07:08:09.5z</lastmod>", (2024, 5, 6, 7, 8, 9, 500_000)),
        ("<lastmod>2024-05-06 07:08:09</lastmod>", (2024, 5, 6, 7, 8, 9)),
        ("<pubDate>Mon, 06 May 2024 07:08:09 EST</pubDate>", (2024, 5, 6, 12, 8, 9)),
        ("<published>2020</published><updated>2024</updated>", (2024, 1, 1)),
        ("<lastmod>soon</lastmod><dc:date>2024</dc:date>", (2024, 1, 1)),
        ("<news:news><news:publication_date>2024</news:publication_date></news:news>", (2024, 1, 1)),
        ("<video:video><video:publication_date>2024</video:publication_date></video:video>", None),
        *((f"<lastmod>{date}</lastmod>", None) for date in ("", "0000-00-00", "2024-13", "1 Jan 99999999999 0:0")),
    ],
)
def test_modified(element, moment):
    (entry,) = read_sitemap(encoded(f"<urlset><url><loc>@/</loc>{element}</url></urlset>"), HERE)
    assert entry.modified == (moment and datetime(*moment, tzinfo=UTC).timestamp())


@pytest.mark.usefixtures("_chunks")
@pytest.mark.parametrize(
    "body",
    [
        gzip.compress(ONE.encode(), mtime=0),
        gzip.compress(gzip.compress(ONE.encode(), mtime=0)),
        gzip.compress(ONE.encode(), mtime=0) + b"\0\0<!-- cached -->",
        b"".join(gzip.compress(character.encode(), mtime=0) for character in ONE),
        gzip.compress(f"{SITE}/1".encode("utf-16"), mtime=0),
    ],
    ids=["once", "twice", "trailing bytes", "many members", "text"],
)
def test_gzip(body):
    assert targets(body) == ["/1"]


def test_damaged_gzip_gives_what_came_before():
    entries = read_sitemap(gzip.compress(ONE.encode(), mtime=0)[:-8] + bytes(8), HERE)
    assert next(entries).url == SITE + "/1"
    with pytest.raises(SitemapError, match="damaged gzip"):
        next(entries)


@pytest.mark.parametrize(
    "body",
    [
        encoded("<urlset><url><loc>@/one</loc></url><url><loc><![CDATA[@/two]]></loc></url></urlset>"),
        gzip.compress(encoded("<urlset><url><loc>@/one</loc></url><url><loc>@/two</loc></url></urlset>"), 0, mtime=0),
        gzip.compress(encoded("@/one\n@/two\n"), 0, mtime=0),
    ],
    ids=["xml", "gzip", "gzip text"],
)
def test_cut_file_gives_whole_urls_only(body):
    found = {tuple(targets(body[:length])) for length in range(body.index(b"/one") + 10, len(body))}
    assert found == {("/one",), ("/one", "/two")}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("", "empty"),
        (" \n", "empty"),
        (b"\x1f\x8b", "empty"),
        ("<!DOCTYPE html><html><body>\n@/a\n<urlset>", "HTML"),
        ("Error\n<html>\n@/a", "HTML"),
        ("<?xml version='1.0'?><error><url><loc>@/a</loc></url></error>", "no urlset"),
        ('{"url": "@/a"}', "neither"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither"),
    ],
)
def test_not_a_sitemap(document, cause):
    with pytest.raises(SitemapError, match=cause):
        next(read_sitemap(encoded(document), HERE))
    assert not looks_like_sitemap(encoded(document), None, allow_text=True)


def test_empty_sitemap_is_no_error():
    assert targets("<urlset/>") == []


@pytest.mark.parametrize(
    ("document", "content_type", "expected"),
    [
        (ONE, "text/html", "always"),
        ("\ufeff\n<?xml version='1.0'?><!-- <a> --><!DOCTYPE x [<!ENTITY a 'b'>]><s:sitemapindex>", None, "always"),
        (WARNING + ONE, "text/xml", "always"),
        (gzip.compress(ONE.encode() * 9999, mtime=0), "application/gzip", "always"),
        ("<rss version='2.0'>", "application/rss+xml", "always"),
        (ATOM + ">", "text/plain", "always"),
        ("<rdf:RDF xmlns='http://purl.org/rss/1.0/'>", None, "always"),
        ("<rdf:RDF xmlns='http://xmlns.com/foaf/0.1/'>", None, "never"),
        ("<feed><product/></feed>", "text/xml", "never"),
        ("<svg><!-- <urlset> --></svg>", None, "never"),
        ("<!-- <urlset> --><svg/>", None, "never"),
        ("<p>Write <?xml version='1.0'?>" + ONE, "text/html", "never"),
        ("# How to\n<?xml version='1.0'?>" + ONE, "text/plain", "never"),
        (b"\x1f\x8bnot gzip at all", None, "never"),
        ("@/1\r\n@/2", "Text/Plain; charset=utf-8", "as text"),
        ("@/a-long-enough-name\n" * 999, None, "as text"),
        ("@/1\n", "text/html", "never"),
        ("@/1\nand some prose\n", "text/plain", "never"),
        ("@/1 is a fine page\n", "text/plain", "never"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_sniffing(document, content_type, expected):
    answers = [looks_like_sitemap(encoded(document), content_type, allow_text=allow) for allow in (False, True)]
    assert answers == [expected == "always", expected != "never"]


@SEEDED
@given(
    st.lists(st.tuples(st.text("ab/?&;<>'\"é書", max_size=20), st.booleans())),
    st.sampled_from(["utf-8", "utf-16"]),
    st.booleans(),
    st.integers(16, 200),
)
def test_reads_back_what_was_written_in_chunks_of_any_size(rows, codec, packed, chunk):
    urls = [f"{SITE}/{path}" for path, _ in rows]
    locations = (f"<![CDATA[{url}]]>" if raw else escape(url) for url, (_, raw) in zip(urls, rows, strict=True))
    body = f"<urlset>{''.join(f'<url><!-- - --><loc>{loc}</loc></url>' for loc in locations)}</urlset>".encode(codec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_CHUNK", chunk)
        entries = list(read_sitemap(gzip.compress(body, mtime=0) if packed else body, HERE))
    assert [entry.url for entry in entries] == [canonical(url) for url in urls]


WORDS = (
    "<urlset>|<rss>|<feed>|<rdf:RDF>|<url>|</url>|<loc>|</loc>|<item>|<entry xml:base='|<link href='|<link>|<lastmod>|"
    "<![CDATA[|]]>|<!--|-->|<!ENTITY|&#x|&a;|<|>|/|'|\n|@/|2024|1 Jan 1 1:1|<?xml encoding='big5'?>|\x1f\udc8b\x08"
)


@SEEDED
@given(st.lists(st.sampled_from(WORDS.split("|")).map(encoded) | st.binary(max_size=3)).map(b"".join))
def test_any_bytes_give_canonical_urls_or_our_error(body):
    assert looks_like_sitemap(body, None, allow_text=True) >= looks_like_sitemap(body, None, allow_text=False)
    for start in (b"", b"<urlset><url><loc>"):
        with suppress(SitemapError):
            for entry in read_sitemap(start + body, HERE):
                assert canonical(entry.url) == entry.url
