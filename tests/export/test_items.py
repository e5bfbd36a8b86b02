"""Tables of items, read back with other people's readers."""

import gzip
import json
import tracemalloc
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlstream.export.items import Items
from crawlstream.export.once import write_records
from crawlstream.export.request import ExportRequest
from tests.export.samples import TIME, csv_rows, record

TEXT, WHOLE, REAL = pa.string(), pa.int64(), pa.float64()


def table(path, pages, of=None):
    items = Items(of)
    write_records((record(n, fields=fields) for n, fields in enumerate(pages)), ExportRequest(str(path), items=items))
    return items


def json_rows(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([None, 1, 2**62], WHOLE, None),
        ([1, None, 2.5], REAL, None),
        ([None, True], pa.bool_(), None),
        ([None, None], TEXT, None),
        ([1, True], TEXT, ["1", "true"]),
        ([1.5, "sold out", None], TEXT, ["1.5", "sold out", None]),
        ([2**53 + 1, 0.5], TEXT, ["9007199254740993", "0.5"]),
        ([1, 2**63], TEXT, ["1", "9223372036854775808"]),
        ([[], None, [1], [None, 0.5]], pa.list_(REAL), None),
        ([[], []], pa.list_(TEXT), None),
        ([[1], ["a"]], pa.list_(TEXT), [["1"], ["a"]]),
        (["a", ["b"], {"c": 1}], TEXT, ["a", '["b"]', '{"c":1}']),
        ([{}, None], TEXT, ["{}", None]),
        ([{"a": 1, "A": 2}], TEXT, ['{"a":1,"A":2}']),
        (
            [[{"a": 1}], [{"b": ["x"], "a": 0.5}, None]],
            pa.list_(pa.struct([("a", REAL), ("b", pa.list_(TEXT))])),
            [[{"a": 1, "b": None}], [{"a": 0.5, "b": ["x"]}, None]],
        ),
        ([{f"k{n}": n} for n in range(1001)], TEXT, [f'{{"k{n}":{n}}}' for n in range(1001)]),
    ],
)
def test_a_column_has_the_type_of_all_its_values(tmp_path, values, kind, read):
    table(path := tmp_path / "a.parquet", [{"n": 0, "x": value} for value in values])
    found = pq.read_table(path)
    assert found.schema.types == [TEXT, pa.timestamp("ms", "UTC"), WHOLE, kind]
    assert found["x"].to_pylist() == (read or values)
    assert found["fetched_at"][0].as_py() == datetime(2026, 3, 1, 12, 0, 0, 250_000, UTC)


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "A", "", "url", "x"]), inner),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(_JSON, max_size=4))
def test_any_values_make_a_table_that_duckdb_reads(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.parquet"
    rows = sum(item is not None for value in values for item in (value if isinstance(value, list) else [value]))
    for of, count in (None, len(values)), ("x", rows):
        table(path, [{"n": 0, "x": value} for value in values], of)
        found = duckdb.sql(f"select * exclude (fetched_at) from '{path}'")
        assert len(found.fetchall()) == count
        assert found.columns == [name for name in pq.read_schema(path).names if name != "fetched_at"]


def test_the_last_page_can_change_a_type_and_add_a_column_in_bounded_memory(tmp_path):
    def pages():
        yield from ({"price": n, "words": f"{n:5000}"} for n in range(8000))
        yield {"price": 0.5, "late": [True]}

    table(tmp_path / "warm.parquet", [{"a": 1}])
    tracemalloc.start()
    try:
        table(path := tmp_path / "a.parquet", pages())
        assert tracemalloc.get_traced_memory()[1] < 15e6  # of 40 MB
    finally:
        tracemalloc.stop()
    assert pq.ParquetFile(path).num_row_groups > 1
    found = pq.read_table(path, columns=["price", "late"]).to_pydict()
    assert found == {"price": [*range(8000), 0.5], "late": [None] * 8000 + [[True]]}


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz"])
def test_pages_with_nothing_have_no_row_and_taken_names_get_a_prefix(tmp_path, ending):
    pages = [None, {"never": None, "tags": []}, {"url": "own", "item_url": 0, "Fetched_At": False}, {"tags": ["a"]}]
    assert table(path := tmp_path / f"a{ending}", pages).rows == 2
    empty = dict.fromkeys(["never", "tags", "item_item_url", "item_url", "item_Fetched_At"]) | {"fetched_at": TIME}
    assert json_rows(path) == [
        empty | {"url": "http://a.test/2", "item_item_url": "own", "item_url": 0, "item_Fetched_At": False},
        empty | {"url": "http://a.test/3", "tags": ["a"]},
    ]


def test_a_row_for_each_item_with_the_single_values_of_its_page(tmp_path):
    pages = [
        {"name": "Tea", "shelf": 1, "crumbs": ["a"], "goods": [{"name": "A", "url": "/a"}, None, {"name": "B"}]},
        {"name": "Empty", "goods": [], "unrelated": 1},
        {"name": "Odd", "goods": "bare"},
    ]
    table(path := tmp_path / "a.jsonl", pages, "goods")
    rows = json_rows(path)
    assert list(rows[0]) == ["url", "fetched_at", "name", "item_url", "goods", "page_name", "shelf"]
    assert [list(row.values()) for row in rows] == [
        ["http://a.test/0", TIME, "A", "/a", None, "Tea", 1],
        ["http://a.test/0", TIME, "B", None, None, "Tea", 1],
        ["http://a.test/2", TIME, None, None, "bare", "Odd", None],
    ]


def test_csv_guards_text_and_names_but_not_numbers(tmp_path):
    fields = {"=name": "=1+1", "price": -1.5, "count": -2, "tags": ["é"], "new": True, "long": "x" * 40_000}
    items = table(path := tmp_path / "a.csv", [fields])
    [row] = csv_rows(path)
    assert row.pop("long").endswith("x…[cut]") and "Cut 1 cell" in next(items.remarks())
    wanted = {"'=name": "'=1+1", "price": "-1.5", "count": "-2", "tags": '["é"]', "new": "true"}
    assert row == {"url": "http://a.test/0", "fetched_at": TIME} | wanted


@pytest.mark.parametrize(
    ("pages", "of", "columns", "why"),
    [
        ([], None, [], "no page has fields"),
        ([{"a": None}], None, ["a"], "every field is empty on every page"),
        ([{"goods": []}], "goods", [], "goods is empty on every page"),
        ([{"goods": [1], "b": 1}], "god", [], "no page has the field god. There are: goods, b."),
    ],
)
def test_an_empty_table_is_a_valid_file_and_says_why(tmp_path, pages, of, columns, why):
    [remark] = table(tmp_path / "a.parquet", pages, of).remarks()
    assert why in remark
    found = pq.read_table(tmp_path / "a.parquet")
    assert (found.num_rows, found.column_names) == (0, ["url", "fetched_at", *columns])
    table(tmp_path / "a.csv", pages, of)
    assert (tmp_path / "a.csv").read_text("utf-8-sig").split() == [",".join(f'"{x}"' for x in found.column_names)]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    def pages():
        yield {"a": "x" * 2**21}
        raise KeyboardInterrupt

    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        table(path, pages())
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
