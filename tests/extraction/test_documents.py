"""`extract --keep markdown`, on stored bodies."""

import pytest

import crawlstream
from crawlstream import CrawlstreamError
from crawlstream.extraction.extractor import NOT_KEPT
from tests.extraction.stored import extracted, lines, page, run

BODY = b"<title>Tea</title><meta name=author content='Ann Lee'><h1>Tea</h1><p>Steep it.</p><p class=ad>Buy</p>"


def saved(tmp_path, *pages):
    path = tmp_path / "pages.jsonl"
    path.write_bytes(b"\n".join(lines(pages)))
    return path


def test_only_the_document_is_added(tmp_path):
    stored = page(0, BODY, title="Tea", fields={"price": 2}, errors=["extract, field x: it is required"])
    [record], said = extracted(saved(tmp_path, stored), "--keep", "markdown,chunks", "--drop", ".ad")
    assert [chunk["headings"] for chunk in record["chunks"]] == [["Tea"]]
    assert record == stored | {"markdown": "# Tea\n\nSteep it.", "author": "Ann Lee", "chunks": record["chunks"]}
    assert "Found the main content of 1 of 1 page." in said


def test_rules_alone_leave_the_markdown(tmp_path):
    [record], _ = extracted(saved(tmp_path, page(0, BODY, markdown="As it was")))
    assert (record["markdown"], record["fields"]) == ("As it was", {"name": "Tea"})


def test_a_page_with_no_body_keeps_its_markdown(tmp_path):
    stored = page(0, BODY, markdown="As it was") | {"body": None}
    [record], _ = extracted(saved(tmp_path, stored), "--keep", "markdown")
    assert (record["markdown"], record["errors"]) == ("As it was", [NOT_KEPT])


def test_an_old_note_on_the_content_goes(tmp_path):
    [first], _ = extracted(saved(tmp_path, page(0, BODY)), "--keep", "markdown", "--content", "#none")
    [second], _ = extracted(saved(tmp_path, first), "--keep", "markdown", "--content", "h1")
    assert first["errors"] == ["--content matches nothing, so the main content is a guess"]
    assert (second["markdown"], second["errors"]) == ("# Tea", None)


@pytest.mark.parametrize(
    ("stored", "message"),
    [(page(0, BODY, status=404), "None of the 1 page"), (page(0, BODY) | {"body": None}, "was not kept")],
)
def test_a_file_with_no_document_is_refused(tmp_path, stored, message):
    with pytest.raises(CrawlstreamError, match=message):
        extracted(saved(tmp_path, stored), "--keep", "markdown")


def test_a_folder_needs_no_keep(tmp_path):
    run(saved(tmp_path, page(0, BODY)), "-o", f"{tmp_path}/docs/", "--content", "h1")
    [file] = (tmp_path / "docs").rglob("*.md")
    assert file.read_text().endswith("# Tea\n")


def test_from_python(tmp_path):
    pages = crawlstream.extract(saved(tmp_path, page(0, BODY)), keep="markdown", content="h1")
    assert [each.markdown for each in pages] == ["# Tea"] and pages.counts.documents == 1
