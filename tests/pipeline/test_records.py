import base64
import hashlib
from dataclasses import fields
from datetime import datetime

import pytest

from crawlstream.schemas.records import Links, Page, Seed, Unfetched
from tests.support.sites import Reply, page, text


def test_a_page_its_links_and_an_unfetched_url_have_every_field(pipeline, site):
    body = '<title>Caf\u00e9</title><p>Hello <a href="/next" rel="Next">on</a> <a href="//b.test/">out</a>'
    headers = [("Content-Type", "text/html; charset=utf-8"), ("Set-Cookie", "a=1"), ("Vary", "a"), ("Vary", "b")]
    web = site({"/": Reply(body, headers=headers), "/robots.txt": text("User-agent: *\nDisallow: /next")})
    seed = web.origin.removeprefix("http://")
    result = pipeline.crawl(Seed(seed, meta={"n": 2**70, "tag": "\u00e9"}))

    [found], [links], [unfetched] = result.pages, result.links, result.unfetched
    for record, kind in (found, Page), (links, Links), (unfetched, Unfetched):
        assert set(record) == {field.name for field in fields(kind)}
        assert (record["seed"], record["meta"]) == (seed, {"n": 2**70, "tag": "\u00e9"})
    assert (found["url"], found["status"], found["depth"], found["parent"]) == (web / "", 200, 0, None)
    assert (found["title"], found["text"], found["body"]) == ("Caf\u00e9", "Hello on out", body)
    assert found["content_hash"] == hashlib.sha256(body.encode()).hexdigest()
    assert found["body_bytes"] == len(body.encode())
    assert found["headers"]["vary"] == "a, b" and "set-cookie" not in found["headers"]
    assert [found[name] for name in ("truncated", "errors", "body_base64", "redirect_to", "robots")] == [None] * 5
    assert links["id"] == found["id"] != unfetched["id"]
    assert links["links"] == [
        {"url": web / "next", "text": "on", "rel": "next"},
        {"url": "http://b.test/", "text": "out", "rel": None},
    ]
    assert (unfetched["url"], unfetched["depth"], unfetched["parent"]) == (web / "next", 1, web / "")
    assert (unfetched["reason"], unfetched["detail"]) == ("robots_disallowed", "line 2: Disallow: /next")
    assert [(event["event"], event["run"]) for event in result.events] == [("started", 1), ("finished", 1)]
    for topic, record in ("pages", found), ("links", links), ("unfetched", unfetched):
        event_time = datetime.fromisoformat(record.get("fetched_at") or record["at"])
        assert result.timestamps[topic, record["id"]] == round(event_time.timestamp() * 1000)


def test_bodies_that_are_not_text_too_long_or_of_another_type(pipeline, site):
    png = b"\x89PNG\r\n\x1a\n\xff\x00"
    routes = {"/png": text(png, "image/png"), "/long": text("x" * 5000), "/pdf": text("%PDF-", "application/pdf")}
    web = site(routes)
    seeds = [web.origin + target for target in routes]
    result = pipeline.crawl(*seeds, max_body=1000, content_types="text/plain,image/*")
    assert (result.page(web / "png")["body"], base64.b64decode(result.page(web / "png")["body_base64"])) == (None, png)
    assert (result.page(web / "long")["body"], result.page(web / "long")["truncated"]) == ("x" * 1000, ["body"])
    skipped = result.page(web / "pdf")
    assert (skipped["status"], skipped["content_type"], skipped["body"]) == (200, "application/pdf", None)


@pytest.mark.parametrize("keep", ["none", "body", "text", "links"])
def test_keep_chooses_the_bulky_outputs_and_links_are_still_followed(pipeline, site, keep):
    web = site({"/": page("/a"), "/a": page()})
    result = pipeline.crawl(web / "", keep=keep)
    found = result.page(web / "")
    kept = {"body": found["body"], "text": found["text"], "links": result.links}
    assert [name for name, value in kept.items() if value] == [keep] * (keep != "none")
    assert result.urls == [web / "", web / "a"] and found["title"] == "A page"


def test_an_error_page_is_a_page_whose_links_are_not_followed(pipeline, site):
    web = site({"/": page("/a", status=404)})
    result = pipeline.crawl(web / "")
    assert (result.urls, result.pages[0]["status"], len(result.links)) == ([web / ""], 404, 1)


def test_a_link_that_is_too_long_gets_its_reason(pipeline, site):
    web = site({"/": page("/" + "x" * 20_000, "/a"), "/a": page("/" + "x" * 20_000)})
    result = pipeline.crawl(web / "")
    assert [(len(url), reason) for url, reason in result.reasons] == [(16_384, "url_too_long")]
