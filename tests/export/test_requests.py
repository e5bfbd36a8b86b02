"""POSTs and carried values in exported files."""

import json

from crawlstream.export.items import Items
from crawlstream.export.once import write_records
from crawlstream.export.request import ExportRequest
from crawlstream.extraction.extractor import StoredPageExtractor
from crawlstream.schemas.rules import read_fields
from tests.export.samples import csv_rows, record, warc_records, written
from tests.extraction.stored import lines, page

URL = "http://a.test/api?v=1"


def test_a_post_has_a_request_record_beside_its_response(tmp_path):
    post = record(1, url=URL, method="POST", request_body='{"q":"é"}', body="{}", body_bytes=2)
    found = warc_records(written(tmp_path / "a.warc.gz", [post, record(2, method="GET")]))
    assert [fields["WARC-Type"] for fields, _, _ in found] == ["warcinfo", "response", "request", "response"]
    fields, head, body = found[2]
    assert (fields["WARC-Concurrent-To"], fields["WARC-Target-URI"]) == (found[1][0]["WARC-Record-ID"], URL)
    assert (head.protocol, head.statusline, head["Content-Type"]) == ("POST", "/api?v=1 HTTP/1.1", "application/json")
    assert body.decode() == '{"q":"é"}'


def test_a_page_that_was_fetched_again_for_its_values_is_one_row(tmp_path):
    pages = [
        record(1, url=URL, fields={"about": "early"}),
        record(2, url=URL, fields={"about": "posted"}, method="POST", request_body="q=1"),
        record(3, url=URL, fields={"price": 5, "about": "whole"}, carried=["price"]),
        record(4, url=URL, fields={"price": 4, "about": "revisit"}, carried=["price"]),
    ]
    write_records(iter(pages), ExportRequest(str(tmp_path / "a.csv"), items=Items()))
    rows = [(row["about"], row["price"]) for row in csv_rows(tmp_path / "a.csv")]
    assert rows == [("posted", ""), ("whole", "5"), ("revisit", "4")]


def test_extract_keeps_carried_values():
    [stored] = lines([page(fields={"price": 5, "old": 1}, carried=["price"])])
    again = StoredPageExtractor(extract=read_fields({"name": "h1"})).apply(stored)
    assert json.loads(again)["fields"] == {"price": 5, "name": "Tea"}
