"""`-o FOLDER/`, and the fields of documents in the other formats."""

import itertools
import json
import unicodedata

import msgspec
import pytest
import yaml

from crawlstream import Chunk, Page
from crawlstream.export.document_names import file_names
from crawlstream.export.formats import check_output
from crawlstream.export.items import Items
from crawlstream.export.once import write_records
from crawlstream.export.request import ExportRequest
from crawlstream.extraction.files import PagesFile
from crawlstream.schemas.errors import InputError
from tests.export.samples import TIME, csv_rows, record, written

DOCUMENT = {
    "markdown": "- a\n\n# B",
    "chunks": [{"id": "1", "headings": ["B"], "text": "# B"}],
    "language": "en",
    "author": "=Ann",
    "description": "@all",
    "published_at": "2024-03-05",
    "obstacle": "login",
}


def export(folder, *pages):
    request = ExportRequest(f"{folder}/")
    write_records([record(**{"markdown": "Text"} | page) for page in pages], request)
    return request.documents


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def front_matter_of(text):
    return yaml.safe_load(text.split("\n---\n")[0])


@pytest.mark.parametrize(
    "title",
    ["no", "1.10", "2024-03-05", "a: b # c", '"\\', "a\n---\nurl: x", "!!binary x", "\x1b\x85\x7f\u2028\uffff😀"],
)
def test_front_matter_keeps_text_as_text(tmp_path, title):
    export(tmp_path, {"title": title, "fields": {"a": [1, title]}, "published_at": "2024-03-05"})
    text = (tmp_path / "a.test/0.md").read_text()
    assert text.endswith("\n---\n\nText\n")
    assert front_matter_of(text) == dict.fromkeys(["language", "author", "description"]) | {
        "url": "http://a.test/0",
        "fetched_at": TIME,
        "title": title,
        "published_at": "2024-03-05",
        "fields": {"a": [1, title]},
    }


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://a.test/", "a.test/index.md"),
        ("https://a.test/guide", "a.test/guide.md"),
        ("https://a.test/guide/", "a.test/guide/index.md"),
        ("http://a.test:8080/a/b.html", "a.test_8080/a/b.html.md"),
        ("https://a.test/Guide?page=2", "a.test/Guide_page-2~*.md"),
        ("https://a.test/caf%C3%A9", "a.test/café~*.md"),
        ("https://a.test/con/nul.txt", "a.test/_con/_nul.txt~*.md"),
    ],
)
def test_names_are_readable(url, pattern):
    assert file_names(url)[0].match(pattern)


def test_names_are_safe_distinct_and_the_same_in_any_order(tmp_path):
    segments = ["a", "A", "", "a.md", "index", "..%2F..", "%2e%2e", ".git", "-rf", "%00%1B", "a?b", "a?B", "a.", "%61"]
    segments += ["x" * 300, "x" * 301, "%C3%A9" * 200, "e%CC%81", "%C3%A9"]
    paths = [*segments, *map("/".join, itertools.product(segments, repeat=2)), "long/" * 1500]
    urls = sorted({f"https://a.test/{path}" for path in paths})
    export(tmp_path / "one", *({"url": url} for url in urls))
    export(tmp_path / "two", *({"url": url} for url in reversed(urls)))
    files = files_in(tmp_path / "one")
    assert files == files_in(tmp_path / "two") and len(files_in(tmp_path)) == 2 * len(urls)
    assert len({unicodedata.normalize("NFD", name).casefold() for name in files}) == len(urls)
    for name in files:
        assert name.isprintable() and len(name.encode()) < 600 and "/." not in name and "/-" not in name


def test_only_a_later_page_of_the_same_url_replaces_a_file(tmp_path):
    later = {"fetched_at": "2026-04-01T00:00:00.000Z", "markdown": "New"}
    assert export(tmp_path, {}, later).written == 1
    assert export(tmp_path, {}, later | {"status": 304}, {"url": "https://a.test/0"}).written == 1
    files = files_in(tmp_path)
    assert files.pop("a.test/0.md").endswith("New\n")
    assert [front_matter_of(text)["url"] for text in files.values()] == ["https://a.test/0"]


def test_other_files_are_untouched(tmp_path):
    (tmp_path / "a.test/1.md").mkdir(parents=True)
    mine = dict.fromkeys(["a.test/0.md", "a.test/guide", "notes.md"], "Mine")
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    for _ in range(2):
        assert export(tmp_path, {}, {"url": "http://a.test/1"}, {"url": "http://a.test/guide/x"}).written == 3
        files = files_in(tmp_path)
        assert len(files) == 6 and files.items() >= mine.items()


def test_what_is_no_document_is_counted_by_reason(tmp_path):
    pages = [{"status": 404}, {"status": 500}, {"status": 301}, {"obstacle": "challenge"}, {"markdown": None}]
    counts = export(tmp_path / "new", *pages, {"duplicate_of": "http://a.test/1"})
    assert list((tmp_path / "new").iterdir()) == []
    assert list(counts.remarks()) == [
        "Left out 6 pages: 2 with an error status, 1 redirected, 1 labelled challenge, 1 with no Markdown, "
        "1 duplicating another."
    ]


def test_what_a_folder_cannot_take_is_refused(tmp_path):
    (tmp_path / "file").touch()
    check_output(f"{tmp_path}/new/deeper/")
    with pytest.raises(InputError, match="file is not a folder"):
        check_output(f"{tmp_path}/file/docs/")
    with pytest.raises(InputError, match="only documents"):
        check_output(str(tmp_path), "links")
    with pytest.raises(InputError, match="cannot hold a table"):
        Items().check(str(tmp_path))


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_the_fields_of_documents_come_back_from_a_file_and_old_records_have_none(tmp_path, ending):
    path = written(tmp_path / f"pages{ending}", [record(**DOCUMENT), record(1)])
    new, old = map(json.loads, PagesFile(str(path), pytest.fail).records())
    assert {name: new[name] for name in DOCUMENT} == DOCUMENT
    assert [old.get(name) for name in DOCUMENT] == [None] * len(DOCUMENT)


def test_csv_guards_the_fields_of_documents(tmp_path):
    [row] = csv_rows(written(tmp_path / "pages.csv", [record(**DOCUMENT)]))
    assert (row["markdown"], row["author"], row["description"]) == ("'- a\n\n# B", "'=Ann", "'@all")


def test_a_page_object_has_chunks_and_an_old_one_has_none():
    old = dict.fromkeys(Page.__dataclass_fields__.keys() - DOCUMENT.keys()) | json.loads(record())
    assert msgspec.json.decode(json.dumps(old), type=Page).markdown is None
    assert msgspec.json.decode(json.dumps(old | DOCUMENT), type=Page).chunks == [Chunk("1", ["B"], "# B")]
