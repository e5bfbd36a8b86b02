"""A domain's duplicate index: which pages are originals as pages change, and the rows that it stores."""

import random
from pathlib import Path

import pytest

from crawlstream.agents.tables.duplicates import forget_original
from crawlstream.agents.tables.seen import URL_KEY_BYTES, seen_key
from crawlstream.schemas.messages import Task
from tests.agents.policies.duplicates.pages import html, links, prose, templated, words

PINNED = Path(__file__).with_name("format-1.txt")
MODES = pytest.mark.parametrize("mode", ["exact", "near"])


def story(number, banner=0):
    return html(f"<p>{words(banner, 5)}</p>", prose(f"story {number}", 90))


@MODES
def test_jobs_and_domains_are_apart_but_hosts_are_not(crawl, mode):
    crawl.use(duplicates=mode)
    assert [crawl(url, story(1)) for url in ("one", "b.test/", "www.a.test/")] == [None, None, "one"]
    crawl.use("another", duplicates=mode)
    assert crawl("two", story(1)) is None


@MODES
def test_an_original_stays_one_when_fetched_again_in_any_spelling(crawl, mode):
    crawl.use(duplicates=mode)
    urls = "one", "two", "one", "one?utm_source=x", "two"
    assert [crawl(url, story(1)) for url in urls] == [None, "one", None, None, "one"]


def test_an_original_stays_one_when_its_banner_changes(crawl):
    assert [crawl(url, story(1, n)) for n, url in enumerate("abab")] == [None, "a", None, "a"]


@MODES
def test_a_changed_page_is_no_original_of_its_old_content_and_its_rows_do_not_grow(crawl, mode):
    crawl.use(duplicates=mode)
    crawl("first", story("first"))
    crawl("news", story(0))
    count = len(crawl.rows())
    assert not any(crawl("news", story(n)) for n in range(1, 30))
    assert len(crawl.rows()) == count
    assert (crawl("old", story(0)), crawl("new", story(29))) == (None, "news")


@MODES
@pytest.mark.parametrize("seed", range(4))
def test_whatever_changes_a_label_names_an_original_with_that_content(crawl, mode, seed):
    crawl.use(duplicates=mode)
    rng = random.Random(seed)
    shows = {}
    labels = {}
    for _ in range(250):
        url = rng.choice("abcdefgh")
        number = rng.randrange(5)
        if rng.random() < 0.1:
            crawl.duplicates.forget(crawl.job, f"http://a.test/{url}")
            shows[url] = None
            crawl.rows()
            continue
        found = crawl(url, story(number, rng.randrange(3)))
        shows[url] = number
        labels[url] = found
        assert found is None or (found != url and shows[found] == number and labels[found] is None)
    assert any(labels.values())
    for url in shows:
        forget_original(crawl.table, crawl.job.id, seen_key(crawl.job, Task(crawl.job.id, f"http://a.test/{url}")))
    assert not crawl.rows()


def test_the_work_for_a_page_does_not_grow_with_similar_pages(crawl, monkeypatch):
    reads = []
    get = crawl.table.get
    monkeypatch.setattr(crawl.table, "get", lambda key: reads.append(key) or get(key))
    for n in range(200):
        reads.clear()
        common = "".join(prose(k, 15) for k in random.Random(n).sample(range(40), 15))
        assert crawl(f"{n}", templated(common + prose(f"own {n}", 60))) is None
        assert len(reads) < 60
    rows = crawl.rows()
    assert len(rows) <= 200 * 5 + 4
    assert all(key.startswith(crawl.job.id + b"d") and len(key) != URL_KEY_BYTES for key in rows)


def test_nothing_is_written_for_a_deleted_job(crawl):
    crawl.job.deleted = True
    assert crawl("one", story(1)) is None and not crawl.rows()


def test_a_job_can_change_its_mode(crawl):
    crawl.use(duplicates="exact")
    crawl("one", story(1))
    crawl.use(duplicates="near")
    assert [crawl("two", story(1)), crawl("one", story(1)), crawl("three", story(1, 1))] == ["one", None, "one"]


def test_the_stored_rows_never_change(crawl):
    text = f"<h1>Pinned</h1><p>One sentence. Another，at 10:11:12</p>{links('/a?sid=123456')}"
    crawl("one", html(text, "<p>The first page of this name</p>"))
    crawl("two", html(text, f"<p>{'the second page has no punctuation ' * 8}</p>"))
    assert [f"{key.hex()} {row.hex()}" for key, row in crawl.rows().items()] == PINNED.read_text().splitlines()
