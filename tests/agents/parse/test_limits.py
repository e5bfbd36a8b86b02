"""Each page is read in a child process under a memory cap, with its text and for its links alone."""

import json
import subprocess
import sys

import pytest

from crawlstream.agents.parse.directives import MAX_DIRECTIVES
from crawlstream.agents.parse.document import MAX_HTML_BYTES
from crawlstream.agents.parse.links import MAX_LINKS
from crawlstream.agents.parse.scan import MAX_SCAN_BYTES
from crawlstream.agents.parse.text import MAX_LINK_TEXT_CHARS, MAX_TEXT_CHARS, MAX_TITLE_CHARS
from crawlstream.agents.parse.tree import MAX_ATTRIBUTES, MAX_DEPTH
from crawlstream.schemas.urls import MAX_URL_LENGTH

MIB = 2**20
FIRST, LAST = b"<!doctype html><meta charset=utf-8><a href=/first>first</a>", b"<a href=/last>last</a>"
READER = """
import json, resource, sys
from crawlstream.agents.parse.document import read_document
body = sys.stdin.buffer.read()
cap, headers = json.loads(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (cap * 2**20,) * 2)
for wanted in (True, False):
    page = read_document("http://a.example/", headers, body, token="bot", want_text=wanted, want_link_text=wanted)
    print(json.dumps({
        "ends": [url[17:40] for url in page.follow[:1] + page.follow[-1:]],
        "links": len(page.follow),
        "title": len(page.title or ""),
        "text": len(page.text or ""),
        "link_text": max((len(link["text"] or "") for link in page.links), default=0),
        "robots": len(page.robots),
        "canonical": page.canonical,
        "truncated": page.truncated,
        "errors": " ".join(page.errors),
    }))
"""


def read_under_cap(body, mebibytes=96, content_type="text/html", **headers):
    arguments = json.dumps([mebibytes, {"content-type": content_type, **headers}])
    output = subprocess.check_output([sys.executable, "-c", READER, arguments], input=body)
    return list(map(json.loads, output.splitlines()))


def numbered(pattern, count):
    return b"".join(pattern % number for number in range(count))


def test_deepest_nesting_and_widest_tag_are_read_whole():
    body = FIRST + b"<div>" * (MAX_DEPTH - 3) + b"<p" + numbered(b" a%d", MAX_ATTRIBUTES) + b">" + LAST
    for page in read_under_cap(body):
        assert (page["ends"], page["truncated"], page["errors"]) == (["first", "last"], [], "")


BOMBS = {
    "nested blocks": (lambda: b"<div>" * 100_000, "nested more than 2048 deep"),
    "nested tables": (lambda: b"<table><td>" * 50_000, "nested more than 2048 deep"),
    "nested drawings": (lambda: b"<svg>" * 100_000, "nested more than 2048 deep"),
    "attributes": (lambda: b"<p" + numbered(b" a%d", 60_000) + b">", "more than 1024 attributes"),
    "copied elements": (lambda: b"<p>" + numbered(b"<b id=%d>", 1000) + b"<p>x" * 20_000, "the tree takes more"),
    "copied attribute": (lambda: b"<p><b id=" + b"x" * 100_000 + b">" + b"<p>x" * 20_000, "the tree takes more"),
    "searches": (lambda: b"<span>" * 2000 + b"</p></x></li>" * 50_000, "takes too long"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_markup_bomb_is_cut_and_marked_after_the_links_before_it(name):
    markup, cause = BOMBS[name]
    full, lean = read_under_cap(FIRST + markup() + LAST)
    assert (full["ends"], full["truncated"]) == (["first", "first"], ["text", "links"])
    assert cause in full["errors"]
    # With no tree there is no limit to meet.
    assert (lean["ends"], lean["truncated"]) in ((["first", "last"], []), (["first", "first"], ["links"]))


def test_largest_tree():
    for page in read_under_cap(FIRST + b"<wbr a b c d>" * 400_000 + LAST, 400):
        assert (page["ends"], page["errors"][-32:]) == (["first", "first"], "the tree takes more than 256 MiB")


@pytest.mark.parametrize("opener", [b"<!--", b"<script>", b"<svg>", b"<a "])
def test_unfinished_markup_is_not_searched_again_and_again(opener):
    for page in read_under_cap(FIRST + opener * ((MAX_SCAN_BYTES - 100) // len(opener))):
        assert page["ends"] == ["first", "first"]


def test_links_a_page():
    for page in read_under_cap(numbered(b"<a href=%d></a>", MAX_LINKS + 1), 256):
        assert (page["links"], page["ends"]) == (MAX_LINKS, ["0", str(MAX_LINKS - 1)])
        assert (page["truncated"], page["errors"]) == (["links"], "")


def test_long_base_is_not_repeated_without_end():
    for page in read_under_cap(b"<base href=/" + b"b" * 15_000 + b"/>" + numbered(b"<a href=%d></a>", 20_000)):
        assert 100 < page["links"] < 1000
        assert (page["truncated"], page["errors"]) == (["links"], "")


def test_size_of_html():
    for page in read_under_cap(FIRST + (b"<!--" + b" " * 1000 + b"-->") * (MAX_HTML_BYTES // 1000) + LAST, 256):
        assert (page["ends"], page["errors"][-24:]) == (["first", "first"], "it is longer than 32 MiB")
        assert "links" in page["truncated"]


@pytest.mark.parametrize("content_type", ["text/html", "text/plain"])
def test_length_of_text(content_type):
    full, _ = read_under_cap(b"some words " * MIB, 160, content_type)
    assert (full["text"], full["truncated"], full["errors"]) == (MAX_TEXT_CHARS, ["text"], "")


def test_short_fields():
    body = b"<title>%s</title><a href=/a>%s</a>" % (b"t " * 50_000, b"w " * 50_000)
    full, lean = read_under_cap(body + b"<link rel=canonical href=%s>" % (b"c" * MAX_URL_LENGTH))
    assert (full["title"], full["link_text"], full["canonical"]) == (MAX_TITLE_CHARS, MAX_LINK_TEXT_CHARS, None)
    assert (full["truncated"], lean["truncated"]) == (["title", "canonical", "link_text"], ["title", "canonical"])


def test_nofollow_counts_after_any_number_of_directives():
    body = FIRST + numbered(b"<meta name=robots content=x%d>", 5000) + b"<meta name=robots content=nofollow>"
    for page in read_under_cap(body):
        assert (page["robots"], page["links"], page["truncated"]) == (MAX_DIRECTIVES, 0, ["robots"])


def test_long_headers():
    headers = {"link": "</first>; rel=next, " + "<" * 30_000, "x-robots-tag": "a:" * 15_000, "refresh": "0" * 30_000}
    for page in read_under_cap(LAST, content_type="text/html" + ';a="' * 5000, **headers):
        assert (page["ends"], page["errors"]) == (["first", "last"], "")
