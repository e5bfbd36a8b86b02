"""Small sites that break crawlers, as data. `reported` are modelled on public bug reports; `neighbours` follow from
the same rules. A new case is a new line: a `seed`, `routes` by request target, and what to `expect`.
"""

import base64
import contextlib
import json
from pathlib import Path

import pytest

from tests.support.sites import Reply, Site

CASES = [
    json.loads(line)
    for file in sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
    for line in file.read_bytes().splitlines()
]


def reply_of(route, origin):
    if "raw_b64" in route:
        return Reply(raw=base64.b64decode(route["raw_b64"]))
    body = base64.b64decode(route["body_b64"]) if "body_b64" in route else route["body"].replace("{origin}", origin)
    return Reply(body, route["status"], [(name, value.replace("{origin}", origin)) for name, value in route["headers"]])


@pytest.fixture(scope="module")
def crawled(_running):
    """All of them in one job."""
    with contextlib.ExitStack() as stack:
        sites = {case["id"]: stack.enter_context(Site()) for case in CASES}
        for case in CASES:
            site = sites[case["id"]]
            site.routes |= {target: reply_of(route, site.origin) for target, route in case["routes"].items()}
        return sites, _running.crawl(*(sites[case["id"]].origin + case["seed"] for case in CASES), sitemaps=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(crawled, case):
    site, result, expect = crawled[0][case["id"]], crawled[1], case["expect"]
    assert site.log and set(expect.get("requested", ())) <= set(site.targets), case["why"]
    assert not set(expect.get("not_requested", ())) & set(site.targets), case["why"]
    for target in expect.get("requested_once", ()):
        assert site.targets.count(target) == 1, case["why"]
    for target, title in expect.get("title", {}).items():
        assert result.page(site.origin + target)["title"] == title, case["why"]
    for target, words in expect.get("text_contains", {}).items():
        assert words in result.page(site.origin + target)["text"], case["why"]
