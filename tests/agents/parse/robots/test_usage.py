"""What robots.txt and tdmrep.json say of a URL's uses."""

import json
import random

import pytest

from crawlstream.agents.parse.robots import matching
from crawlstream.agents.parse.robots.rules import RulesCache, parse_robots
from crawlstream.agents.parse.robots.tdmrep import is_tdmrep, tdmrep_statement
from crawlstream.agents.parse.usage.statements import USES, usage_field

_LETTERS = {True: "y", False: "n", None: "-"}
ALL = "User-agent: *\n"
DRAFT_EXAMPLE = f"""{ALL}Allow: /
Disallow: /never/
Content-Usage: train-ai=n
Content-Usage: /ai-ok/ train-ai=y

User-Agent: ExampleBot
Allow: /
Content-Usage: train-ai=y
"""


def letters(statements):
    """For search, AI input and AI training."""
    usage = usage_field(list(filter(None, statements)))
    return "".join(_LETTERS[usage[use]] for use in USES)


def said(text, target="/", token="us"):
    rules = RulesCache().parse(b"", token, text.encode())
    return letters(lines.statement_for(target) for lines in rules.usage)


@pytest.mark.parametrize(
    ("lines", "target", "expected"),
    [
        ("Disallow: /x", "/", "---"),
        ("# Content-Signal: ai-train=no", "/", "---"),
        ("Content-Signal: search=yes,ai-train=no,use=reference", "/", "y-n"),
        ("content-signal:Search = YES; ai-input=No # ai-train=no", "/", "yn-"),
        ("Content-Signal: research=no, ai-train=nope, ai-input", "/", "---"),
        ("Content-Signal: ai-train=no, ai-train=yes", "/", "--n"),
        ("Content-Signal: ai-train=no\nContent-Signal: /blog/ search=yes", "/blog/a", "y-n"),
        ("Content-Signal: /blog/\tai-train=yes\nContent-Signal: ai-train=no", "/blog/a", "--y"),
        ("Content-Signal: /blog/ ai-train=no", "/blogs", "---"),
        ("Content-Signal: /*.pdf$ ai-input=no", "/a/b.pdf", "-n-"),
        ("Content-Signal: /é ai-input=no", "/%C3%A9t", "-n-"),
        ("Content-Usage: train-ai=n, ai-use=y;why=1, search=y, other=n", "/", "yyn"),
        ("Content-Usage: train-ai=n\nContent-Usage: /blog/ search=y", "/blog/a", "y--"),
        ("Content-Usage: train-ai=n\nContent-Usage: /blog/", "/blog/a", "---"),
        ("Content-Usage: /a train-ai=n\nContent-Usage: /a train-ai=y, search=y", "/a", "y-n"),
        ("Content-Usage: /a* train-ai=y\nContent-Usage: /ab train-ai=n", "/ab", "--n"),
        ("Content-Usage: train-ai=n, train-ai=y", "/", "--y"),
        ('Content-Usage: train-ai=y, train-ai, search=n, search="n"', "/", "---"),
        ("Content-Usage: Train-AI=n, search=n", "/", "---"),
        ("Content-Usage: train-ai=(n), search=no", "/", "---"),
        ("Content-Usage: all=n, search=y", "/", "ynn"),
        ("Content-Usage: train-ai=y, train-genai=n", "/", "--n"),
        ("Content-Usage: train-ai=y\nContent-Signal: ai-train=no", "/", "--n"),
    ],
)
def test_lines(lines, target, expected):
    assert said(ALL + lines, target) == expected


def test_the_example_of_the_draft():
    assert said(DRAFT_EXAMPLE, "/test") == "--n"
    assert said(DRAFT_EXAMPLE, "/ai-ok/test") == "--y"
    assert said(DRAFT_EXAMPLE, "/test", "examplebot") == "--y"
    assert said(DRAFT_EXAMPLE, "/test", "examplebot us") == "--n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{ALL}Content-Signal: search=no\nAllow: /\nUser-agent: us\nAllow: /", "---"),
        (f"{ALL}User-agent: other\nContent-Signal: search=no", "n--"),
        (f"{ALL}Content-Signal: search=yes\n\nUser-agent: other\nContent-Signal: search=no", "y--"),
        (f"{ALL}Allow: /\n{ALL}Content-Signal: search=no", "n--"),
        (f"Content-Signal: search=no\n{ALL}Allow: /", "n--"),
        (f"Content-Usage: search=n\n{ALL}Allow: /", "---"),
    ],
)
def test_groups(text, expected):
    assert said(text) == expected


def test_only_content_usage_ends_a_list_of_agents():
    def refusal(line):
        return parse_robots(f"{ALL}{line}\nUser-agent: other\nDisallow: /".encode(), "us").refusal("/")

    assert refusal("Content-Signal: search=yes")
    assert not refusal("Content-Usage: search=y")


def test_a_url_that_is_too_costly_to_match_gets_every_reservation(monkeypatch):
    monkeypatch.setattr(matching, "MAX_MATCH_STEPS", 0)
    assert said(f"{ALL}Content-Usage: /*a search=y\nContent-Usage: /b train-ai=n", "/a") == "y-n"


def tdmrep(*rules):
    return json.dumps([{"location": location, "tdm-reservation": value} for location, value in rules]).encode()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (tdmrep(("/", 1)), "-nn"),
        (tdmrep(("/other", 1)), "---"),
        (tdmrep(("/a/*.jpg$", 0), ("/", 1)), "-yy"),
        (tdmrep(("/", 1), ("/a/", 0)), "-nn"),
        (tdmrep(("/", 0), ("/", 1), ("/a/b.jpg$", 1)), "-yy"),
        (tdmrep(("/a", 2), ("/", 1)), "---"),
        (tdmrep((None, 0), ("$", 0), ("a/", "1")), "-nn"),
        (tdmrep(("*", True)), "-nn"),
        (b"\xef\xbb\xbf" + tdmrep(("/", 1))[1:-1], "-nn"),
    ],
)
def test_tdmrep(body, expected):
    assert letters([tdmrep_statement(body, "/a/b.jpg")]) == expected


@pytest.mark.parametrize("body", [b"", b"<!doctype html>", b"null", b"[1, [], {}]", b"[" * 100_000, b'["\xff"]'])
def test_what_is_no_tdmrep(body):
    assert not is_tdmrep(body)


def test_any_line_can_be_read():
    chance = random.Random(1)
    pieces = [*'/*$ =,;:()"?@%\\-.1yné\0\t', "train-ai", "search", "yes", "9" * 20]
    for _ in range(2000):
        value = "".join(chance.choices(pieces, k=chance.randrange(8)))
        assert len(said(f"{ALL}Content-Usage: {value}\nContent-Usage: search={value}\nContent-Signal: {value}")) == 3
        assert letters([tdmrep_statement(tdmrep((value, 1)), "/")]) in ("---", "-nn")
