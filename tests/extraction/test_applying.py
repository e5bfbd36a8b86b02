"""What `extract` changes, counts and refuses, as a command and in Python."""

import dataclasses
import json
import subprocess
import sys

import click
import pyarrow.parquet as pq
import pytest

import crawlstream
from crawlstream import CrawlstreamError, InputError, Page
from crawlstream.extraction.extractor import CUT, NOT_KEPT
from tests.export.samples import csv_rows, written
from tests.extraction.stored import extracted, lines, page, run

RULES = """
[[rules]]
name = "shelf"
urls = '/[01]$'
[rules.fields]
name = "h1"
price = { css = "b", steps = ["number"] }
stock = { css = ".stock", default = "unknown" }
goods = { css = "li", fields = { label = "a", wrong = "i" } }
"""
SHELVES = [page(0, b"<h1>Tea</h1><b>$2</b><li><a>A</a><li><a>B</a>"), page(1, b"<b>free</b>"), page(2)]


@pytest.fixture
def config(tmp_path):
    (tmp_path / "job.toml").write_text(RULES)
    return tmp_path / "job.toml"


def stdin_of(pages):
    return b"\n".join(lines(pages))


def test_only_the_rules_own_traces_change(config):
    kept = b'{"later":1.10,"meta":{"n":123456789012345678901234567890,"e":"\\u00e9"},'
    first = extracted("-", "--config", config, "--extract", "x=i", stdin=stdin_of(SHELVES))[0][1]
    [old] = first["errors"]
    assert "price" in old
    del first["meta"]
    first |= {"errors": ["the headers have no end", old, CUT], "truncated": ["title", "fields"]}
    output = run("-", "-o", "-", "--extract", "b=b", stdin=kept + lines([first])[0][1:]).stdout_bytes
    assert output.startswith(kept)
    new = {"fields": {"b": "free"}, "errors": ["the headers have no end"], "truncated": ["title"]}
    assert list(json.loads(output).items())[2:] == list((first | new).items())


def test_the_report_shows_a_wrong_selector(config):
    found, said = extracted("-", "--config", config, stdin=stdin_of(SHELVES))
    assert found[2]["fields"] is None
    assert said.splitlines() == [
        "The rules apply to 2 of 3 pages.",
        "  name         found on 1 of 2 pages",
        "  price        found on 1 of 2 pages",
        "  stock        differs from its default on 0 of 2 pages",
        "  goods        found on 1 of 2 pages",
        "  goods.label  found on 1 of 1 page",
        "  goods.wrong  found on 0 of 1 page",
        f"A rule failed on 1 page, such as http://a.test/1: {found[1]['errors'][0]}",
        "Wrote 3 pages to standard output.",
    ]


def typed(kind, **more):
    return {"content_type": kind, "headers": {"content-type": kind} | {k.replace("_", "-"): v for k, v in more.items()}}


@pytest.mark.parametrize(
    ("stored", "note"),
    [
        (page(truncated=["body"]), CUT),
        (page(truncated=["body"], body_bytes=9000), CUT),
        (page(body=b"", truncated=["body"], body_bytes=9000), NOT_KEPT),
        (page(body=b"", body_bytes=12, fields={"old": 1}), NOT_KEPT),
        (page(body=b"", **typed("text/html", content_length="12")), NOT_KEPT),
        (page(body=b"", **typed("application/pdf", transfer_encoding="chunked")), NOT_KEPT),
        (page(truncated=["text"]), None),
        (page(body=b"", **typed("text/html", content_length="0")), None),
        (page(body=b"", **typed("text/html", content_length="20", content_encoding="gzip")), None),
        (page(body=b"", **typed("text/html", transfer_encoding="chunked")), None),
        (page(body=b"", headers=None, content_type=None), None),
        (page(body=b"", status=204, **typed("application/json")), None),
        (page(body=b"", status=304, **typed("text/html", content_length="12")), None),
        (page(body=b"", status=301, redirect_to="http://a.test/", body_bytes=150), None),
    ],
)
def test_bodies_that_were_cut_or_not_kept_are_noted_and_counted(stored, note):
    pages = crawlstream.extract([Page(**stored)], extract="name=h1")
    [found] = pages
    assert [each for each in found.errors or () if each in (CUT, NOT_KEPT)] == ([note] if note else [])
    assert (pages.counts.cut, pages.counts.not_kept) == (note == CUT, note == NOT_KEPT)
    assert (found.fields or {}).get("name") == ("Tea" if stored["body"] else None)
    assert "old" not in (found.fields or {})
    assert list(crawlstream.extract([found], extract="name=h1")) == [found]


@pytest.mark.parametrize(
    ("pages", "error"),
    [
        ([], "There are no pages in"),
        ([page(2), page(0, status=404)], "No rule applies to any of the 2 pages"),
        ([page(0, b"", body_bytes=5), page(1, b"", body_bytes=5), page(2)], "the body of 2 pages was not kept"),
        ([page(0, b"{}", content_type="application/json")], "can read none of the pages .* CSS is for HTML"),
    ],
)
def test_with_nothing_to_work_on_it_fails_and_replaces_nothing(tmp_path, config, pages, error):
    (target := tmp_path / "out.parquet").write_text("good")
    with pytest.raises(CrawlstreamError, match=error) as caught:
        run("-", "-o", target, "--config", config, stdin=stdin_of(pages))
    assert caught.value.exit_status == 1
    assert target.read_text() == "good" and sorted(tmp_path.iterdir()) == [config, target]


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz", ".csv", ".parquet"])
def test_the_output_may_be_the_input(tmp_path, ending):
    path = written(tmp_path / f"a{ending}", lines(SHELVES))
    run(path, "-o", path, "--extract", "name=h1")
    if ending == ".csv":
        assert csv_rows(path)[0]["fields"] == '{"name":"Tea"}'
    if ending == ".parquet":
        assert pq.read_table(path)["fields"][0].as_py() == '{"name":"Tea"}'
    assert [each | {"fields": None} for each in extracted(path)[0]] == SHELVES


@pytest.mark.parametrize(
    ("name", "target", "flags", "error"),
    [
        ("a.jsonl", "a.jsonl", [], "would lose fields that came from bodies which it does not hold"),
        ("a.jsonl", "link.jsonl", ["--items"], "would lose its pages"),
        ("a.jsonl.part", "a.jsonl", [], "which is the input"),
        ("a.jsonl", "b.warc.gz", [], "no place for fields"),
        ("a.jsonl", "b.csv", ["--items-of", "nmae"], "nmae is not a field of the rules. There are: name"),
        ("a.jsonl", "b.csv", ["--extract", "b=h1["], "--extract: field b"),
        ("a.jsonl", "b.csv", ["--job", "shop"], "either a FILE"),
    ],
)
def test_what_would_lose_something_or_cannot_work_is_refused(tmp_path, name, target, flags, error):
    (path := tmp_path / name).write_bytes(data := stdin_of([page(0), page(1, b"", body_bytes=5, fields={"a": 1})]))
    (tmp_path / "link.jsonl").symlink_to(path)
    with pytest.raises((InputError, click.UsageError), match=error):
        run(path, "-o", tmp_path / target, "--extract", "name=h1", *flags)
    assert path.read_bytes() == data and len(list(tmp_path.iterdir())) == 2


def test_missing_rules_and_files_are_named(tmp_path):
    (config := tmp_path / "job.toml").write_text("delay = 1")
    for flags, error in [
        ([], "No rules were given"),
        (["--config", config], "job.toml has no rules"),
        (["--extract", "a=b"], "Cannot read .*gone.jsonl: No such file"),
    ]:
        with pytest.raises(InputError, match=error):
            run(tmp_path / "gone.jsonl", "-o", "-", *flags)


def test_items_of_a_repeated_field(config):
    rows, said = extracted("-", "--config", config, "--items-of", "goods", stdin=stdin_of(SHELVES))
    assert [(row["label"], row["name"], row["price"]) for row in rows] == [("A", "Tea", 2), ("B", "Tea", 2)]
    assert said.endswith("Wrote 2 rows to standard output.\n")


def test_python_is_lazy_and_leaves_its_source_alone(config):
    given = [Page(**each) for each in SHELVES]
    source = iter(given)
    pages = crawlstream.extract(source, config=config, extract={"first": "li"})
    assert pages.counts.pages == 0
    first = next(pages)
    assert (first.fields["first"], first.fields["price"]) == ("A", 2)
    assert dataclasses.replace(first, fields=None) == given[0] == Page(**SHELVES[0])
    assert (pages.counts.pages, pages.counts.found["goods.label"], pages.counts.tried["name"]) == (1, 1, 1)
    pages.close()
    assert list(pages) == [] and next(source) is given[1]


def test_python_warns_of_damage_and_refuses_at_the_call(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(stdin_of(SHELVES)[:-9])
    pages = crawlstream.extract(path, rules=[{"urls": "/0", "fields": {"name": "h1"}}])
    with pytest.warns(UserWarning, match="Skipping line 3"):
        assert [each.fields for each in pages] == [{"name": "Tea"}, None]
    assert (pages.counts.pages, pages.counts.matched, pages.counts.damaged) == (2, 1, 1)
    for source, rules, error in [
        (path, {}, "no rules"),
        (path, {"extract": {"a": "h1["}}, "field a"),
        (tmp_path, {"extract": "a=b"}, "is a folder"),
        (7, {"extract": "a=b"}, "must be a path"),
    ]:
        with pytest.raises(InputError, match=error):
            crawlstream.extract(source, **rules)
    with pytest.raises(InputError, match="Item 1 of the source is not a page"):
        list(crawlstream.extract(["a.jsonl"], extract="a=b"))


def test_python_needs_no_faust(tmp_path):
    code = (
        "import sys, crawlstream\n"
        "print(next(crawlstream.extract('-', extract='name=h1')).fields, {'faust', 'pyarrow'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=stdin_of([page()]), cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"{'name': 'Tea'} set()\n", b"")
