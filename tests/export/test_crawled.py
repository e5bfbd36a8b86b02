"""One real crawl, and what is exported of it."""

import gzip
import signal

import pyarrow.parquet as pq
import pytest
from confluent_kafka import Producer

from crawlstream.jobs.records import read_between, span_of
from crawlstream.schemas.errors import InputError
from tests.export.following import Following, ids_under
from tests.export.samples import ENDINGS, csv_rows, ids_in, record, warc_records
from tests.support.commands import Commands
from tests.support.jobs import Submitter, new_name
from tests.support.processes import CRAWLSTREAM, Process, until
from tests.support.sites import Reply, page, text

LATIN = "<title>café</title>".encode("latin-1")
PACKED = gzip.compress(LATIN)
CODED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"


def front(request):
    if "if-none-match" in request.headers:
        return Reply("", 304)
    return page("/coded", "/long", "/image", headers={"Content-Type": "text/html", "ETag": '"1"'})


def test_a_crawl_to_parquet_and_exports_of_it(tmp_path, site, broker):
    coded = Reply(raw=CODED + b"%x\r\n%s\r\n0\r\n\r\n" % (len(PACKED), PACKED))
    web = site({"/": front, "/coded": coded, "/long": text("x" * 5000), "/image": text("png", "image/png")})
    settings = {"brokers": broker.address, "prefix": new_name("x"), "state": tmp_path / "state"}
    flags = "--job", "j", "--delay", "0", "--max-body", "2000", "--content-types", "text/*", "--http", "127.0.0.1:0"
    revisits = "--revisit", "1", "--revisit-only", "sources", "--partitions", "1"
    output = tmp_path / "crawl.parquet"
    with Process(
        [*CRAWLSTREAM, "crawl", web / "", "-o", output, *flags, *revisits], tmp_path / "log", **settings
    ) as run:
        until(lambda: any(request.status == 304 and request.ended for request in web.log), lambda: run.log)
        run.wait_for("Dashboard: ")
        assert not output.exists()
        run.signal(signal.SIGINT)
        assert run.wait() == 130 and run.log.count("Dashboard: http://127.0.0.1:") == 1, run.log
    ids = ids_in(output)
    assert pq.read_table(output)["status"].to_pylist()[:5] == [200, 200, 200, 200, 304]

    submitter, command = Submitter(broker.address, settings["prefix"]), Commands(**settings)
    cluster = submitter.cluster
    offsets = [each.offset() for each in read_between(cluster, *span_of(cluster, 1, cluster.names.pages, None))]
    producer = Producer({"bootstrap.servers": broker.address})
    for value in b"stray", None, record(job="other").replace(b", ", b",\r\n"):
        producer.produce(cluster.names.pages, value)
    assert not producer.flush(30)

    def exported(name, *flags):
        return command("export", "-o", tmp_path / name, *flags).stderr, tmp_path / name

    said, path = exported("all.jsonl")
    assert ids_in(path) == [*ids, "0123456789abcdef-0-0"] and "Skipped 2 foreign or damaged records" in said
    assert "Retention" not in said
    _, path = exported("links.csv", "--topic", "links", "--domain", web.address)
    assert [row["link_url"] for row in csv_rows(path)] == [web / "coded", web / "long", web / "image"]

    found = {
        fields["WARC-Target-URI"]: (fields, *rest)
        for fields, *rest in warc_records(exported("j.warc.gz", "--job=j")[1])
    }
    fields, head, payload = found[web / "coded"]
    assert (payload, head["content-length"], fields["WARC-Truncated"]) == (LATIN, str(len(LATIN)), None)
    assert head["content-encoding"] is head["transfer-encoding"] is None
    assert [found[web / name][0]["WARC-Truncated"] for name in ("long", "image")] == ["length", "unspecified"]
    assert found[web / ""][0]["WARC-Type"] == "revisit"

    cluster.trim({(cluster.names.pages, 0): offsets[2]})
    missing = f"2 of its {len(ids)} pages are missing"
    said, path = exported("rest.parquet")
    assert missing in said and ids_in(path)[:-1] == ids[2:]
    with Following(submitter, tmp_path / "pages.csv", job="j") as follower:
        follower.wait_for(missing)
        follower.wait_until(lambda: ids_under(tmp_path) == sorted(ids[2:]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "x.warc.gz", "--topic", "unfetched"], "holds only pages"),
        (["-o", "x.warc"], f"must end in {', '.join(ENDINGS[:-1])} or .warc.gz"),
        (["-o", "-", "--follow"], "-o must name one"),
        (["-o", "x.csv", "--roll-age", "1m"], "--roll-age needs --follow"),
        (["-o", "x.csv", "--follow", "--roll-size", "big"], "--roll-size must be a size"),
        (["-o", "x.csv", "--follow", "--roll-age", "0"], "--roll-age must be more than 0"),
        (["-o", "x.csv", "--follow", "--group", "a b"], "--group must be"),
    ],
)
def test_wrong_usage(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        Commands()("export", *flags)
    assert not list(tmp_path.iterdir())
