"""Changes and documents in each format, as tables of items, and applied to a folder."""

import json

import pyarrow.parquet as pq
import pytest

from crawlstream.export.formats import check_output
from crawlstream.export.items import Items
from crawlstream.export.once import write_records
from crawlstream.export.request import ExportRequest
from crawlstream.schemas.errors import InputError
from tests.export.samples import CHUNK, TIME, csv_rows, record, written

LATER = "2026-03-02T12:00:00.000Z"


def change(number, kind="created", **more):
    return record(number, "changes", change=kind, **more)


def test_chunks_and_removed_ids_have_types(tmp_path):
    changes = [change(0, "updated", chunks_removed=["c0"], previous_fields={"price": 3}, diff="-a\n+b")]
    [row] = pq.read_table(written(tmp_path / "c.parquet", changes, "changes")).to_pylist()
    assert (row["chunks_added"], row["chunks_removed"], row["previous_fields"]) == ([CHUNK], ["c0"], '{"price": 3}')
    [row] = csv_rows(written(tmp_path / "c.csv", changes, "changes"))
    assert (json.loads(row["chunks_added"]), row["diff"]) == ([CHUNK], "'-a\n+b")
    [row] = csv_rows(written(tmp_path / "d.csv", [record(kind="documents", markdown="a" * 40_000)], "documents"))
    assert row["truncated"] == '["markdown"]'
    with pytest.raises(InputError, match="WARC file holds only pages"):
        check_output(str(tmp_path / "c.warc.gz"), "changes")


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_a_table_of_changes_shows_deletions_and_emptied_lists(tmp_path, ending):
    changes = [
        change(0, fields={"offers": [{"price": 3, "change": "+1"}, {"price": 4}], "shop": "A"}),
        change(0, "updated", fields={"offers": [], "shop": "A"}),
        change(1, "deleted", reason="gone"),
    ]
    path = tmp_path / f"items{ending}"
    write_records(changes, ExportRequest(str(path), "changes", items=Items("offers")))
    read = {
        ".jsonl": lambda: [json.loads(line) for line in path.read_text().splitlines()],
        ".csv": lambda: csv_rows(path),
        ".parquet": lambda: pq.read_table(path).to_pylist(),
    }
    rows = read[ending]()
    assert list(rows[0]) == ["url", "at", "change", "reason", "price", "item_change", "shop"]
    assert [(row["url"][-1], row["change"], row["reason"] or None, int(row["price"] or 0)) for row in rows] == [
        ("0", "created", None, 3),
        ("0", "created", None, 4),
        ("0", "updated", None, 0),
        ("1", "deleted", "gone", 0),
    ]


def test_a_table_of_documents_has_the_columns_of_one_of_pages(tmp_path):
    documents = [record(0, "documents", fields={"price": 3}), record(1, "documents")]
    write_records(documents, ExportRequest(str(tmp_path / "t.jsonl"), "documents", items=Items()))
    assert json.loads((tmp_path / "t.jsonl").read_text()) == {"url": "http://a.test/0", "fetched_at": TIME, "price": 3}


def test_changes_keep_a_folder_right_and_spare_other_files(tmp_path):
    def apply(*changes):
        write_records(changes, ExportRequest(f"{tmp_path}/", "changes"))
        return {str(path.relative_to(tmp_path)): path.is_file() and path.read_text() for path in tmp_path.rglob("*")}

    deep = "http://a.test/old/deep"
    apply(change(0, markdown="First"), change(1, url=deep, markdown="Deep"))
    (tmp_path / "a.test/2.md").write_text("Mine")
    files = apply(
        change(0, "updated", markdown="Second", at=LATER),
        change(0, "deleted"),  # from before the file
        change(1, "deleted", url=deep, at=LATER),
        change(2, "deleted", at=LATER),
    )
    assert sorted(files) == ["a.test", "a.test/0.md", "a.test/2.md"]
    assert files["a.test/0.md"].endswith("\nSecond\n") and files["a.test/2.md"] == "Mine"

    inode = (tmp_path / "a.test/0.md").stat().st_ino
    write_records([record(0, "documents", markdown="Second", at=LATER)], ExportRequest(f"{tmp_path}/", "documents"))
    assert (tmp_path / "a.test/0.md").stat().st_ino == inode
