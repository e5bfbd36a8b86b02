"""crawler-commons' files are inputs only, so the XML ones are compared with what a conforming parser finds."""

import gzip
from xml.etree import ElementTree

import pytest

from crawlstream.agents.parse.sitemaps import looks_like_sitemap, read_sitemap
from crawlstream.schemas.urls import canonical
from tests.support.suites import suite

ROOT = suite("crawler-commons")
HERE = "http://a.example/"
URLSETS = [*sorted(ROOT.glob("sitemaps/extension/*")), *ROOT.glob("sitemaps/*ns.xml"), ROOT / "sitemaps/xmlSitemap.gz"]


def read(path):
    body = path.read_bytes()
    assert looks_like_sitemap(body, None, allow_text=True)
    return list(read_sitemap(body, HERE))


def unpacked(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@pytest.mark.parametrize("path", URLSETS, ids=lambda path: path.name)
def test_urlset(path):
    locations = ElementTree.fromstring(unpacked(path).strip()).findall("{*}url/{*}loc")
    assert locations
    assert [entry[:2] for entry in read(path)] == [(canonical(loc.text), False) for loc in locations]


@pytest.mark.parametrize("name", ["sitemap.txt", "sitemap-with-bom.txt", "sitemap.txt.gz"])
def test_text(name):
    path = ROOT / "sitemaps" / name
    assert [entry.url for entry in read(path)] == unpacked(path).decode("utf-8-sig").split()


def test_index_without_loc_elements():
    path = ROOT / "sitemaps/sitemap.index.xml"
    expected = [(element.text.strip(), True, None) for element in ElementTree.parse(path).getroot()]
    assert read(path) == expected
    assert len(expected) == 15


def test_atom():
    assert read(ROOT / "sitemaps/atom.xml") == [("http://example.org/2003/12/13/atom03", False, 1071340202)]


def test_rss_without_the_guid_that_is_no_permalink():
    targets = [entry.url.removeprefix("https://www.example.com") for entry in read(ROOT / "rss/feed.rss")]
    assert targets == ["/blog/post/1", "/foo?q=a&l=en", "/foo?q=a&l=fr"]


def test_rss_dates():
    channel = 1483619690  # 2017-01-05T12:34:50Z
    seconds = [entry.modified and entry.modified - channel for entry in read(ROOT / "rss/xmlRss_pubDate.xml")]
    assert seconds == [1, 2, 3, 4, 3605, None, None]
