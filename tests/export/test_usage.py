"""A page's `usage` in each format, as other programs read it and as `extract` reads it back."""

import json

import pyarrow.parquet as pq
import pytest

import crawlstream
from crawlstream.export.front_matter import front_matter
from crawlstream.export.rows import read_row
from tests.export.samples import ENDINGS, csv_rows, record, warc_records, written

USAGE = {"search": True, "ai_input": None, "ai_train": False, "sources": ["robots.txt:content-signal"]}
PAGE = record(usage=USAGE, body="<h1>Tides</h1>", body_bytes=14, headers={"content-type": "text/html"})


def test_other_programs_can_read_it(tmp_path):
    assert pq.read_table(written(tmp_path / "a.parquet", [PAGE, record(1)]))["usage"].to_pylist() == [USAGE, None]
    assert json.loads(csv_rows(written(tmp_path / "a.csv", [PAGE]))[0]["usage"]) == USAGE
    [_, (fields, _, _)] = warc_records(written(tmp_path / "a.warc.gz", [PAGE]))
    assert json.loads(fields["Crawlstream-Usage"]) == USAGE
    assert f"\nusage: {json.dumps(USAGE)}\n" in front_matter(read_row("pages", PAGE))


@pytest.mark.parametrize("ending", ENDINGS)
def test_extract_keeps_it(tmp_path, ending):
    [page] = crawlstream.extract(written(tmp_path / f"a{ending}", [PAGE]), extract={"name": "h1"})
    assert page.usage == crawlstream.Usage(**USAGE)
