"""The public suites. Each difference that is pinned here is explained in docs/urls-and-robots.md."""

import base64
import json

import pytest

from crawlstream.agents.parse.robots.rules import parse_robots
from crawlstream.schemas.urls import canonical, target_of
from tests.support.suites import suite

BOM_FILE = ("bot", ["/profile", "/a/output/print"], ["/"], None, 1)
# File: rows of token, forbidden, permitted, delay, number of sitemaps. The suite holds only the inputs.
CRAWLER_COMMONS = {
    "astore.amazon.com-robots.txt": [("bot", [], ["/"], 5, 0)],
    "crawl-delay-group-merging.txt": [
        ("mybot", ["/private/"], ["/"], 10, 0),
        ("yourbot", ["/private/", "/login/"], ["/"], None, 0),
        ("bot", [], ["/private/"], 30, 0),
    ],
    "directive-typos-robots.txt": [
        ("bot1", ["/dissalow/"], ["/desallow/"], None, 0),
        ("bot2", ["/useragent/", "/useg-agent/"], [], None, 0),
        ("bot3", [], ["/useg-agent/"], None, 0),
        ("bot4", ["/useragent-no-colon/"], [], None, 0),
    ],
    "dos-line-endings.txt": [("bot", [], ["/"], 1, 0)],
    "extended-standard-robots.txt": [("bot1", [], ["/"], None, 0)],
    "extension-robots.txt": [("mybot", ["/private/"], ["/secret/", "/admin/"], None, 1)],
    "extensions-group-merging.txt": [
        ("mybot", ["/private/", "/login/"], ["/"], None, 0),
        ("bot", ["/"], ["/llms.txt"], None, 0),
    ],
    "format-errors-robots.txt": [
        ("bot1", ["/whitespace-before-colon/", "/no-colon/"], ["/"], None, 1),
        ("bot2", ["/no-colon-useragent/"], ["/"], None, 1),
        ("bot3", ["/"], ["/whitespace-before-colon"], None, 1),
    ],
    "malformed-path.txt": [("bot", ["/wiki/Wikipedia_talk%3Mediation_Committee/"], ["/wiki/"], None, 0)],
    "many-user-agents.txt": [("BackDoorBot", ["/"], [], None, 0), ("bot2", [], ["/"], None, 0)],
    "merge-rules.txt": [("wget", ["/tmp/bar"], ["/foo/bar"], None, 0), ("bot", ["/foo/bar"], ["/"], None, 0)],
    "precedence-of-rules.txt": [
        ("testy", ["/foo", "/foo/b"], ["/foo/bar"], None, 0),
        ("wget", ["/"], ["/foo", "/index.html"], None, 0),
    ],
    "relative-sitemap-robots.txt": [("bot", ["/files/"], ["/"], None, 1)],
    "rfc9309-example-longest-match-robots.txt": [
        ("foobot", ["/example/page/disallowed.gif"], ["/example/page/"], None, 0)
    ],
    "rfc9309-example-rule-group-merging.txt": [
        ("examplebot", ["/foo", "/bar", "/baz"], ["/"], None, 0),
        ("bot", ["/foo", "/bar"], ["/baz"], None, 0),
    ],
    "rfc9309-example-simple-robots.txt": [
        ("bot", ["/a.gif", "/example/"], ["/publications/a.gif"], None, 0),
        ("foobot", ["/"], ["/example/page.html", "/example/allowed.gif"], None, 0),
        ("bazbot", ["/example/page.html"], ["/a.gif"], None, 0),
        ("quxbot", [], ["/example/"], None, 0),
    ],
    "robots-with-utf16be-bom.txt": [BOM_FILE],
    "robots-with-utf16le-bom.txt": [BOM_FILE],
    "robots-with-utf8-bom.txt": [BOM_FILE],
    "sitemap-robots-dedup.txt": [("bot", [], ["/"], None, 1)],
    "sitemap-robots.txt": [("bot", [], ["/"], None, 2)],
    "twitter.com-robots.txt": [("googlebot", ["/a?b"], ["/a"], None, 0), ("msnbot", ["/a/with_friends"], [], 10, 0)],
    "wildcards.txt": [("bot", ["/gp/cart"], ["/"], None, 8)],
    "www.flot.com-robots.txt": [("bot", ["/img/"], ["/"], None, 1)],
}


def test_every_crawler_commons_file_is_covered():
    assert {path.name for path in suite("crawler-commons/robots").iterdir()} == CRAWLER_COMMONS.keys()


@pytest.mark.parametrize("name", CRAWLER_COMMONS)
def test_crawler_commons(name):
    for token, forbidden, permitted, delay, sitemaps in CRAWLER_COMMONS[name]:
        rules = parse_robots(suite(f"crawler-commons/robots/{name}").read_bytes(), token)
        assert [target for target in forbidden + permitted if rules.refusal(target) is None] == permitted
        assert (rules.crawl_delay, len(rules.sitemaps)) == (delay, sitemaps)


def test_google_specification():
    cases = list(map(json.loads, suite("robotstxt-spec-test/expectations.jsonl").read_bytes().splitlines()))
    assert len(cases) == 146
    different = []
    for case in cases:
        rules = parse_robots(base64.b64decode(case["robotstxt_b64"]), case["useragent"])
        allowed = rules.refusal(target_of(canonical(case["url"], "http://a.example/"))) is None
        if allowed != case["allowed"]:
            different.append((case["url"], allowed))
    assert different == [
        ("http://foo.com/allowed-slash/", False),
        ("http://foo.bar/foo/bar/ツ", True),
        ("http://foo.bar/foo/bar/ツ", True),
        ("http://foo.bar/foo/bar/baz", True),
    ]
