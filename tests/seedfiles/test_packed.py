"""Seed lists in workbooks, ZIP archives and OPML."""

import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from crawlstream.schemas.errors import InputError
from crawlstream.schemas.records import Seed
from tests.seedfiles.reading import Pipe, read

OPML = """<?xml version="1.0" encoding="UTF-8"?>
<!-- exported -->
<opml version="1.0"><head><title>Feeds</title></head><body>
  <outline text="News">
    <outline text="Town &amp; port" htmlUrl="https://a.example/"
             xmlUrl="https://a.example/feed?a=1&b=2"/>
    <!-- <outline xmlUrl="https://old.example/"/> -->
    <outline xmlurl="feed://b.example/rss"></outline>
    <outline xmlUrl="ftp://c.example/"/>
  </outline>
</body></opml>
"""


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def urls(content):
    return [seed.url for seed in read(content)[0]]


def test_a_sheet_is_read_as_a_table_with_its_rows_numbers():
    rows = [["Our mills"], [], ["Id", "Website", "Name", "Since"]]
    rows += [[7, "a.example/x,y", 'The "Old"\nMill', datetime(2024, 3, 5)], [8, "b.example"], [9, "ftp://c.example"]]
    seeds, problems = read(workbook(sites=rows))
    assert seeds[:2] == [
        Seed("a.example/x,y", meta={"Id": "7", "Name": 'The "Old" Mill', "Since": "2024-03-05"}),
        Seed("b.example", meta={"Id": "8", "Name": "", "Since": ""}),
    ]
    assert [line for line, _ in problems] == [6]


def test_every_visible_sheet_with_urls_is_read():
    book = workbook(notes=[["Fill in by May"]], one=[["a.example"]], hidden=[["c.example"]], two=[[None, "b.example"]])
    assert urls(book) == ["a.example", "b.example"]


def test_every_list_of_an_archive_is_read_also_from_a_pipe():
    files = {"lists/": "", "lists/a.csv": "name,url\nA,a.example\nB,ftp://b\n", "__MACOSX/lists/._a.csv": b"\0\5\26\7"}
    files |= {"README": "The sites that we like.\n", "b.xlsx": workbook(one=[["b.example"]])}
    seeds, [(line, cause)] = read(Pipe([zipped(files)]))
    assert [seed.url for seed in seeds] == ["a.example", "ftp://b", "b.example"]
    assert line == 3 and cause.endswith("(in 'lists/a.csv')")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"a.txt": "a.example\n"})[:-30], "damaged or cut short"),
        (zipped({"a.txt": "a.example\n" * 9}).replace(b"a.txtK", b"a.txt\xff"), "damaged"),
        (zipped({"a.txt": "\n" * 17 * 2**20}), "200 times its size"),
        (zipped({"a.zip": zipped({"a.txt": "a.example"})}), "within an archive"),
        (zipped({"a.txt": "a.example", "b.pdf": "%PDF-1.4"}), "'b.pdf' in it: it is a PDF"),
        (zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}), "no .xlsx workbook"),
        (zipped({"xl/workbook.xml": "<"}), "damaged workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_cannot_be_read_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@pytest.mark.parametrize("content", [OPML, OPML.encode("utf-16"), OPML.replace("\n", " "), zipped({"f.xml": OPML})])
def test_each_feed_of_an_opml_file_is_a_seed(content):
    seeds, problems = read(content)
    assert seeds[:2] == [Seed("https://a.example/feed?a=1&b=2", meta={"title": "Town & port"}), Seed("b.example/rss")]
    assert len(seeds) == 3 and len(problems) == 1
