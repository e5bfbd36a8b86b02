"""Hostile and very large pages, each read as a worker does, with its text and for its links alone."""

import pytest

from crawlstream.agents.parse import processes, reader, reading
from crawlstream.agents.parse.directives import MAX_DIRECTIVES
from crawlstream.agents.parse.links import MAX_LINKS
from crawlstream.agents.parse.reader import PageReader
from crawlstream.agents.parse.request import PAGE
from crawlstream.agents.parse.source import INLINE_BYTES, INLINE_TAGS, MAX_HTML_BYTES
from crawlstream.agents.parse.text import MAX_LINK_TEXT_CHARS, MAX_TEXT_CHARS, MAX_TITLE_CHARS
from crawlstream.schemas.options import JobOptions
from crawlstream.schemas.urls import MAX_URL_LENGTH

MIB = 2**20
FIRST, LAST = b"<!doctype html><meta charset=utf-8><a href=/first>first</a>", b"<a href=/last>last</a>"
URL = "http://a.example/"
HTML = {"content-type": "text/html"}


def read(body, keep, headers=HTML):
    page_reader = PageReader(JobOptions(keep=keep), "bot")
    return page_reader.read(page_reader.request(URL, 200, headers, body))


def read_both_ways(body, content_type="text/html", **headers):
    pages = [read(body, keep, {"content-type": content_type, **headers}) for keep in (("text", "links"), ())]
    return [
        {
            "ends": [url[17:40] for url in page.follow[:1] + page.follow[-1:]],
            "links": len(page.follow),
            "title": len(page.title or ""),
            "text": len(page.text or ""),
            "link_text": max((len(link["text"] or "") for link in page.links), default=0),
            "robots": len(page.robots),
            "canonical": page.canonical,
            "truncated": page.truncated,
            "errors": " ".join(page.errors),
        }
        for page in pages
    ]


def numbered(pattern, count):
    return b"".join(pattern % number for number in range(count))


@pytest.mark.parametrize(
    ("body", "in_process"),
    [
        (b"x" * INLINE_BYTES, False),
        (b"x" * (INLINE_BYTES + 1), True),
        (b"<p>" * INLINE_TAGS, False),
        (b"<p>" * (INLINE_TAGS + 1), True),
    ],
    ids=["most bytes", "more bytes", "most tags", "more tags"],
)
def test_only_small_pages_are_parsed_in_the_worker(body, in_process):
    assert PageReader(JobOptions()).request(URL, 200, HTML, body).is_costly == in_process


ODD_MARKUP = {
    "nested blocks": lambda: b"<div>" * 100_000,
    "nested tables": lambda: b"<table><td>" * 20_000,
    "nested drawings": lambda: b"<svg>" * 100_000,
    "attributes": lambda: b"<p" + numbered(b" a%d", 60_000) + b">",
    "copied attribute": lambda: b"<p><b id=" + b"x" * 100_000 + b">" + b"<p>x" * 20_000,
}


@pytest.mark.parametrize("name", ODD_MARKUP)
def test_deep_or_wide_markup_is_read_whole(name):
    for page in read_both_ways(FIRST + ODD_MARKUP[name]() + LAST):
        assert (page["ends"], page["truncated"], page["errors"]) == (["first", "last"], [], "")


def test_markup_bomb_is_cut_and_marked_after_the_links_before_it(monkeypatch):
    monkeypatch.setattr(reader, "page_cpu_limit", lambda size: 0.3)
    full, lean = read_both_ways(FIRST + b"<p>" + numbered(b"<b id=%d>", 3000) + b"<p>x" * 500_000 + LAST)
    assert (full["ends"], full["truncated"]) == (["first", "first"], ["text", "links"])
    assert (lean["ends"], lean["truncated"]) == (["first", "first"], ["links"])
    causes = ("it took more than 0.3 s", "it takes too much memory")
    assert full["errors"].removeprefix("the page was read only in part: ") in causes


def test_content_that_takes_too_long_costs_only_itself(monkeypatch):
    monkeypatch.setattr(reader, "cpu_limit", lambda size: 0.001)
    page = read(FIRST + b"<p>Some words of a paragraph." * 20_000 + LAST, ("text", "markdown"))
    assert (page.markdown, page.errors) == (None, ["the main content could not be read: it took more than 0.001 s"])
    assert len(page.follow) == 2 and page.text.endswith("last")


def test_the_start_of_a_page_is_read_if_no_process_can_be_started(monkeypatch):
    def refuse(request):
        raise OSError("Too many open files")

    monkeypatch.setattr(processes, "run", refuse)
    page = read(FIRST + b"<p>" * 5000 + LAST, ())
    assert (page.follow, page.truncated) == ([URL + "first"], ["links"])
    assert page.errors == ["the page was read only in part: Too many open files"]


def test_a_page_whose_start_ends_every_process_is_not_tried_in_the_worker(monkeypatch):
    def crash(request):
        raise processes.ProcessEndedError("its process ended with status -11", PAGE)

    monkeypatch.setattr(processes, "run", crash)
    page = read(FIRST + b"<p>" * 5000, ())
    assert (page.content_type, page.follow, page.truncated) == ("text/html", [], ["links"])
    assert page.errors == ["the page could not be read: its process ended with status -11"]


def test_a_fault_in_the_worker_is_noted_and_logged(monkeypatch, caplog):
    monkeypatch.setattr(reading, "read_tags", None)
    assert read(FIRST, ()).errors == ["the page could not be read: TypeError"]
    assert "Traceback" in caplog.text


def test_a_fault_in_a_child_process_is_logged_by_the_worker(caplog):
    request = PageReader(JobOptions()).request(URL, 200, HTML, FIRST)
    request.rules = [("rule 1", b"no rule")]
    request.page_seconds = 5
    assert processes.run(request).errors == ["the page could not be read: ValidationError"]
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("opener", [b"<!--", b"<script>", b"<svg>", b"<a "])
def test_unfinished_markup_is_not_searched_again_and_again(opener):
    for page in read_both_ways(FIRST + opener * ((MIB - 100) // len(opener))):
        assert page["ends"] == ["first", "first"]


def test_links_a_page():
    for page in read_both_ways(numbered(b"<a href=%d></a>", MAX_LINKS + 1)):
        assert (page["links"], page["ends"]) == (MAX_LINKS, ["0", str(MAX_LINKS - 1)])
        assert (page["truncated"], page["errors"]) == (["links"], "")


def test_long_base_is_not_repeated_without_end():
    for page in read_both_ways(b"<base href=/" + b"b" * 15_000 + b"/>" + numbered(b"<a href=%d></a>", 20_000)):
        assert 100 < page["links"] < 1000
        assert (page["truncated"], page["errors"]) == (["links"], "")


def test_size_of_html():
    for page in read_both_ways(FIRST + (b"<!--" + b" " * 1000 + b"-->") * (MAX_HTML_BYTES // 1000) + LAST):
        assert (page["ends"], page["errors"][-24:]) == (["first", "first"], "it is longer than 32 MiB")
        assert "links" in page["truncated"]


@pytest.mark.parametrize("content_type", ["text/html", "text/plain"])
def test_length_of_text(content_type):
    full, _ = read_both_ways(b"some words " * MIB, content_type)
    assert (full["text"], full["truncated"], full["errors"]) == (MAX_TEXT_CHARS, ["text"], "")


def test_short_fields():
    body = b"<title>%s</title><a href=/a>%s</a>" % (b"t " * 50_000, b"w " * 50_000)
    full, lean = read_both_ways(body + b"<link rel=canonical href=%s>" % (b"c" * MAX_URL_LENGTH))
    assert (full["title"], full["link_text"], full["canonical"]) == (MAX_TITLE_CHARS, MAX_LINK_TEXT_CHARS, None)
    assert (full["truncated"], lean["truncated"]) == (["title", "canonical", "link_text"], ["title", "canonical"])


def test_nofollow_counts_after_any_number_of_directives():
    body = FIRST + numbered(b"<meta name=robots content=x%d>", 5000) + b"<meta name=robots content=nofollow>"
    for page in read_both_ways(body):
        assert (page["robots"], page["links"], page["truncated"]) == (MAX_DIRECTIVES, 0, ["robots"])


def test_long_headers():
    headers = {"link": "</first>; rel=next, " + "<" * 30_000, "x-robots-tag": "a:" * 15_000, "refresh": "0" * 30_000}
    for page in read_both_ways(LAST, content_type="text/html" + ';a="' * 5000, **headers):
        assert (page["ends"], page["errors"]) == (["first", "last"], "")
