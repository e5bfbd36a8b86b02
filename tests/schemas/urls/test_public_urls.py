"""The public suites. Each difference that is pinned here is explained in docs/urls-and-robots.md."""

import csv
import json

from crawlstream.schemas.dedup import DedupRules
from crawlstream.schemas.domains import Domains, bundled_suffix_list
from crawlstream.schemas.urls import canonical, hostname_of
from tests.support.suites import suite


def rows(name):
    lines = suite(f"crawler-commons/{name}").read_text(encoding="utf-8").split("\n")
    return list(csv.reader((line for line in lines if line.strip() and line[0] != "#"), skipinitialspace=True))


def requested(case):
    if case.get("failure") or case["protocol"] not in ("http:", "https:"):
        return None
    href = case["href"].partition("#")[0]
    return f"{case['protocol']}//{case['host']}{href[href.index('/', 8) :]}"


def test_web_platform_tests():
    cases = [case for case in json.loads(suite("wpt/urltestdata.json").read_bytes()) if isinstance(case, dict)]
    assert len(cases) == 888
    different = {
        case["input"]: url for case in cases if (url := canonical(case["input"], case["base"])) != requested(case)
    }
    invalid_punycode = [
        *(f"http://a.b.c.{prefix}--pokxncvks" for prefix in ("xn", "XN", "Xn")),
        *(f"http://10.0.0.{prefix}--pokxncvks" for prefix in ("xn", "XN", "xN")),
        "https://xn--/",
    ]
    assert different == dict.fromkeys(invalid_punycode)


def test_public_suffix_list():
    domains = Domains(bundled_suffix_list())
    lines = suite("psl/tests.txt").read_text(encoding="utf-8").splitlines()
    cases = [line.split() for line in lines if line and not line.startswith(("//", "null"))]
    assert len(cases) == 77
    different = {}
    for name, expected in cases:
        hostname = hostname_of(canonical(f"http://{name}/"))
        own_or_listed = hostname if expected == "null" else hostname_of(canonical(f"http://{expected}/"))
        if domains.of(hostname) != own_or_listed:
            different[name] = domains.of(hostname)
    assert different == {".example.com": "example.com", ".example.example": "example.example"}


def test_crawler_commons_invalid_urls():
    assert [canonical(url) for (url,) in rows("normalizer/invalidUrls.csv")] == [None, None]


def test_crawler_commons_resolving():
    cases = rows("url-utils/url-resolve.csv")
    assert len(cases) > 10
    for href, base, expected in cases:
        assert canonical(href, base or None) == canonical(expected)


def test_crawler_commons_normalizer():
    cases = rows("normalizer/weirdToNormalizedUrls.csv")
    assert len(cases) > 100
    rules = DedupRules([])
    different = [(url, form) for url, form in cases if (ours := canonical(url)) is None or rules.form(ours) != form]
    assert {url for url, _ in different if canonical(url) is None} == {
        *("file:///foo/bar.txt", "file:/path/index.html", "file:/var/www/html/////./bar/index.html"),
        *("file:/var/www/html/foo/../bar/index.html", "ftp:/", "ftp://foo.com/index.html"),
        *("http:////", "http:///////", "foo.com/index.html"),
    }
    kept_apart = {rules.form(ours).partition("://")[2] for url, _ in different if (ours := canonical(url))}
    assert kept_apart == {
        # repeated slashes
        *("foo.com//aa/bb/foo.html", "foo.com/aa//bb/foo.html", "foo.com/aa/bb//foo.html"),
        *("foo.com//aa//bb//foo.html", "foo.com////aa////bb//foo.html", "foo.com////aa////bb////foo.html"),
        # characters that a browser does not escape
        "x.com/?x[y]=1",
        *(f"www.example.com/a/b/search?q=foobar{character}" for character in "%^`|"),
        *("www.example.com/search?q=foobar%", "www.example.com/search?q=foobar%2", "www.example.com/p%zzw%v"),
        "www.last.fm/music/Prefuse+73/_/90%+of+My+Mind+Is+With+You",
        # an empty query, and a host's last dot
        *("example.com/?", "www.example.org./"),
        # the order of parameters, and empty ones
        *("example.com/?b=1&a=1", "foo.com/foo.html?b=1&a=1"),
        *(f"foo.com/index?{query}" for query in ("b=2&a=1", "a=1&b=", "b&a=1", "b=&a=1", "b=1&a=1&", "&b=1&a=1")),
        *("foo.com/index?&=1&a=1", "foo.com/index?=1&b=1&a=1"),
    }
