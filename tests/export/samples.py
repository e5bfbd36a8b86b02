"""Records to export, and readers of the files that use none of our code."""

import csv
import gzip
import json

import pyarrow.parquet as pq
from warcio.archiveiterator import ArchiveIterator
from warcio.cli import main as warcio

from crawlstream.export.formats import format_of
from crawlstream.jobs.files import RecordFile

TIME = "2026-03-01T12:00:00.250Z"
ENDINGS = ".jsonl", ".jsonl.gz", ".csv", ".parquet", ".warc.gz"
CHUNK = {"id": "c1", "headings": ["Tides"], "text": "High at noon."}
_OWN = {
    "pages": {"status": 200, "fetched_at": TIME, "elapsed_ms": 7, "body_bytes": 0},
    "links": {"fetched_at": TIME, "links": [{"url": "http://b.test/", "text": "b", "rel": None}]},
    "unfetched": {"at": TIME, "reason": "timeout", "detail": None, "attempts": 4},
    "changes": {"at": TIME, "change": "created", "chunks_added": [CHUNK], "chunks_removed": []},
    "documents": {"at": TIME, "chunks": [CHUNK]},
}


def record(number=0, kind="pages", job_id="0123456789abcdef", **more):
    common = {"schema": 1, "id": f"{job_id}-0-{number}", "job": "j", "url": f"http://a.test/{number}"}
    common |= {"seed": "a.test", "meta": None, "depth": 1, "parent": None}
    return json.dumps(common | _OWN[kind] | more, ensure_ascii=False).encode()


def written(path, records, kind="pages", **more):
    with RecordFile(str(path), staged=True, form=format_of(str(path), kind, **more)) as file:
        file.write(list(records))
        file.keep()
    return path


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def warc_records(path):
    """Each is its WARC headers, its HTTP headers and its payload. `warcio check` has passed."""
    try:
        warcio(["check", str(path)])
    except SystemExit as end:
        assert end.code == 0
    found = []
    with path.open("rb") as file:
        for each in ArchiveIterator(file, check_digests="raise"):
            found.append((each.rec_headers, each.http_headers, each.content_stream().read()))
    return found


def ids_in(path):
    name = path.name.removesuffix(".part")
    if name.endswith(".parquet"):
        return pq.ParquetFile(path).read(["id"])["id"].to_pylist()
    if name.endswith(".csv"):
        return [row["id"] for row in csv_rows(path)]
    if name.endswith(".warc.gz"):
        return [fields["Crawlstream-Id"] for fields, _, _ in warc_records(path)[1:]]
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    return [json.loads(line)["id"] for line in data.splitlines()]
