import base64
import codecs
import dataclasses
import json
import zlib
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest

import crawlstream
from crawlstream.export.formats import check_output
from crawlstream.export.parquet import SCHEMAS
from crawlstream.export.rows import ROWS, InvalidRecordError, read_row
from crawlstream.schemas import records
from crawlstream.schemas.errors import CrawlstreamError, InputError
from tests.export.samples import ENDINGS, TIME, csv_rows, ids_in, record, warc_records, written

BINARY = bytes(range(256))
FULL = {
    "meta": {"n": 10**30},
    "headers": {"server": "é"},
    "title": "Zoë",
    "body_base64": base64.b64encode(BINARY).decode(),
    "body_bytes": 256,
    "robots": ["noindex"],
    "changed": False,
    "fields": {"price": "3"},
}


@pytest.mark.parametrize("kind", ROWS)
def test_every_field_of_a_record_has_a_column(tmp_path, kind):
    fields = [field.name for field in dataclasses.fields(records.EXPORTED[kind])]
    assert list(ROWS[kind].__struct_fields__) == fields
    assert SCHEMAS[kind].names == [name for name in fields if name != "body_base64"]
    empty, full = (written(tmp_path / f"{n}.parquet", [record(kind=kind)] * n, kind) for n in range(2))
    assert pq.read_schema(empty) == pq.read_schema(full) == SCHEMAS[kind]


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_empty_file_is_valid_and_a_full_disk_is_one_message(tmp_path, ending):
    assert ids_in(written(tmp_path / f"empty{ending}", [])) == []
    (tmp_path / f"full{ending}").symlink_to("/dev/full")
    with pytest.raises(CrawlstreamError, match="No space left"):
        written(tmp_path / f"full{ending}", [record()])


@pytest.mark.parametrize(
    "value",
    [
        b"",
        b"\xff",
        b"[1]",
        record()[:-1],
        record(kind="links"),
        record(schema=2),
        record(depth=2**40),
        record(url="ftp://a.test/"),
        record(body_base64="?"),
        record(fetched_at="2026-03-01T12:00:00"),
        record(fetched_at="0001-01-01T00:00:00+01:00"),
        record(title="x").replace(b'"x"', rb'"\ud800"'),
        record(meta={"a": "x"}).replace(b'"x"', b'"\xff"'),
        record(meta="x").replace(b'"x"', b"[" * 5000 + b"]" * 5000),
    ],
    ids=range(14),
)
def test_what_no_format_could_hold_counts_as_damaged(value):
    with pytest.raises(InvalidRecordError):
        read_row("pages", value)


def test_parquet_has_typed_values(tmp_path):
    first, second = pq.read_table(written(tmp_path / "p.parquet", [record(**FULL), record(body="é")])).to_pylist()
    assert first["fetched_at"] == datetime(2026, 3, 1, 12, 0, 0, 250_000, UTC)
    assert (first["status"], first["changed"], first["robots"]) == (200, False, ["noindex"])
    assert (first["headers"], first["body"], second["body"]) == ([("server", "é")], BINARY, "é".encode())
    assert [json.loads(first[name]) for name in ("meta", "fields")] == [FULL["meta"], FULL["fields"]]
    assert second["meta"] is second["headers"] is second["changed"] is None
    [links] = pq.read_table(written(tmp_path / "l.parquet", [record(kind="links")], "links")).to_pylist()
    assert links["links"] == [{"url": "http://b.test/", "text": "b", "rel": None}]


def test_row_groups_are_bounded_by_bytes(tmp_path):
    pages = [record(n, text="x" * size) for n, size in enumerate([700_000] * 5 + [4_000_000] + [0] * 100)]
    file = pq.ParquetFile(written(tmp_path / "p.parquet", pages, group_bytes=3_000_000))
    assert [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)] == [4, 1, 1, 100]


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "\nx", "  =1", "\xa0\u3000=1", "\ufeff\u200b=1", "\x01=1"),
        *("＝1", "＋1", "－1", "＠A1", "﹦1", "'=1", '=1","=2'),
    ],
    ids=ascii,
)
def test_no_cell_starts_a_formula(tmp_path, text):
    [page] = csv_rows(written(tmp_path / "p.csv", [record(job=text, seed=text, title=text, text=text, body=text)]))
    links = record(kind="links", links=[{"url": text, "text": text, "rel": text}])
    [link] = csv_rows(written(tmp_path / "l.csv", [links], "links"))
    cells = [page[name] for name in ("job", "seed", "title", "text", "body")] + list(link.values())[-3:]
    assert set(cells) == {"'" + text}


def test_csv_cells(tmp_path):
    path = written(tmp_path / "p.csv", [record(**FULL, text='a-b, "c"\r\n=d\0', body="'quoted'")])
    [row] = csv_rows(path)
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert (row["title"], row["text"], row["body"]) == ("Zoë", 'a-b, "c"\r\n=d\ufffd', "'quoted'")
    assert (row["status"], row["changed"], row["parent"], row["fetched_at"]) == ("200", "false", "", TIME)
    assert all(json.loads(row[name]) == FULL[name] for name in ("meta", "headers", "robots", "fields"))
    assert row["body_base64"] == FULL["body_base64"]


def test_a_long_cell_is_cut_as_excel_counts_and_marked(tmp_path):
    long = {"title": "x" * 32_767, "text": "=" * 32_767, "body": "😀" * 16_384, "truncated": ["links"]}
    [row] = csv_rows(written(tmp_path / "p.csv", [record(**long)]))
    assert row["title"] == long["title"] and json.loads(row["truncated"]) == ["links", "text", "body"]
    for name in "text", "body":
        assert row[name].endswith("…[cut]") and 32_766 <= len(row[name].encode("utf-16-le")) // 2 <= 32_767


def test_csv_has_a_row_for_each_link(tmp_path):
    links = [{"url": f"http://b.test/{n}", "text": None, "rel": "next"} for n in range(2)]
    rows = csv_rows(written(tmp_path / "l.csv", [record(kind="links", links=links)], "links"))
    found = [(row["url"], row["link_url"], row["link_text"], row["link_rel"]) for row in rows]
    assert found == [("http://a.test/0", link["url"], "", "next") for link in links]


def test_warc_has_a_gzip_member_for_each_record(tmp_path):
    path = written(tmp_path / "p.warc.gz", [record(**FULL), record(1, status=304)])
    rest, members = path.read_bytes(), []
    while rest:
        member = zlib.decompressobj(31)
        members.append(member.decompress(rest))
        rest = member.unused_data
    assert [member[:10] for member in members] == [b"WARC/1.1\r\n"] * 3
    (info, _, _), (page, _, payload), (revisit, head, nothing) = warc_records(path)
    assert [each["WARC-Type"] for each in (info, page, revisit)] == ["warcinfo", "response", "revisit"]
    assert page["WARC-Warcinfo-ID"] == info["WARC-Record-ID"] and page["WARC-Date"] == TIME
    assert page["WARC-Payload-Digest"] and page["WARC-Block-Digest"] and payload == BINARY
    assert revisit["WARC-Profile"].endswith("/1.1/revisit/server-not-modified")
    assert (head, nothing, revisit["WARC-Refers-To"]) == (None, b"", None)


def test_a_revisit_refers_to_the_last_full_response_of_its_url(tmp_path):
    def visit(number, status, body=None, **more):
        at = f"2026-03-0{number}T12:00:00.000Z"
        return record(number, url="http://a.test/", fetched_at=at, status=status, body=body, **more)

    visits = [visit(1, 200, "a"), visit(2, 200, "b"), visit(3, 503, "c"), visit(4, 200, "d", job="k"), visit(5, 304)]
    path = written(tmp_path / "p.warc.gz", visits)
    _, _, second, _, _, revisit = (fields for fields, _, _ in warc_records(path))
    assert revisit["WARC-Refers-To"] == second["WARC-Record-ID"]
    assert revisit["WARC-Refers-To-Date"] == second["WARC-Date"]
    assert revisit["WARC-Payload-Digest"] == second["WARC-Payload-Digest"]
    [*_, page] = crawlstream.extract(path, extract={"title": "h1"})
    assert (page.status, page.truncated) == (304, None)


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("s3://key:secret@bucket/a.csv", "no credentials"),
        ("s3://bucket/a.csv?region=x", "no credentials or options"),
        ("s3://bucket", "must name a file"),
        ("s3://bucket/docs/", "must name a file"),
        ("s3://bucket/a.txt", "must end in"),
        ("gs://bucket/docs/", "on this machine"),
    ],
)
def test_a_url_that_cannot_be_written_is_refused(target, problem):
    with pytest.raises(InputError, match=problem) as refusal:
        check_output(target, allow_s3=True)
    assert "key:secret" not in str(refusal.value)


def test_headers_from_the_web_cannot_break_a_warc(tmp_path):
    forged = "a\r\n\r\nWARC/1.1\r\nWARC-Type: response\0"
    headers = {"x": forged, "bad\r\nname": "1", "location": "/é?a=b", "Transfer-Encoding": "chunked"}
    page = record(url="http://a.test/" + forged, headers=headers, body="1\r\nx", body_bytes=4, status=999)
    _, (fields, head, payload) = warc_records(written(tmp_path / "a\r\nb.warc.gz", [page]))
    assert fields["WARC-Target-URI"].startswith("http://a.test/a%0D%0A") and payload == b"1\r\nx"
    assert dict(head.headers) == {
        "content-length": "4",
        "x": "a    WARC/1.1  WARC-Type: response",
        "location": "/é?a=b",
        "x-crawler-Transfer-Encoding": "chunked",
    }


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ({"body": "abc", "body_bytes": 3, "truncated": ["text"]}, None),
        ({"body": "a", "body_bytes": 3, "truncated": ["body"]}, "length"),
        ({"body": "a", "body_bytes": 1, "truncated": ["body"], "errors": ["the body did not end in 9 s"]}, "time"),
        ({"body_bytes": 3}, "unspecified"),
        ({"headers": {"content-type": "image/png"}}, "unspecified"),
        ({"headers": {"content-type": "text/html", "content-length": "0"}}, None),
        ({"headers": {"content-type": "text/html"}, "status": 301, "redirect_to": "http://b.test/"}, None),
    ],
)
def test_a_payload_that_is_not_whole_is_marked(tmp_path, page, reason):
    _, (fields, head, payload) = warc_records(written(tmp_path / "p.warc.gz", [record(**page)]))
    assert fields["WARC-Truncated"] == reason and head["content-length"] == str(len(payload))


def test_warc_is_for_pages_only(tmp_path):
    with pytest.raises(InputError, match="holds only pages"):
        check_output(str(tmp_path / "x.WARC.gz"), "links")
