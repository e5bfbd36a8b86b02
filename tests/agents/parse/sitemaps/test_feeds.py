import json
from datetime import UTC, datetime

import pytest

from crawlstream.agents.parse.sitemaps import SitemapError, looks_like_sitemap, read_sitemap

HERE = "https://a.example/feed"


def test_a_json_feed_is_told_by_its_version_wherever_that_stands():
    items = [
        {"id": "1", "url": "/one", "date_published": "2024-03-05T00:00:00Z", "content_text": "x" * 9000},
        {"id": "https://a.example/two", "external_url": "https://b.example/"},
        {"id": 3, "url": None},
        "no item",
    ]
    body = json.dumps({"items": items, "version": "https://jsonfeed.org/version/1"}).replace("/", "\\/").encode()
    assert looks_like_sitemap(body, "application/json", allow_text=False)
    assert not looks_like_sitemap(json.dumps({"items": items}).encode(), "application/json", allow_text=True)
    assert [(entry.url, entry.modified) for entry in read_sitemap(body, HERE)] == [
        ("https://a.example/one", datetime(2024, 3, 5, tzinfo=UTC).timestamp()),
        ("https://a.example/two", None),
    ]
    with pytest.raises(SitemapError, match="not valid"):
        list(read_sitemap(body[:-9], HERE))


def test_an_atom_entry_with_no_link_is_its_id_if_that_is_a_url():
    entries = ["<id>https://a.example/1</id>", "<id>tag:a.example,2024:2</id>", '<id>http://x/</id><link href="/3"/>']
    body = f"<feed><id>https://a.example/</id>{''.join(f'<entry>{each}</entry>' for each in entries)}</feed>"
    assert [entry.url for entry in read_sitemap(body.encode(), HERE)] == ["https://a.example/1", "https://a.example/3"]


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("Aug 15, 2019", "2019-08-15"),
        ("Thursday, August 15, 2019 - 10:30", "2019-08-15"),
        ("Thu, 08/15/2019 - 10:30", "2019-08-15"),
        ("15 Aug 2019", "2019-08-15"),
        ("2019/6/29 15:07:41", "2019-06-29"),
        ("2019-06-29 15:07:41 CST", "2019-06-29"),
        ("29.06.2019", "2019-06-29"),
        ("2019年6月29日", "2019-06-29"),
        ("Do, 17 Okt 2019 10:30:00 +0200", "2019-10-17"),
        ("1565865000", "2019-08-15"),
        ("03/04/2019", "2019-04-03"),
        ("soon", None),
    ],
)
def test_dates_that_are_written_for_people(written, day):
    body = f"<rss><item><link>/x</link><pubDate>{written}</pubDate></item></rss>".encode()
    [entry] = read_sitemap(body, HERE, any_date_form=True)
    assert (entry.modified and datetime.fromtimestamp(entry.modified, UTC).date().isoformat()) == day
