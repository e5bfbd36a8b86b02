"""`extract` reads every file of pages that we write, also after other programs have saved it."""

import csv
import gzip
import io
import json
import os
import random
import threading
import tracemalloc

import duckdb
import pytest

import crawlstream
from crawlstream import InputError
from tests.export.samples import ENDINGS, record, written
from tests.extraction.stored import extracted, lines, page, run

NAMES = ["Tea", "Чай", "=Café\u2028'x'"]
PAGES = [
    page(0, title="'=1", meta={"n": [1, 2.5]}, changed=True, robots=["noindex"], errors=["the headers have no end"]),
    page(1, "<h1>Чай</h1>".encode("cp1251"), encoding="windows-1251", title="'plain", text="a\r\nb"),
    page(2, f"\n=<h1>{NAMES[2]}</h1>\r\n".encode(), parent="http://a.test/1"),
]
PAGES[1]["headers"] = {"content-type": "text/html; charset=windows-1251", "x-note": "é"}
WANTED = [each | {"fields": {"name": name}} for each, name in zip(PAGES, NAMES, strict=True)]
JSONL = b"\n".join([*lines(PAGES), b""])


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_format_from_a_file_of_any_name_and_from_a_pipe(tmp_path, ending):
    path = written(tmp_path / f"a{ending}", lines(PAGES)).rename(tmp_path / "renamed")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(path.read_bytes(),), daemon=True).start()
    for found, _ in extracted(path), extracted(pipe), extracted("-", stdin=path.read_bytes()):
        if ending != ".warc.gz":
            assert found == WANTED
        for key in "id", "url", "status", "fetched_at", "encoding", "body", "body_base64", "body_bytes", "fields":
            assert [each[key] for each in found] == [each[key] for each in WANTED]
        assert found[1]["headers"]["x-note"] == "é"


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + JSONL.replace(b"\n", b"\r\n"),
        b"\n \n" + JSONL.replace(b"\n", b"\n\n") + b"\x1a",
        JSONL.replace(b"\n", b"\r").rstrip(),
        JSONL.replace(b"\n", b"\n\xef\xbb\xbf"),
        JSONL.decode().encode("utf-16"),
        gzip.compress(JSONL[:100]) + gzip.compress(JSONL[100:]),
        json.dumps(PAGES).encode(),
        json.dumps(PAGES, indent=2).encode(),
        "\n".join(json.dumps(each, indent="\t") for each in PAGES).encode(),
    ],
    ids=["windows", "blank", "cr", "joined", "utf-16", "members", "array", "indented-array", "indented"],
)
def test_json_as_people_save_it(data):
    found, said = extracted("-", stdin=data)
    assert found == WANTED and "Skip" not in said


def test_files_that_other_programs_have_rewritten(tmp_path):
    with written(tmp_path / "a.csv", lines(PAGES)).open(encoding="utf-8-sig", newline="") as file:
        rows = [[cell.upper() if cell == "true" else cell for cell in row] for row in csv.reader(file)]
    rows[0] = [name.upper() for name in rows[0]]
    csv.writer(text := io.StringIO(), delimiter=";").writerows(["", *row[::-1]] for row in [*rows, [""] * len(rows[0])])
    assert extracted("-", stdin=b"sep=;\n" + text.getvalue().encode())[0] == WANTED

    source = written(tmp_path / "a.parquet", lines(PAGES))
    duckdb.sql(f"copy (select *, 1 as mine from '{source}' where id like '%1') to '{tmp_path}/b.parquet'")
    assert extracted(tmp_path / "b.parquet")[0] == WANTED[1:2]


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz", ".csv", ".warc.gz"])
def test_a_file_that_stops_short_gives_its_whole_pages_and_says_so(tmp_path, ending):
    last = page(3, b"<h1>Last</h1>" + random.Random(1).randbytes(4000).hex().encode())
    path = written(tmp_path / f"a{ending}", lines([*PAGES, last]))
    path.write_bytes(data := path.read_bytes()[:-1000])
    found, said = extracted(path)
    assert [each["fields"]["name"] for each in found] == NAMES
    assert f"of {path}: " in said and "damaged part" in said
    if ending != ".warc.gz":
        with pytest.raises(InputError, match="would lose the parts that cannot be read"):
            run(path, "-o", path, "--extract", "name=h1")
        assert path.read_bytes() == data and list(tmp_path.iterdir()) == [path]


def test_a_damaged_line_is_named_and_the_rest_go_on():
    first, *rest = lines(PAGES)
    found, said = extracted("-", stdin=b"\n".join([b"", first[:50], first, b"{", record(kind="links"), *rest]))
    assert found == WANTED
    assert [line.split(" of ")[0] for line in said.splitlines()[:3]] == [f"Skipping line {n}" for n in (2, 4, 5)]


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".jsonl"])
def test_links_are_not_pages(tmp_path, ending):
    path = written(tmp_path / f"a{ending}", [record(kind="links")], "links")
    with pytest.raises(InputError, match=f"a{ending} holds no pages"):
        extracted(path)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"<html>\n" * 5000, "holds no pages.*line 1"),
        (random.Random(1).randbytes(3000), "holds no pages"),
        (b"PAR1" + bytes(100), "not a whole Parquet file"),
        (gzip.compress(JSONL)[:-8] + bytes(8), "gzip data is damaged"),
        (b"WARC/9\r\n\r\n", "is not WARC"),
    ],
    ids=["html", "noise", "parquet", "gzip", "warc"],
)
def test_other_files_get_one_error(data, error):
    with pytest.raises(InputError, match=error):
        extracted("-", stdin=data)


def test_a_body_that_csv_has_cut_counts_as_cut(tmp_path):
    pages = [page(0, b"<p>" + b"x" * 40_000), page(1, b"<p>" + b"\xe9" * 40_000, encoding="windows-1252")]
    found, said = extracted(written(tmp_path / "a.csv", lines(pages)), "--extract", "p=p")
    assert [set(each["fields"]["p"]) for each in found] == [{"x"}, {"é"}]
    assert "The body of 2 pages was cut" in said


@pytest.mark.parametrize("ending", [".jsonl.gz", ".warc.gz", ".parquet"])
def test_a_file_is_streamed(tmp_path, ending):
    path = written(tmp_path / f"a{ending}", lines([page()]))
    next(crawlstream.extract(path, extract="name=h1"))  # loads the libraries
    big = (page(n, b"x" * 100_000, status=404, content_type="a/b", headers={"content-type": "a/b"}) for n in range(300))
    written(path, lines(big))
    tracemalloc.start()
    try:
        assert sum(1 for _ in crawlstream.extract(path, extract="name=h1")) == 300
        assert tracemalloc.get_traced_memory()[1] < 15e6  # of 30 MB
    finally:
        tracemalloc.stop()
